"""The containers that observations come in: plain sequences, tables of named columns, and lists of named rows."""

from collections.abc import Collection, Iterable, Mapping, Set
from itertools import chain
from math import isnan
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.errors import InputError

Columns = dict[Any, Any]
# One step's observation is whatever the emission reads: a symbol, a number, a vector, a named row, or None.
Observation: TypeAlias = object
# A list, array, series, frame or mapping of columns with an entry a step, or a list of such sequences.
Observations: TypeAlias = ArrayLike | Iterable[Observation]


def is_missing(value: object) -> bool:
    """Whether one entry stands for no observation."""
    if isinstance(value, float | np.floating):
        return isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def is_blank(value: object) -> bool:
    """Whether a cell of a table is empty."""
    return not value.strip() if isinstance(value, str) else is_missing(value)


def is_collection(value: object) -> bool:
    """Whether `value` has entries in an order, as opposed to being one number or one name."""
    if hasattr(value, "shape"):
        return len(value.shape) > 0
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Set)


def steps_of(observations: Any) -> Any:
    """Observations that are no table, as a list or as an array that holds no objects."""
    if type(observations) is list:
        return observations
    if hasattr(observations, "__array__") and is_collection(array := np.asanyarray(observations)):
        return array.tolist() if array.dtype == object else array
    if hasattr(observations, "ngroups"):
        raise InputError("pass the groups as a list of sequences: [group for _, group in groups]")
    if hasattr(observations, "toarray"):
        return observations.toarray()
    if not isinstance(observations, Iterable) or isinstance(observations, Set | np.ndarray):
        raise InputError(f"observations must be a sequence with an entry a step, not {type(observations).__name__!r}")
    return list(observations)


def table_columns(observations: Any) -> Columns | None:
    """The columns of a data frame, a mapping or a structured array; None for anything else."""
    if isinstance(observations, np.ndarray):
        names = observations.dtype.names
    elif type(observations) is list:
        return None
    else:
        names = observations if isinstance(observations, Mapping) else getattr(observations, "columns", None)
    if names is None:
        return None
    columns = {name: observations[name] for name in names}
    if len(columns) < len(names):
        raise InputError("the observations have two columns of one name")
    if not columns or not all(is_collection(column) or isinstance(column, str) for column in columns.values()):
        raise InputError("a table of observations needs columns with an entry a step; put a single step in a list")
    if len(lengths := {len(column) for column in columns.values()}) > 1:
        raise InputError(f"the observations' columns must have one length, not {sorted(lengths)}")
    if names is observations:
        _check_indexes_agree(columns)
    return columns


def _check_indexes_agree(columns: Columns) -> None:
    """Steps are paired by position, so pandas objects that label them differently would be paired wrongly."""
    first = None
    for name, column in columns.items():
        if not hasattr(column, "reindex"):
            continue
        if first is None:
            first = name, column.index
        elif not column.index.equals(first[1]):
            raise InputError(
                f"the columns {first[0]!r} and {name!r} have different indexes; join them in one data frame "
                "to pair their steps by label, or pass each one's `to_numpy()` to pair them by position"
            )


def named_row(row: Any) -> Mapping[Any, Any] | None:
    """One step's entries by name, if it has names."""
    if isinstance(row, Mapping):
        return row
    if isinstance(row, np.void) and row.dtype.names:
        return {name: row[name] for name in row.dtype.names}
    if hasattr(row, "_asdict"):
        return dict(row._asdict())
    is_series = hasattr(row, "reindex") and row.ndim == 1
    return dict(row.items()) if is_series and row.index.inferred_type == "string" and row.index.is_unique else None


def row_columns(rows: Any) -> Columns | None:
    """The columns of a list of named rows, with None where a row leaves one out; None if the rows have no names."""
    if type(rows) is not list or named_row(next((row for row in rows if row is not None), None)) is None:
        return None
    named = [{} if is_missing(row) else named_row(row) for row in rows]
    complete = [row for row in named if row is not None]
    if len(complete) < len(named):
        raise InputError(f"step {named.index(None)} has no names for its entries, and other steps have")
    return {name: [row.get(name) for row in complete] for name in dict.fromkeys(chain.from_iterable(complete))}


def columns_of(observations: Any) -> Columns | None:
    """The columns of a table, or of a list of named rows."""
    return table_columns(observations) or row_columns(steps_of(observations))


def as_sequences(observations: Any, *, series: bool = False) -> list[Any] | None:
    """The entries of `observations`, if each could be a sequence. Tuples of one length are steps.

    So are series with text indexes that share a label, as the rows of a frame do, unless `series` is set.
    """
    if not is_collection(observations) or table_columns(observations):
        return None
    entries = steps_of(observations)
    if not len(entries) or getattr(observations, "ndim", 0) == 2:
        return None
    series = series or _share_no_label(entries)
    for entry in entries:
        # A series with a text index could be either, and only the emission can tell.
        row = None if series and hasattr(entry, "iloc") else named_row(entry)
        if not is_collection(entry) or (row is not None and not all(map(is_collection, row.values()))):
            return None
    if all(isinstance(entry, tuple) for entry in entries) and len(set(map(len, entries))) == 1:
        return None
    return list(entries)


def _share_no_label(entries: Any) -> bool:
    """Whether these are several series, none of whose labels is another's."""
    if len(entries) < 2 or not all(hasattr(entry, "iloc") and entry.ndim == 1 for entry in entries):
        return False
    return len(set(chain.from_iterable(entry.index for entry in entries))) == sum(map(len, entries))


def joined(sequences: list[Any]) -> tuple[Any, list[int]]:
    """Several sequences end to end, with their columns matched by name, and the length of each."""
    tables = [table_columns(sequence) or {} for sequence in sequences]
    if any(tables):
        for index, table in enumerate(tables):
            if table.keys() != tables[0].keys():
                raise InputError(f"sequence {index} has the columns {list(table)}, and sequence 0 {list(tables[0])}")
        columns = {name: joined([table[name] for table in tables]) for name in tables[0]}
        return {name: column for name, (column, _) in columns.items()}, next(iter(columns.values()))[1]
    are_texts = all(isinstance(sequence, str) for sequence in sequences)
    parts = sequences if are_texts else [steps_of(sequence) for sequence in sequences]
    lengths = [len(part) for part in parts]
    if 0 in lengths:
        raise InputError(f"sequence {lengths.index(0)} is empty")
    if are_texts:
        return "".join(parts), lengths
    numeric = all(type(part) is np.ndarray and part.dtype.kind in "iuf" for part in parts)
    if numeric and len({(part.shape[1:], part.dtype) for part in parts}) == 1:
        return np.concatenate(parts), lengths
    return [step for part in parts for step in (part if type(part) is list else part.tolist())], lengths
