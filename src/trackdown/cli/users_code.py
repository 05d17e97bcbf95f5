"""Running a user's Python inside a command."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import trackdown
from trackdown.core.running.users_code import UsersCodeError


@contextmanager
def showing_traceback() -> Iterator[None]:
    """If the user's code fails, show its part of the traceback before the error."""
    try:
        yield
    except UsersCodeError as error:
        if error.__cause__ is not None:
            report = traceback.TracebackException.from_exception(error.__cause__)
            while report.stack and _is_ours(report.stack[0].filename):
                del report.stack[0]
            print("".join(report.format()), end="", file=sys.stderr)
        raise


@contextmanager
def running() -> Iterator[None]:
    """Also keep what it prints out of our results."""
    with showing_traceback(), redirect_stdout(sys.stderr):
        yield


def _is_ours(filename: str) -> bool:
    is_plumbing = filename.startswith("<frozen") or Path(filename).name == "contextlib.py"
    return is_plumbing or Path(filename).is_relative_to(Path(trackdown.__file__).parent)
