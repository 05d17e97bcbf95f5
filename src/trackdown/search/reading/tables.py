"""Tables with a row for each edge: data frames, records and named tuples. They are read by their columns' names."""

from collections.abc import Hashable
from typing import Any, TypeAlias

from trackdown.core.errors import InputError
from trackdown.search.reading import headers
from trackdown.search.reading.edge_list import Weight, could_be_cost, no_such_cost

Columns: TypeAlias = dict[Hashable, list[Any]]


def frame_columns(frame: Any) -> Columns:
    """With the index among them, where it could hold an end."""
    names = list(frame.columns)
    if len(set(names)) < len(names):
        raise InputError(f"the columns of a table of edges need different names, not {names}")
    if not hasattr(frame, "index"):  # polars
        return {name: frame[name].to_list() for name in names}
    columns = {name: _cells(frame.iloc[:, place]) for place, name in enumerate(names)}
    if len(names) > 2 and all(isinstance(name, str) and name in columns[names[0]] for name in names[1:]):
        raise InputError(f"this looks like a matrix whose rows are named in {names[0]!r}; set that as its index")
    index = frame.index
    levels = list(index.names)
    if not any(levels):
        has_ends = names == [0, 1] or names == [0, 1, 2] or headers.named_ends(names)
        if has_ends or (index.nlevels == 1 and index.dtype.kind in "iu"):
            return columns
        levels = ["source", "target", "key"][: index.nlevels]
        if index.nlevels == 1 and not any(map(headers.is_target, names)):
            raise InputError(
                f"the index could hold ends, beside the columns {names}; name the ends 'source' and 'target', "
                "or use Graph.from_sparse if this is a matrix"
            )
    in_index = {name: _cells(index.get_level_values(level)) for level, name in enumerate(levels) if name is not None}
    return in_index | columns


def record_columns(records: list[Any]) -> Columns:
    """Of mappings, rows of a data frame or named tuples. What a record lacks is None."""
    rows = [each._asdict() if hasattr(each, "_asdict") else dict(each) for each in records]
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def table_edges(columns: Columns, weight: Weight) -> tuple[list[Any], Weight]:
    """Each row's ends and cost, and what is left to do with `weight`."""
    ends = _ends(columns, weight)
    origins, targets = (columns[name] for name in ends)
    if None in origins or None in targets:
        row = min(cells.index(None) for cells in (origins, targets) if None in cells)
        raise InputError(f"the edge in row {row} lacks an end")
    if callable(weight):
        rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
        return list(zip(origins, targets, rows, strict=True)), weight
    costs = None if weight is None else _costs({name: columns[name] for name in columns if name not in ends}, weight)
    if costs is None:
        return list(zip(origins, targets, strict=True)), "weight"
    return list(zip(origins, targets, costs, strict=True)), "weight"


def _cells(column: Any) -> list[Any]:
    """With None for each of pandas' missing values."""
    cells: list[Any] = column.tolist()
    if column.hasnans:
        return [None if missing else cell for cell, missing in zip(cells, column.isna(), strict=True)]
    return cells


def _ends(columns: Columns, weight: Weight) -> headers.Pair:
    names = [name for name in columns if name != weight]
    if list(columns) in ([0, 1], [0, 1, 2]):
        return 0, 1
    if pair := headers.named_ends(names):
        return pair
    # Without names that tell, it takes just two columns that could be ends, and that hold the same kind of thing.
    names = [name for name in names if not headers.is_cost(name)]
    if len(names) > 2:
        names = [name for name in names if not headers.is_identifier(name)]
    if len(names) > 2:
        names = [name for name in names if not all(map(could_be_cost, columns[name]))]
    if (
        len(names) == 2
        and all(isinstance(name, str) for name in names)
        and _are_alike(*(columns[name] for name in names))
    ):
        first, second = names
        roles = [(headers.is_source(name), headers.is_target(name)) for name in names]
        if roles[0] == roles[1][::-1]:  # One name alone leaves open whether the other column is an end at all.
            return (second, first) if headers.is_target(first) else (first, second)
    raise InputError(f"name the columns with the edges' ends 'source' and 'target'; they are {list(columns)}")


def _are_alike(one: list[Any], other: list[Any]) -> bool:
    def kinds(cells: list[Any]) -> set[type]:
        return set(map(type, cells)) - {type(None)}

    return kinds(one) == kinds(other) or not set(one).isdisjoint(other)


def _costs(columns: Columns, weight: str) -> list[Any] | None:
    """Among the columns that are no ends; None if none of them could hold costs."""
    if weight in columns:
        return columns[weight]
    if weight == "weight":
        names = [name for name, cells in columns.items() if not (cells and isinstance(cells[0], bool))]
        named = [2] if names == [2] else headers.likeliest_costs(names)
        if len(named) == 1:
            return columns[named[0]]
    amounts = [name for name, cells in columns.items() if _could_hold_costs(name, cells)]
    if amounts or weight != "weight":
        raise no_such_cost(weight, amounts)
    return None


def _could_hold_costs(name: Hashable, cells: list[Any]) -> bool:
    if headers.is_identifier(name):
        return any(isinstance(cell, float) and not cell.is_integer() for cell in cells)
    return any(map(could_be_cost, cells))
