"""The units that a column's header names, as in "time (ms)" or "x [cm]"."""

import re
from collections.abc import Mapping

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.core.tables.table import Table

MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "min": 6e7, "h": 3.6e9, "days": 8.64e10}
_TIME_WORDS = {
    "s": r"s|secs?|seconds?",
    "ms": r"ms|msecs?|millis|millisecs?|milliseconds?",
    "us": r"[uμ]s|[uμ]secs?|micros|microseconds?",
    "ns": r"ns|nsecs?|nanos|nanoseconds?",
    "min": r"mins?|minutes?",
    "h": r"h|hrs?|hours?",
    "days": r"d|days?",
}
_WORD = r"[^\W\d_]+|°"
_METRES = {"m": 1.0, "mm": 0.001, "cm": 0.01, "dm": 0.1, "km": 1000.0, "in": 0.0254, "ft": 0.3048, "yd": 0.9144}
_LENGTH_WORDS = {
    "m": r"m|met(re|er)s?",
    "mm": r"mm|millimet(re|er)s?",
    "cm": r"cm|centimet(re|er)s?",
    "dm": r"dm|decimet(re|er)s?",
    "km": r"km|kilomet(re|er)s?",
    "ft": r"ft|feet|foot",
    "yd": r"yds?|yards?",
    "no length": r"px|pixels?|cells?|deg|degrees?|°",
    "in": r"in|inch|inches",
}


def time_unit(table: Table) -> str | None:
    """The unit that the header gives for the column "time"."""
    return _named(table, "time", _TIME_WORDS)


def metres(table: Table, column: str) -> Floats:
    """A column of lengths, in metres. Blank cells are NaN."""
    return length_unit(table, column) * table.numbers(column, gaps=True)


def is_other_length(word: str) -> bool:
    """Whether a word is a unit of length, and not the metre."""
    return any(re.fullmatch(pattern, word.casefold()) for unit, pattern in _LENGTH_WORDS.items() if unit != "m")


def length_unit(table: Table, column: str) -> float:
    """The metres in the unit that a column's header names."""
    unit = _named(table, column, _LENGTH_WORDS) or "m"
    if unit not in _METRES:
        raise InputError(f"the column {table.written[column].strip()!r} must be a length, such as metres")
    return _METRES[unit]


def _named(table: Table, column: str, spellings: Mapping[str, str]) -> str | None:
    """A unit is a word in brackets, or the last one."""
    header = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", table.written.get(column, "")).casefold()
    header = re.sub(r"^\s*time(?:stamp)?(?=[mun]s)|of.day|\bin (?=\w)", " ", header)
    bracketed = re.search(r"[(\[].*", header)
    words = re.findall(_WORD, bracketed[0]) if bracketed else re.findall(_WORD, header)[-1:]
    return next((unit for unit, pattern in spellings.items() if any(re.fullmatch(pattern, w) for w in words)), None)
