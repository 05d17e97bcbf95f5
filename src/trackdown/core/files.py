"""Read users' files with errors that name them, and write files whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from trackdown.core.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put the name of a file before the message of any bad input found in it."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{source}: "):
            raise
        raise InputError(f"{source}: {error}") from None


def read_text(path: PathLike, *, megabytes: int = 1) -> str:
    """The text of a UTF-8 file of at most `megabytes` million characters."""
    limit = megabytes * 1_000_000
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    if not text.strip():
        raise InputError(f"{path}: is empty")
    if len(text) > limit:
        raise InputError(f"{path}: is larger than the limit of {megabytes} MB")
    return text


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete."""
    target = Path(path)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            yield file
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None
    finally:
        if draft.exists():
            draft.unlink()
