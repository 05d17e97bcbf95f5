"""Load and call a user's function, and say on which percept it failed."""

import inspect
import json
from typing import NamedTuple

from trackdown.core.errors import InputError
from trackdown.core.running.users_code import UsersCodeError, UsersFunction, accepts, load, users_turn
from trackdown.core.storage.documents import JSON
from trackdown.wumpus.percepts import Percept


class AgentError(UsersCodeError):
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
    return load(reference, "my_agent.py:act", AgentError)


class Caller:
    """Calls a function with a percept as JSON, and with a `RequestInfo` if it needs a second argument."""

    def __init__(self, function: UsersFunction, role: str) -> None:
        if not callable(function):
            raise InputError(f"the {role} must be a function that takes a percept, not {function!r:.60}")
        if inspect.isclass(function):
            raise InputError(f"the {role} {function.__name__} is a class; give an instance of it, or its method")
        self._function, self._role = function, role
        self._needs_info = accepts(function, 2) and not accepts(function, 1)

    def __call__(self, percept: Percept, run: int) -> object:
        info = [RequestInfo("", percept.cave.chances - percept.chances_left, str(run))] * self._needs_info
        # The error's percept is written afresh, since the function may have changed the one that it was given.
        with users_turn(f"the {self._role}", lambda message: AgentError(message, percept.to_json())):
            return self._function(percept.to_json(), *info)

    def nonsense(self, percept: Percept, answer: object, expected: str) -> AgentError:
        """The error for an answer that is none."""
        shown = " ".join(repr(answer).split())
        return AgentError(f"the {self._role} returned {shown:.80}, but must return {expected}", percept.to_json())
