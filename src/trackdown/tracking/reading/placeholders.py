"""Numbers that loggers write for "not heard", such as -200 dBm or a range of -1.

A real reading is about as common as the whole numbers beside it. A placeholder is commoner than all of them together.
"""

import logging
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from trackdown.core.arrays import Bools, Floats
from trackdown.core.tables.table import Table
from trackdown.tracking.reading.columns import is_wide
from trackdown.tracking.reading.readings import Entries
from trackdown.tracking.reading.site_index import SiteIndex

_log = logging.getLogger(__name__)
ABOVE_ANY_SIGNAL = 99, 100, 127, 200, 255
_EXTREMES = {-32768, -9999, -999, 32767, 65535, 99999, 2**31 - 1, 2**32 - 1}
# A sensor would hardly ever read these.
_UNLIKELY = {
    "signal": _EXTREMES | {-1, 0, 1, *ABOVE_ANY_SIGNAL, 999, 9999},
    "range": _EXTREMES | {-200, -100, -99, -1, 0},
    "fix": _EXTREMES | {999, 9999},
}
# These it could, so they must repeat.
_POSSIBLE: dict[str, set[float]] = {
    "signal": {-140, -130, -128, -127, -120, -115, -110, -105, -100, -99},
    "range": {65.535, 99, 99.9, 99.99, 100, 255, 999, 999.9, 1000, 9999},
    "fix": {-99, -1, 0},
}
_UNLIKELY_SIGNALS = np.sort(list(_UNLIKELY["signal"]))
_REPEATS = 4
_BELOW_ANY_RECEIVER = -150
_WEAK = -90
_BESIDE = -3, -2, -1, 1, 2, 3
_WATCHED = {
    kind: np.unique([number + step for number in _UNLIKELY[kind] | _POSSIBLE[kind] for step in (0, *_BESIDE)])
    for kind in _UNLIKELY
}


class Placeholders:
    """Tells them from readings, by how often each number has come so far, unless the user has `stated` the number."""

    def __init__(self, index: SiteIndex, stated: float | None, *, warns: bool = True) -> None:
        self._warns = warns
        self._index = index
        self._stated = stated
        # A user's own kind has no usual placeholders, and a detection is 1 or 0 whatever else is logged.
        kinds = _UNLIKELY if stated is None else index.kinds.keys() - {"proximity"}
        self._is_of_kind = {kind: which for kind, which in index.kinds.items() if kind in kinds}
        self._counts: dict[str, Counter[float]] = {kind: Counter() for kind in self._is_of_kind}
        self._reported: set[float] = set()
        self._has_blanks = False

    def among(self, table: Table, entries: Entries, *, past_only: bool) -> Bools:
        """Which of a table's entries are placeholders; with `past_only`, each is judged before the next is seen."""
        found = np.zeros(len(entries), np.bool_)
        blanks_so_far = np.logical_or.accumulate(self._from_row_with_blanks(table, entries)) | self._has_blanks
        self._has_blanks |= bool(blanks_so_far.any())
        for kind, is_of_kind in self._is_of_kind.items():
            own = np.flatnonzero(is_of_kind[entries.sensors])
            if self._stated is not None:
                is_filled_alike = entries.values[own] == entries.second_values[own] if kind == "fix" else True
                found[own] = (entries.written[own] == self._stated) & is_filled_alike
                continue
            numbers = _one_number(entries[own]) if kind == "fix" else entries.written[own]
            if (telling := _telling(kind, numbers)).any():
                own, numbers = own[telling], numbers[telling]
                found[own] = (
                    self._judge_in_turn(kind, numbers, blanks_so_far[own]) if past_only else self._judge(kind, numbers)
                )
        if found.any():
            self._report(np.unique(entries.written[found]).tolist())
        return found

    def is_one(self, kind: str, number: float) -> bool:
        """Judge one reading of one number, as `among` would in a long table of one row."""
        self._has_blanks = True
        if kind not in self._is_of_kind or self._stated is not None:
            return kind in self._is_of_kind and number == self._stated
        numbers = np.array([number], np.float64)
        if is_one := bool(_telling(kind, numbers)[0] and self._judge_in_turn(kind, numbers, np.ones(1, np.bool_))[0]):
            self._report([number])
        return is_one

    def _report(self, numbers: list[float]) -> None:
        for number in sorted(set(numbers) - self._reported - {self._stated}) if self._warns else ():
            self._reported.add(number)
            report(number)

    def content(self) -> dict[str, Any]:
        """What has been seen so far, as plain values."""
        counts = {kind: tuple(each.items()) for kind, each in self._counts.items()}
        return {"counts": counts, "has_blanks": self._has_blanks}

    def restore(self, content: Mapping[str, Any]) -> None:
        """Go on from a `content`."""
        self._counts |= {kind: Counter(dict(pairs)) for kind, pairs in content["counts"].items()}
        self._has_blanks = content["has_blanks"]

    def _from_row_with_blanks(self, table: Table, entries: Entries) -> Bools:
        """A long table leaves out what was not heard, which is as good as a blank."""
        if not is_wide(table):
            return np.ones(len(entries), np.bool_)
        _, codes, counts = np.unique(entries.rows, return_inverse=True, return_counts=True)
        return counts[codes] < len(self._index.columns(table))

    def _judge(self, kind: str, numbers: Floats) -> Bools:
        counts = self._counts[kind]
        distinct, codes, totals = np.unique(numbers, return_inverse=True, return_counts=True)
        counts.update(dict(zip(distinct.tolist(), totals.tolist(), strict=True)))
        return np.array([_stands_out(kind, number, counts, self._has_blanks) for number in distinct.tolist()])[codes]

    def _judge_in_turn(self, kind: str, numbers: Floats, blanks_so_far: Bools) -> Bools:
        counts, verdicts = self._counts[kind], []
        for number, has_blanks in zip(numbers.tolist(), blanks_so_far.tolist(), strict=True):
            counts[number] += 1
            verdicts.append(_stands_out(kind, number, counts, has_blanks))
        return np.array(verdicts)


