"""Load a user's function or class from a file, and tell its failures from ours."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import Any, TypeAlias

from trackdown.core.errors import InputError

UsersFunction: TypeAlias = Callable[..., Any]


class UsersCodeError(InputError):
    """A user's code raised an exception, which is this one's cause, or returned what is not an answer."""


def load(reference: str, example: str, failure: Callable[[str], UsersCodeError] = UsersCodeError) -> UsersFunction:
    """Run the Python file of ``FILE.py:NAME`` as a module, and return the function or class of that name.

    As for a script, the file's folder comes first on the import path, so that it can import its neighbours.
    """
    file, _, name = reference.rpartition(":")
    if not file or not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"{reference!r} must be a file and a function in it, such as {example}")
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"{file}: there is no such file")
    # A name of its own, so that a file called agent.py or wumpus.py hides no other module.
    loader = SourceFileLoader(f"_users_{path.stem}", str(path))
    found: Any = module_from_spec(spec_from_loader(loader.name, loader))  # type: ignore[arg-type]
    found.__file__ = str(path.resolve())
    sys.modules[loader.name] = found
    if sys.path[:1] != [folder := str(path.resolve().parent)]:
        sys.path.insert(0, folder)
    with users_turn(f"loading {file}", failure):
        # Not from the cache of bytecode, which misses an edit of the same length within the same second.
        exec(loader.source_to_code(path.read_bytes(), str(path)), vars(found))
    for part in name.split("."):
        if not hasattr(found, part):
            own = [key for key, each in vars(found).items() if getattr(each, "__module__", None) == loader.name]
            raise InputError(f"{file} has no {name}; it defines {', '.join(own) or 'no function'}")
        found = getattr(found, part)
    if not callable(found):
        raise InputError(f"{name} in {file} is not a function")
    return found  # type: ignore[no-any-return]


def accepts(function: UsersFunction, count: int) -> bool:
    """Whether it can be called with so many arguments, as far as it tells."""
    try:
        inspect.signature(function).bind(*range(count))
    except (TypeError, ValueError):
        return False
    return True


@contextmanager
def users_turn(subject: str, failure: Callable[[str], UsersCodeError] = UsersCodeError) -> Iterator[None]:
    """Whatever the block raises becomes the cause of a `failure`, whose message names the `subject`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise failure(f"{subject} raised {type(error).__name__}: {error}") from error
