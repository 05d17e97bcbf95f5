"""Keep compiled kernels on disk, keyed by all the source that went into them.

Numba keys a kernel by its own file alone. It compiles in the functions and constants of other files too, so after an
upgrade it would go on running the old ones.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

_PACKAGE = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from trackdown\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


class KernelCache(FunctionCache):
    """The cache of one kernel. What cannot be read is compiled again, and what cannot be written is left out."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        # Taken at import, so that it describes the code in memory even if the files are upgraded later.
        self._stamp = source_stamp(Path(function.__code__.co_filename))
        checked = ".checked" if numba.config.BOUNDSCHECK else ""  # type: ignore[attr-defined]
        self._cache_file = IndexDataCacheFile(
            self.cache_path, f"{self._impl.filename_base}.{self._stamp}{checked}", self._stamp
        )

    def is_filled(self) -> bool:
        """Whether the kernel has been compiled from this source before."""
        return Path(self._cache_file._index_path).exists()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        except Exception:  # Damage surfaces as almost any error of pickle or LLVM.
            with suppress(OSError):
                self.flush()  # type: ignore[no-untyped-call]
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
            kernel = self._impl.filename_base.rpartition("-")[0]
            for file in Path(self.cache_path).glob(f"{kernel}-*.nb[ci]"):
                if self._stamp not in file.name:
                    file.unlink()


@cache
def source_stamp(file: Path) -> str:
    """A hash of a file, and of every file of the package that it imports, however indirectly."""
    files = [file]
    for each in files:
        files += [imported for imported in _read(each)[1] if imported not in files]
    return hashlib.sha256(b"".join(_read(each)[0] for each in files)).hexdigest()[:16]


@cache
def _read(file: Path) -> tuple[bytes, list[Path]]:
    """A file's hash, and the files that its imports at the top level name."""
    source = file.read_bytes()
    imported = set()
    for module, names in _IMPORT.findall(source):
        path = _PACKAGE.joinpath(*module.decode().split("."))
        if not path.is_dir():
            imported.add(path.with_suffix(".py"))
            continue
        for name in re.findall(r"\w+", names.decode()):
            submodule = path / f"{name}.py"
            imported.add(submodule if submodule.is_file() else path / "__init__.py")
    return hashlib.sha256(source).digest(), sorted(imported)
