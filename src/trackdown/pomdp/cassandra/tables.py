"""A table that statements assign to, with wildcards, where the last to cover a cell wins."""

from collections.abc import Iterator, Sequence
from functools import cached_property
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
    def _groups(self) -> list[tuple[list[int], Array, Floats]]:
        """For each pattern of wildcards: its fixed axes, their sorted keys, and the last statement for each."""
        width = len(self.shape)
        rows = np.concatenate([np.reshape(self.singles, (-1, width + 2)), *self._batches])
        patterns = (rows[:, :width] != ALL) @ (1 << np.arange(width))
        groups = []
        for pattern in np.unique(patterns).tolist():
            own = rows[patterns == pattern]
            axes = [axis for axis in range(width) if pattern >> axis & 1]
            keys = self._keys(own[:, :width].T.astype(np.int64), axes)
            order = np.lexsort((own[:, -1], keys))
            last = order[np.diff(keys[order], append=-1) != 0]
            groups.append((axes, keys[last], own[last]))
        return groups

    def _keys(self, cells: Array, axes: list[int]) -> Array:
        keys = np.zeros(cells.shape[1], np.int64)
        for axis in axes:
            keys = keys * self.shape[axis] + cells[axis]
        return keys

    def uses(self, axis: int) -> bool:
        """Whether any statement singles out an index of this axis."""
        return any(axis in axes for axes, _, _ in self._groups)

    def at(self, cells: Array) -> tuple[Floats, Floats]:
        """The value of each of (axes, n) cells, and the place that set it; 0 and -1 where none did."""
        values = np.zeros(cells.shape[1])
        places = np.full(cells.shape[1], -1.0)
        for axes, keys, rows in self._groups:
            wanted = self._keys(cells, axes)
            found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            wins = (keys[found] == wanted) & (rows[found, -1] > places)
            values[wins], places[wins] = rows[found[wins], -2], rows[found[wins], -1]
        return values, places

    def _nonzero_statements(self) -> Iterator[tuple[Array, list[int]]]:
        """For each pattern: their (axes, n) indices with 0 for a star, and the axes that have a star."""
        for axes, _, rows in self._groups:
            fixed = rows[rows[:, -2] != 0, :-2].T.astype(np.int64).clip(0)
            if fixed.size:
                yield fixed, [axis for axis in range(len(self.shape)) if axis not in axes]

    def _count_nonzeros(self) -> int:
        """The most that there can be. Too many are refused."""
        statements = self._nonzero_statements()
        total = sum(fixed.shape[1] * prod(self.shape[axis] for axis in starred) for fixed, starred in statements)
        self._check(total)
        return total

    def lookups(self) -> int:
        """How many indices `nonzeros` reads."""
        return self._count_nonzeros() * sum(1 + len(axes) for axes, _, _ in self._groups)

    def nonzeros(self) -> tuple[Array, Floats, Floats]:
        """The cells that end up other than 0, in order, with their values and places."""
        parts = [np.empty(0, np.int64)]
        self._count_nonzeros()
        for fixed, starred in self._nonzero_statements():
            keys = self._keys(fixed, list(range(len(self.shape))))
            for axis in starred:
                stride = prod(self.shape[axis + 1 :])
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
