"""Read users' files with errors that name them, and write files whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, TypeAlias

from trackdown.core.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
NOT_UTF8 = "is not UTF-8 text; save it as UTF-8"


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put the name of a file before the message of any bad input found in it."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{source}: "):
            raise
        raise InputError(f"{source}: {error}") from None


@contextmanager
def reading(path: PathLike, errors: str = "strict") -> Iterator[TextIO]:
    """Open a UTF-8 file. Whatever goes wrong inside is bad input that names the file."""
    with blaming(path):
        try:
            with Path(path).open(encoding="utf-8-sig", errors=errors) as file:
                yield file
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror})") from None
        except UnicodeDecodeError:
            raise InputError(NOT_UTF8) from None


def read_text(path: PathLike, *, megabytes: int = 1, errors: str = "strict") -> str:
    """The text of a UTF-8 file of at most `megabytes` million characters."""
    with reading(path, errors) as file:
        return whole_text(file, megabytes)


def whole_text(file: TextIO, megabytes: int = 1) -> str:
    """`read_text`, from a stream."""
    text = file.read(megabytes * 1_000_000 + 1).removeprefix("\ufeff")
    if len(text) > megabytes * 1_000_000:
        raise InputError(f"is larger than the limit of {megabytes} MB")
    if not text or text.isspace():
        raise InputError("is empty")
    if "\0" in text[:1000]:
        raise InputError(NOT_UTF8)
    return text


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete.

    A link is followed, and an older file's permissions stay. A device or a pipe is simply written to.
    """
    try:
        if Path(path).exists() and not Path(path).is_file():
            with Path(path).open("wb") as file:
                yield file
            return
        target = Path(path).resolve()
        draft = target.with_name(f".trackdown-{secrets.token_hex(4)}.part")
        file = draft.open("xb")
        try:
            with file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None


def cache_folder() -> Path:
    """``TRACKDOWN_CACHE``, or else the user's cache folder. It may not exist yet."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("TRACKDOWN_CACHE") or user_cache_path("trackdown", appauthor=False))


def as_cell(value: object) -> object:
    """A value for a CSV cell. Text that a spreadsheet would run as a formula gets a quote before it."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n")) else value


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Before a long job: refuse to write over an input, two results to one file, or into no folder."""
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if Path(path).resolve() in taken:
            raise InputError(f"{path}: would be written over, and is needed; choose another name")
        if not Path(path).parent.is_dir():
            raise InputError(f"{path}: cannot be written, because there is no folder {Path(path).parent}")
        taken.add(Path(path).resolve())
