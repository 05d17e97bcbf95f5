"""Find the observed columns in a table that also has covariates."""

from collections.abc import Hashable, Iterable
from typing import Any

from numpy.typing import ArrayLike

from trackdown.hmm.reading.containers import columns_of
from trackdown.hmm.reading.observations import read_without_model, rereadable
from trackdown.hmm.reading.rows import By, Table, read_table
from trackdown.hmm.regression.covariates import as_levels, column_of


def table_of(observations: Any, lengths: ArrayLike | None, by: By) -> Table:
    """`read_table`, which also takes a list of bare series."""
    observations = rereadable(observations)
    if by is None and isinstance(observations, list | tuple) and not columns_of(observations):
        observations, lengths = read_without_model(None, observations, lengths)
    return read_table(observations, lengths, by)


def observed(table: Table, names: tuple[Hashable, ...]) -> Any:
    """The named columns: one as an array, and several as a mapping. Without names, all that there is."""
    if table.columns is None and len(names) <= 1:
        return table.steps
    columns = {name: column_of(table, name) for name in names or table.columns or ()}
    return next(iter(columns.values())) if len(columns) == 1 else columns


def keep_factors(table: Table, observations: Any, names: Iterable[Hashable]) -> None:
    """Of the named columns, turn into levels those that are pandas Categoricals in the `observations` of `table`."""
    first = observations[0] if isinstance(observations, list | tuple) else observations
    given = first.head(1) if hasattr(first, "head") else first  # A grouped frame has no columns of its own.
    for name in names:
        if table.columns and hasattr(given, "get") and str(getattr(given.get(name), "dtype", "")) == "category":
            table.columns[name] = as_levels(column_of(table, name))
