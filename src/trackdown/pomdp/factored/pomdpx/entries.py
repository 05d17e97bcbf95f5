"""Fill a table from its <Entry> elements. What none covers is 0, and the last one to cover a cell wins.

An <Instance> has a word for each axis: a value; `*`, for the same number at all values; or `-`, for a number at each.
"""

from collections import defaultdict
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Ints, Sparse
from trackdown.core.errors import InputError
from trackdown.pomdp.factored.factors import compressed
from trackdown.pomdp.factored.memory import Memory
from trackdown.pomdp.factored.pomdpx.document import Element
from trackdown.pomdp.factored.variables import Space, Variable

# Up to so many cells, probabilities are written into a dense array. Past it, only those above 0 are listed.
_MOST_DENSE = 2**24
_DENSE_BYTES, _LISTED_BYTES, _ROW_BYTES, _WORD_BYTES = 32, 100, 40, 100
# Cells written in a whole file, which takes a few seconds. Looking one up in a list counts for several.
_MOST_WORK, _LOOKUP = 2_000_000_000, 20


class _Entry(NamedTuple):
    """The axes with one value, those with `-`, and their numbers. None stands for the identity matrix."""

    fixed: dict[Variable, int]
    listed: Space
    numbers: Floats | None


class Filler:
    """Fills the tables of one file, within its limits."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._work = 0

    def rewards(self, title: str, parameter: Element, parents: Space) -> Floats:
        """One number for each row."""
        self._memory.check(title, parents.size, 8)
        return self._dense([self._entry(each, parents, None) for each in parameter.children], parents).ravel()

    def probabilities(self, title: str, parameter: Element, parents: Space, variable: Variable) -> Sparse:
        """(rows, the variable's values)."""
        self._memory.check(title, parents.size, _ROW_BYTES)
        axes = Space([*parents.variables, variable])
        entries = [self._entry(each, axes, variable) for each in parameter.children]
        if axes.size <= _MOST_DENSE and self._memory.fits(axes.size * _DENSE_BYTES):
            table = self._dense(entries, axes).reshape(parents.size, -1)
            return compressed(table, np.arange(variable.size), variable.size)
        cells, numbers = self._listed(title, entries, axes)
        rows, columns = np.divmod(cells, variable.size)
        return sparse.csr_array(
            (numbers, (rows.astype(np.int32), columns.astype(np.int32))), (parents.size, variable.size)
        )

    def _entry(self, element: Element, axes: Space, variable: Variable | None) -> _Entry:
        instance, table = element.one("Instance"), element.one("ProbTable", "ValueTable")
        fixed, listed = _instance(instance, axes)
        keyword = table.text[:9].lower()
        if keyword in ("uniform", "identity"):
            if variable is None:
                raise table.error(f"a reward must be a number, not {keyword!r}")
            if keyword == "uniform":
                return _Entry(fixed, Space([]), np.array([1 / variable.size]))
            if listed.variables[1:] != (variable,) or listed.shape[0] != variable.size:
                raise table.error(f"`identity` needs `-` for {variable.name}, and for one parent with as many values")
            return _Entry(fixed, listed, None)
        self._memory.check(f"line {table.line}: its numbers", len(table.text) // 4, _WORD_BYTES)
        numbers = numbers_in(table)
        if len(numbers) != listed.size:
            raise table.error(f"the instance {instance.text!r:.80} takes {listed.size:,} numbers, not {len(numbers):,}")
        return _Entry(fixed, listed, numbers)

    def _charge(self, work: int) -> None:
        self._work += work
        if self._work > _MOST_WORK:
            raise InputError("its entries cover more than the limit of two billion cells; use fewer that overlap")

    def _dense(self, entries: list[_Entry], axes: Space) -> Floats:
        self._charge(sum(axes.size // prod(each.size for each in entry.fixed) for entry in entries))
        table = np.zeros(axes.shape)
        for fixed, listed, numbers in entries:
            block = np.eye(listed.shape[0]) if numbers is None else numbers
            shape = [each.size if each in listed.strides else 1 for each in axes.variables if each not in fixed]
            table[tuple(fixed.get(each, slice(None)) for each in axes.variables)] = block.reshape(shape)
        return table

    def _listed(self, title: str, entries: list[_Entry], axes: Space) -> tuple[Ints, Floats]:
        """The cells that end up other than 0, and their numbers."""
        counts = [_count(entry, axes) for entry in entries]
        self._memory.check(title, sum(counts), _LISTED_BYTES)
        cells, numbers = np.empty(sum(counts), np.intp), np.empty(sum(counts))
        for entry, count, end in zip(entries, counts, np.cumsum(counts), strict=True):
            if count:
                cells[end - count : end], numbers[end - count : end] = _cells(entry, axes)
        kept = self._last_to_cover(cells, entries, axes) == np.repeat(np.arange(len(entries)), counts)
        return cells[kept], numbers[kept]

    def _last_to_cover(self, cells: Ints, entries: list[_Entry], axes: Space) -> Ints:
        """For each cell, an entry's number. Entries that fix the same axes are looked up together."""
        groups: dict[tuple[Variable, ...], dict[int, int]] = defaultdict(dict)
        for number, entry in enumerate(entries):
            groups[tuple(entry.fixed)][_corner(entry, axes)] = number
        self._charge(_LOOKUP * len(cells) * sum(1 + len(fixed) for fixed in groups))
        last = np.full(len(cells), -1)
        for fixed, by_corner in groups.items():
            corners, numbers = np.array(sorted(by_corner.items())).T
            own = sum((axes.position(each, cells) * axes.strides[each] for each in fixed), np.zeros_like(cells))
            places = np.minimum(np.searchsorted(corners, own), len(corners) - 1)
            last = np.maximum(last, np.where(corners[places] == own, numbers[places], -1))
        return last


def numbers_in(element: Element) -> Floats:
    """Its text, as finite numbers."""
    words = element.text.split()
    try:
        numbers = np.array(words, np.float64)
    except ValueError as error:
        raise element.error(f"<{element.tag}> must hold numbers, with a point for decimals ({error!s:.100})") from None
    if "_" in element.text or not np.isfinite(numbers).all():
        wrong = next(
            word for word, number in zip(words, numbers, strict=True) if "_" in word or not np.isfinite(number)
        )
        raise element.error(f"<{element.tag}> must hold finite numbers, not {wrong!r:.60}")
    return numbers


def _instance(instance: Element, axes: Space) -> tuple[dict[Variable, int], Space]:
    """The axes that have one value, and those that have `-`."""
    words = instance.text.split()
    if not axes.variables and words in (["-"], ["*"]):  # The word stands for the parent `null`.
        words = []
    if len(words) != len(axes.variables):
        names = " ".join(each.name for each in axes.variables)
        raise instance.error(f"the instance {instance.text!r:.80} must have one word for each of: {names or 'none'}")
    pairs = list(zip(axes.variables, words, strict=True))
    try:
        fixed = {each: each.values.index(word) for each, word in pairs if word not in ("*", "-")}
    except InputError as error:
        raise instance.error(str(error)) from None
    return fixed, Space(each for each, word in pairs if word == "-")


def _corner(entry: _Entry, axes: Space) -> int:
    """The first cell that it covers."""
    return sum(axes.strides[each] * position for each, position in entry.fixed.items())


def _repeated(entry: _Entry, axes: Space) -> Space:
    """The axes along which its numbers repeat."""
    return Space(each for each in axes.variables if each not in entry.fixed and each not in entry.listed.strides)


def _count(entry: _Entry, axes: Space) -> int:
    """To how many cells it gives a number other than 0."""
    own = entry.listed.shape[0] if entry.numbers is None else int(np.count_nonzero(entry.numbers))
    return own * _repeated(entry, axes).size


def _cells(entry: _Entry, axes: Space) -> tuple[Ints, Floats]:
    """Those cells, and their numbers."""
    if entry.numbers is None:
        size = entry.listed.shape[0]
        places, numbers = np.arange(size) * (size + 1), np.ones(size)
    else:
        places = np.flatnonzero(entry.numbers)
        numbers = entry.numbers[places]
    repeats = _corner(entry, axes) + _repeated(entry, axes).codes_in(axes)
    return np.add.outer(entry.listed.recode(places, axes), repeats).ravel(), np.repeat(numbers, len(repeats))
