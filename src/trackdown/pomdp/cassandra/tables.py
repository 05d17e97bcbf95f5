"""A table that statements assign to, with wildcards, where the last to cover a cell wins."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from math import prod

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.pomdp.memory import Memory

MAX_ENTRIES = 20_000_000
ALL = -1
# At the peak, besides two copies of its indices.
_ENTRY_BYTES = 100


class Assignments:
    """Statements are kept as they are, and only ever looked up at the cells that matter.

    A statement's *place* is its token's number in the file, which orders it and later finds its line.
    It is held as a row: its indices, with `ALL` for a star, then its value, then its place. `singles` takes such rows.
    All statements must be in before the first lookup.
    """

    def __init__(self, shape: Sequence[int], memory: Memory, title: str = "a table") -> None:
        self._memory, self._title = memory, title
        self.shape = tuple(shape)
        self._strides = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
        self.singles = list[tuple[float, ...]]()
        self._batches = list[Floats]()
        self._size = 0

    def add_many(self, indices: Sequence[int | Array], values: Array | float, place: float) -> None:
        """Statements that came as one; indices and values broadcast."""
        columns = np.broadcast_arrays(*indices, values, place)
        self._size += columns[0].size
        self._check(self._size)
        self._batches.append(np.stack(columns, axis=-1).reshape(-1, len(columns)))

    @cached_property
    def _latest(self) -> tuple[Array, Array, Floats]:
        """The last statement for each set of cells: their patterns, keys and rows, in the order of the first two.

        A pattern has a bit for each axis without a star. A key is the flat index of the first cell that is covered.
        """
        width = len(self.shape)
        rows = np.concatenate([np.reshape(self.singles, (-1, width + 2)), *self._batches])
        patterns = (rows[:, :width] != ALL) @ (1 << np.arange(width))
        keys = rows[:, :width].astype(np.int64).clip(0) @ np.array(self._strides)
        order = np.lexsort((rows[:, -1], keys, patterns))
        last = order[(np.diff(keys[order], append=-1) != 0) | (np.diff(patterns[order], append=-1) != 0)]
        return patterns[last], keys[last], rows[last]

    def _groups(self) -> Iterator[tuple[list[int], Array, Floats]]:
        """For each pattern: the axes without a star, the keys and the rows."""
        patterns, keys, rows = self._latest
        for first, end in pairwise([*np.flatnonzero(np.diff(patterns, prepend=-1)), len(rows)]):
            axes = [axis for axis in range(len(self.shape)) if patterns[first] >> axis & 1]
            yield axes, keys[first:end], rows[first:end]

    def uses(self, axis: int) -> bool:
        """Whether any statement singles out an index of this axis."""
        return any(axis in axes for axes, _, _ in self._groups())

    def at(self, cells: Array) -> tuple[Floats, Floats]:
        """The value of each of (axes, n) cells, and the place that set it; 0 and -1 where none did."""
        values = np.zeros(cells.shape[1])
        places = np.full(cells.shape[1], -1.0)
        for axes, keys, rows in self._groups():
            wanted = sum((cells[axis] * self._strides[axis] for axis in axes), np.zeros(len(values), np.int64))
            found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            wins = (keys[found] == wanted) & (rows[found, -1] > places)
            values[wins], places[wins] = rows[found[wins], -2], rows[found[wins], -1]
        return values, places

    def _count_nonzeros(self) -> int:
        """The most that there can be. Too many are refused."""
        rows = self._latest[2]
        stars = (rows[:, :-2] == ALL)[rows[:, -2] != 0]
        total = int(np.where(stars, self.shape, 1.0).prod(axis=1).sum())
        self._check(total)
        return total

    def lookups(self) -> int:
        """How many indices `nonzeros` reads."""
        return self._count_nonzeros() * int((1 + np.bitwise_count(np.unique(self._latest[0]))).sum())

    def nonzeros(self) -> tuple[Array, Floats, Floats]:
        """The cells that end up other than 0, in order, with their values and places."""
        parts = [np.empty(0, np.int64)]
        self._count_nonzeros()
        for axes, firsts, rows in self._groups():
            keys = firsts[rows[:, -2] != 0]
            for axis, stride in enumerate(self._strides):
                if axis not in axes:
                    keys = (keys[:, None] + stride * np.arange(self.shape[axis])).ravel()
            parts.append(keys)
        keys = np.sort(np.concatenate(parts))
        cells = np.array(np.unravel_index(keys[np.diff(keys, prepend=-1) != 0], self.shape))
        values, places = self.at(cells)
        return cells[:, values != 0], values[values != 0], places[values != 0]

    def _check(self, entries: int) -> None:
        if entries > MAX_ENTRIES:
            raise InputError(f"{self._title} would have over {MAX_ENTRIES:,} entries")
        self._memory.check(self._title, entries, _ENTRY_BYTES + 16 * len(self.shape))
