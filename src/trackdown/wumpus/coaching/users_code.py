"""Load and call a user's function, and say on which percept it failed."""

import inspect
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from trackdown.core.errors import InputError
from trackdown.core.storage.documents import JSON
from trackdown.wumpus.percepts import Percept

UsersFunction: TypeAlias = Callable[..., Any]


class AgentError(InputError):
    """A user's function raised an exception, which is this one's cause, or returned what is not an answer.

    Attributes
    ----------
    percept
        What it was given, as JSON. None if it failed while its file was loaded.
    """

    def __init__(self, message: str, percept: JSON = None) -> None:
        super().__init__(message)
        self.percept = percept
        if percept is not None:
            self.add_note(f"The percept: {json.dumps(percept)}")


class RequestInfo(NamedTuple):
    """The second argument that the course's client gives an agent."""

    run_url: str
    action_number: int
    run_id: str


def load_function(reference: str) -> UsersFunction:
    """Run the Python file of ``FILE.py:FUNCTION`` as a module, and return the function.

    As for a script, the file's folder comes first on the import path, so that it can import its neighbours.
    """
    file, _, name = reference.rpartition(":")
    if not file or not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"{reference!r} must be a file and a function in it, such as my_agent.py:act")
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"{file}: there is no such file")
    # A name of its own, so that a file called agent.py or wumpus.py hides no other module.
    loader = SourceFileLoader(f"_users_{path.stem}", str(path))
    found: Any = module_from_spec(spec_from_loader(loader.name, loader))  # type: ignore[arg-type]
    found.__file__ = str(path.resolve())
    sys.modules[loader.name] = found
    sys.path.insert(0, str(path.resolve().parent))
    with _users_turn(f"loading {file}", None):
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


class Caller:
    """Calls a function with a percept as JSON, and with a `RequestInfo` if it needs a second argument."""

    def __init__(self, function: UsersFunction, role: str) -> None:
        if not callable(function):
            raise InputError(f"the {role} must be a function that takes a percept, not {function!r:.60}")
        if inspect.isclass(function):
            raise InputError(f"the {role} {function.__name__} is a class; give an instance of it, or its method")
        self._function, self._role = function, role
        self._needs_info = _accepts(function, 2) and not _accepts(function, 1)

    def __call__(self, percept: Percept, run: int) -> object:
        info = [RequestInfo("", percept.cave.chances - percept.chances_left, str(run))] * self._needs_info
        with _users_turn(f"the {self._role}", percept):
            return self._function(percept.to_json(), *info)

    def nonsense(self, percept: Percept, answer: object, expected: str) -> AgentError:
        """The error for an answer that is none."""
        shown = " ".join(repr(answer).split())
        return AgentError(f"the {self._role} returned {shown:.80}, but must return {expected}", percept.to_json())


def _accepts(function: UsersFunction, count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except (TypeError, ValueError):
        return False
    return True


@contextmanager
def _users_turn(subject: str, percept: Percept | None) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        # Written afresh, since the function may have changed the one that it was given.
        document = None if percept is None else percept.to_json()
        raise AgentError(f"{subject} raised {type(error).__name__}: {error}", document) from error
