"""The library's messages name Python's arguments, between backticks. In a command they name its flags."""

import ast
import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple


class Flag(NamedTuple):
    """An option as it is typed, with its negation if it has one, and whether the user gave it."""

    name: str
    negation: str | None
    is_given: bool


# Those of the running command, by the names of its parameters.
running: dict[str, Flag] = {}


def in_flags(message: str, flags: Mapping[str, Flag] = running) -> str:
    """Reword a message for a command. An argument that is none of its flags stays as it is.

    >>> in_flags("give `ignore='Tag ID'`, or `form`", {"ignore": Flag("--ignore", None, False)})
    "give --ignore 'Tag ID', or `form`"
    """

    def argument(found: re.Match[str]) -> str:
        return _typed(flags[found[1]], found[2]) if found[1] in flags else found[0]

    def subject(found: re.Match[str]) -> str:
        return flags[found[0]].name if found[0] in flags and flags[found[0]].is_given else found[0]

    message = re.sub(r"""`(\w+)=?((?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^`])*)`""", argument, message)
    return re.sub(r"(?:^|(?<=: ))\w+(?= (?:must|can) be )", subject, message)


def _typed(flag: Flag, written: str) -> str:
    """A flag with the value that is `written` in Python."""
    if not written:
        return flag.name
    try:
        value = ast.literal_eval(written)
    except (ValueError, SyntaxError):
        return f"{flag.name} {written}"
    if isinstance(value, bool):
        return flag.name if value else flag.negation or f"no {flag.name}"
    if isinstance(value, dict):
        return " ".join(f"{flag.name} {key}={shlex.quote(text)}" for key, text in value.items())
    return f"{flag.name} {shlex.quote(str(value))}"