def report(number: float) -> None:
    """Say that a number is taken for a placeholder."""
    _log.warning('A reading of %g is left out, as "not heard"; `not_heard=nan` keeps it', number)


def is_unlikely_signal(numbers: Floats) -> Bools:
    """Which numbers are hardly ever a signal, and often stand for none."""
    return _is_among(numbers, _UNLIKELY_SIGNALS)


def _is_among(numbers: Floats, ordered: Floats) -> Bools:
    return np.asarray(ordered[np.searchsorted(ordered[:-1], numbers)] == numbers)


def _one_number(fixes: Entries) -> Floats:
    """A placeholder fills both columns alike. A real fix near (0, 0) counts as the number beside 0."""
    near_zero = np.hypot(fixes.values, fixes.second_values) <= max(_BESIDE)
    return np.where(fixes.values == fixes.second_values, fixes.written, np.where(near_zero, 1.0, np.nan))


def _telling(kind: str, numbers: Floats) -> Bools:
    """The numbers that could be placeholders, and those beside them."""
    telling = _is_among(numbers, _WATCHED[kind])
    if kind == "signal":
        telling |= (numbers <= _BELOW_ANY_RECEIVER) | ((numbers <= _WEAK + max(_BESIDE)) & (numbers % 1 == 0))
    return np.asarray(telling)


def _stands_out(kind: str, number: float, counts: Counter[float], has_blanks: bool) -> bool:
    if kind == "signal" and number <= _BELOW_ANY_RECEIVER:
        return True
    beside = sum(counts[number + step] for step in _BESIDE)
    if number in _UNLIKELY[kind]:
        return counts[number] > beside
    if number in _POSSIBLE[kind]:
        # A logger of signals that never leaves a blank has some other way to say that it heard nothing.
        is_expected = kind == "signal" and not has_blanks
        return counts[number] > beside + (0 if is_expected else _REPEATS)
    # Any other weak signal must be a heap at the very bottom.
    is_heap = kind == "signal" and number <= _WEAK and counts[number] > 2 * (beside + _REPEATS)
    return is_heap and not any(_BELOW_ANY_RECEIVER < other < number for other in counts)
