"""Which rows of a user's table make up each sequence, and how to give results the table's own order and index."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Ints
from trackdown.core.errors import InputError
from trackdown.core.extras import needs_extra
from trackdown.hmm.reading.containers import (
    Columns,
    as_sequences,
    columns_of,
    is_blank,
    is_collection,
    joined,
    steps_of,
    table_columns,
)
from trackdown.hmm.reading.sequences import sequence_bounds

if TYPE_CHECKING:
    from pandas import Index

# The name of the column (or index level) of ids, a list of such names, or the ids themselves, one a row.
By: TypeAlias = Hashable | Iterable[Hashable]


@dataclass(slots=True)
class Rows:
    """How the rows of a table fall into sequences. A *step* is a row's place once those are put end to end.

    Sequence k has the steps ``bounds[k]:bounds[k + 1]``, and the id ``ids[k]``. Step t is the row ``order[t]``; there
    is no `order` unless the sequences' rows are interleaved. `indexes` has the pandas index of each table given.
    """

    bounds: Ints
    order: Ints | None = None
    ids: Sequence[Hashable] | None = None
    indexes: Sequence["Index"] = ()

    @property
    def lengths(self) -> Ints:
        """The sequences' lengths."""
        return np.diff(self.bounds)

    def by_step(self, values: Array) -> Array:
        """An array with an entry a row, with the sequences end to end."""
        return values if self.order is None else values[self.order]

    def by_row(self, values: Array) -> Array:
        """An array with an entry a step, back in the table's order."""
        if self.order is None:
            return values
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored

    def index(self) -> "Index":
        """The index of a result that is in the table's order: the table's own, or else the sequence and step."""
        if len(self.indexes) == 1:
            return self.indexes[0]
        with needs_extra("tables"):
            import pandas as pd
        if len(self.bounds) == 2 and self.ids is None:
            return pd.RangeIndex(self.bounds[-1], name="step")
        sequences = np.repeat(np.arange(len(self.bounds) - 1), self.lengths)
        within = pd.Index(np.arange(self.bounds[-1]) - self.bounds[sequences])
        if self.indexes:
            within = self.indexes[0].append(list(self.indexes[1:])).to_flat_index()
        if self.ids is not None:
            sequences = np.fromiter(self.ids, object)[sequences]
        levels = [self.by_row(sequences), within if self.order is None else self.by_row(within.to_numpy())]
        return pd.MultiIndex.from_arrays(levels, names=["sequence", "step" if within.name is None else within.name])


class Table(NamedTuple):
    """Observations with their sequences end to end. `steps` is `columns`, unless they are no table."""

    steps: Any
    columns: Columns | None
    rows: Rows


def read_table(observations: Any, lengths: ArrayLike | None = None, by: By = None) -> Table:
    """Read a table, a grouped frame or a list of tables, without the id column and with each column as an array.

    What has no columns is taken for the steps of one sequence, or of those that `lengths` or `by` tell.
    """
    observations, rows = split(observations, lengths, by)
    if rows is None and lengths is None and (tables := as_sequences(observations)) and table_columns(tables[0]):
        observations, lengths = joined(tables)
        rows = Rows(sequence_bounds(lengths), indexes=indexes_of(tables))
    columns = columns_of(observations)
    if columns is None:
        steps = observations if isinstance(observations, str) else steps_of(observations)
        rows = rows or Rows(sequence_bounds(lengths, len(steps)), indexes=indexes_of([observations]))
        return Table(steps if rows.order is None else rows.by_step(_array(steps)), None, rows)
    rows = rows or Rows(sequence_bounds(lengths, _count(columns)), indexes=indexes_of([observations]))
    columns = {name: rows.by_step(_array(column)) for name, column in columns.items()}
    return Table(columns, columns, rows)


def split(observations: Any, lengths: ArrayLike | None, by: By) -> tuple[Any, Rows | None]:
    """The observations without their id columns, still in their own order, and their `Rows`. None without ids."""
    is_grouped = hasattr(observations, "ngroups")
    if by is None and not is_grouped:
        return observations, None
    if lengths is not None or (by is not None and is_grouped):
        raise InputError("tell the sequences apart in one way only: by `lengths`, by `by`, or by a grouped frame")
    observations, names, ids = _ungrouped(observations) if is_grouped else _named_ids(observations, by)
    indexes = indexes_of([observations])
    if columns := columns_of(observations):
        observations = {name: column for name, column in columns.items() if name not in names}
        if not observations:
            raise InputError("the table has no column but its ids")
    count = _count(observations) if columns else len(observations := steps_of(observations))
    if len(ids) != count:
        raise InputError(f"`by` has {len(ids)} ids, but there are {count} observations")
    return observations, _rows_of(ids, indexes)


