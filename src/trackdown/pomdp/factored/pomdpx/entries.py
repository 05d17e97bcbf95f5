"""Fill a table from its <Entry> elements. What none covers is 0, and the last one to cover a cell wins.

An <Instance> has a word for each axis: a value; `*`, for the same number at all values; or `-`, for a number at each.
"""

from math import prod
from typing import NamedTuple

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Sparse
from trackdown.core.errors import InputError
from trackdown.pomdp.cassandra.tables import ALL, Assignments
from trackdown.pomdp.factored.factors import compressed
from trackdown.pomdp.factored.pomdpx.document import Element
from trackdown.pomdp.factored.variables import Space, Variable
from trackdown.pomdp.memory import Memory

# Up to so many cells, probabilities are written into a dense array. Past it, only those above 0 are listed.
_MOST_DENSE = 2**24
_DENSE_BYTES, _ROW_BYTES, _WORD_BYTES = 32, 40, 100
# Cells written in a whole file, which takes a few seconds. Looking one up in a list counts for several.
_MOST_WORK, _LOOKUP = 2_000_000_000, 4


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
        return self._listed(title, entries, axes)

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

    def _listed(self, title: str, entries: list[_Entry], axes: Space) -> Sparse:
        """Without ever writing a cell that is 0."""
        table = Assignments(axes.shape, self._memory, title)
        for place, (fixed, listed, numbers) in enumerate(entries):
            covered = [fixed.get(each, ALL) for each in axes.variables]
            if numbers is not None and not listed.variables:
                table.singles.append((*covered, numbers[0], place))
                continue
            # It clears what it covers, and half a place later fills in the rest.
            table.singles.append((*covered, 0.0, place))
            diagonal = np.arange(listed.shape[0]) * (listed.shape[0] + 1)
            codes = diagonal if numbers is None else np.flatnonzero(numbers)
            given = {each: listed.position(each, codes) for each in listed.variables} | fixed
            indices = [given.get(each, ALL) for each in axes.variables]
            table.add_many(indices, 1.0 if numbers is None else numbers[codes], place + 0.5)
        self._charge(_LOOKUP * table.lookups())
        (*parents, columns), probabilities, _ = table.nonzeros()
        rows = np.ravel_multi_index(parents, axes.shape[:-1]) if parents else np.zeros_like(columns)
        shape = prod(axes.shape[:-1]), axes.shape[-1]
        return sparse.csr_array((probabilities, (rows.astype(np.int32), columns.astype(np.int32))), shape)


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