def indexes_of(sequences: list[Any]) -> list["Index"]:
    """The pandas index of each sequence, if all have one. That of a mapping is its columns'."""
    found = []
    for sequence in sequences:
        parts = sequence.values() if isinstance(sequence, dict) else [sequence]
        index = next((part.index for part in parts if hasattr(part, "iloc")), None)
        if index is None:
            return []
        found.append(index)
    return found


def _named_ids(observations: Any, by: Any) -> tuple[Any, list[Any], list[Any]]:
    """The observations, the names of their id columns, and each row's id."""
    columns = columns_of(observations) or {}
    levels = {
        name: index.get_level_values(level)
        for index in indexes_of([observations])
        for level, name in enumerate(index.names)
        if name is not None
    }
    known = levels | columns
    if not is_collection(by) or (isinstance(by, tuple) and by in known):
        by = [by]
    elif not isinstance(by, list | tuple) or not by or not all(isinstance(n, Hashable) and n in known for n in by):
        return observations, _id_column(by, observations, columns), _listed(by)
    if by[0] not in known:
        choices = f"the columns are {', '.join(map(repr, known))}" if known else "give one table, or an id for each row"
        raise InputError(f"the observations have no column {by[0]!r} to tell the sequences by; {choices}")
    parts = [_listed(known[name]) for name in by]
    if len(parts) == 1:
        return observations, list(by), parts[0]
    return observations, list(by), [None if any(map(is_blank, key)) else key for key in zip(*parts, strict=True)]


def _id_column(ids: Any, observations: Any, columns: Columns) -> list[Any]:
    """The name of the table's column that a series of `ids` is, if any."""
    if not hasattr(ids, "iloc"):
        return []
    if any(not index.equals(ids.index) for index in indexes_of([observations])):
        raise InputError("`by` has another index than the observations; put both in one data frame, and name it")
    return [ids.name] if ids.name in columns and ids.equals(columns[ids.name]) else []


def _ungrouped(groups: Any) -> tuple[Any, list[Any], list[Any]]:
    """As `_named_ids`, for pandas's groups."""
    ids: list[Any] = [None] * len(groups.ngroup())
    for key, rows in groups.indices.items():
        for row in rows.tolist():
            ids[row] = key
    _refuse_blanks(ids)
    keys = groups.keys if isinstance(groups.keys, list) else [groups.keys]
    names = [getattr(key, "name", key) for key in keys]
    return groups.head(len(ids)), [name for name in names if isinstance(name, Hashable)], ids


def _rows_of(ids: list[Any], indexes: list["Index"]) -> Rows:
    """The sequences in the order of their first rows."""
    try:
        numbers = {key: number for number, key in enumerate(dict.fromkeys(ids))}
    except TypeError:
        raise InputError("`by` must name a column, or hold one id a row") from None
    if any(map(is_blank, numbers)):
        _refuse_blanks(ids)
    sequences = np.fromiter(map(numbers.__getitem__, ids), np.intp, len(ids))
    order = np.argsort(sequences, kind="stable") if (np.diff(sequences) < 0).any() else None
    return Rows(sequence_bounds(np.bincount(sequences), len(ids)), order, list(numbers), indexes)


def _refuse_blanks(ids: list[Any]) -> None:
    row = next((row for row, key in enumerate(ids) if is_blank(key)), None)
    if row is not None:
        raise InputError(f"row {row} (counting from 0) has no id, so its sequence is unknown; fill it in, or drop it")


def _count(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def _listed(values: Any) -> list[Any]:
    return list(values.tolist() if hasattr(values, "tolist") else values)


def _array(column: Any) -> Array:
    """A column as an array. Entries that are not all plain numbers stay the objects that they are."""
    steps = steps_of(column)
    if isinstance(steps, np.ndarray):
        return steps
    return np.array(steps) if set(map(type, steps)) <= {int, float} else np.fromiter(steps, object, len(steps))
