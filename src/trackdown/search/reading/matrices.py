"""Adjacency matrices: the cost from each row's node to each column's."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Ints
from trackdown.core.display.notebook import index
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.search.reading import headers
from trackdown.search.reading.edge_list import EdgeList, reordered


def read_matrix(given: Any, nodes: Iterable[Hashable] | None) -> EdgeList:
    """A square table of costs. As in SciPy, 0 is an edge only where a sparse or masked one holds it."""
    if hasattr(given, "columns"):
        nodes, given = _by_label(given, nodes)
    is_masked = np.ma.is_masked(given)
    if not sparse.issparse(given):
        given = checks.numbers(given.astype(float).filled(np.inf) if is_masked else given, "the matrix")
    if given.ndim != 2 or given.shape[0] != given.shape[1]:
        raise InputError(f"the matrix must be square, not {given.shape}")
    origins, targets, costs = _stored(given) if sparse.issparse(given) else _filled(given, has_free_edges=is_masked)
    return EdgeList(Labels("node", given.shape[0], nodes), origins, targets, costs, "matrix")


def _stored(matrix: Any) -> tuple[Ints, Ints, Floats]:
    """The edges of a sparse matrix."""
    entries = sparse.coo_array(checks.well_formed(matrix), dtype=np.float64, copy=True)
    entries.sum_duplicates()
    if matrix.dtype == np.bool_:
        entries.eliminate_zeros()
    if getattr(matrix, "blocksize", (1, 1)) != (1, 1) and ((entries.data == 0) & (entries.row != entries.col)).any():
        raise InputError(
            "the zeros in this matrix's blocks could be padding, or edges of cost 0; "
            "convert it with tocsr(), and then call eliminate_zeros() if they are padding"
        )
    return entries.row.astype(np.intp), entries.col.astype(np.intp), entries.data


def _filled(table: Floats, *, has_free_edges: bool) -> tuple[Ints, Ints, Floats]:
    """The edges of a dense matrix."""
    is_blank, is_zero = np.isnan(table) | (table == np.inf), table == 0
    if not has_free_edges:
        if all(np.count_nonzero(marks) > np.count_nonzero(marks.diagonal()) for marks in (is_blank, is_zero)):
            raise InputError(
                "this matrix has inf or NaN where there is no edge, so its zeros could be edges of cost 0; "
                "if they are, pass np.ma.masked_invalid(matrix) or a list of edges, and else mark "
                "all missing edges alike"
            )
        is_blank |= is_zero
    origins, targets = np.nonzero(~is_blank)
    return origins, targets, table[origins, targets]


def is_matrix(given: Any) -> bool:
    """A table with two or three columns lists edges, unless its labels or its diagonal rule that out."""
    if type(given) in (list, tuple):
        return _rows_are_matrix(given)
    shape: tuple[int, ...] = getattr(given, "shape", ())
    if sparse.issparse(given) or len(shape) != 2:
        return bool(sparse.issparse(given))
    if hasattr(given, "columns") and hasattr(given, "index"):
        if _is_pivot(given):
            return True
        if list(given.columns) != list(range(shape[1])):
            return _labels_are_nodes(given)
    return shape[0] == shape[1] and (shape[0] > 3 or _rows_are_matrix(np.asarray(given).tolist()))


def _is_pivot(frame: Any) -> bool:
    """A pivot table names both of its axes."""
    axis_names = [frame.index.name, frame.columns.names[-1]]
    if None in axis_names:
        return False
    lists_edges = headers.named_ends(list(frame.columns)) and set(frame.index).isdisjoint(frame.columns)
    return bool(headers.named_ends(axis_names)) or not lists_edges


def _labels_are_nodes(frame: Any) -> bool:
    rows, columns = ({_spelling(label) for label in axis} for axis in frame.axes)
    if rows == columns:
        return True
    is_numbered = inputs.names_on(frame) is None
    return not is_numbered and not rows.isdisjoint(columns) and not headers.named_ends(list(frame.columns))


def _rows_are_matrix(rows: Any) -> bool:
    size = len(rows)
    if not size or type(first := rows[0]) not in (list, tuple, np.ndarray) or len(first) != size:
        return False
    if type(first) is tuple and (isinstance(first[0], str) or _are_plain_edges(rows)):
        return False
    try:
        table = np.array(rows, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        return False
    if table.ndim != 2:
        return False
    is_edge = np.isfinite(table) & (table != 0)
    has_loops, in_tuples = bool(is_edge.diagonal().any()), type(first) is tuple
    if size == 2 and not isinstance(first[0], bool | np.bool_):
        if has_loops or in_tuples or table[0, 1] == table[1, 0] == 1:  # The last is one graph, read either way.
            return False
        raise InputError(f"{rows} could be two edges or a matrix; give edges as tuples, or use Graph.from_sparse")
    if size == 3 and in_tuples and type(rows) is list and (table[:, 0] != table[:, 1]).all():
        if table.diagonal().any():
            return bool(np.isnan(table).any() or np.isinf(table[:, :2]).any())
        if (table != table.T).any():
            raise InputError(
                f"{rows} could be three edges or a matrix; give edges as {{(node, node): cost}}, "
                "or use Graph.from_sparse"
            )
    if size == 3 and has_loops:
        makes_odd_edges = (table[:, 0] == table[:, 1]).any() or not table[:, 2].all()
        return bool(makes_odd_edges and (table == table.T).all())
    # Longer tuples are usually a multigraph's edges.
    return not (has_loops and in_tuples)


def _are_plain_edges(rows: Any) -> bool:
    """Three triples of different ends with positive costs: the usual case, which needs no array."""
    try:
        (a, b, first), (c, d, second), (e, f, third) = rows
        return bool(a != b and c != d and e != f and first and second and 0 < third < np.inf)
    except (TypeError, ValueError):
        return False


def _by_label(frame: Any, nodes: Iterable[Hashable] | None) -> tuple[Labels, Any]:
    """A pivot table has no row for a node that no edge leaves, so the nodes are those of both axes."""
    if frame.columns.nlevels == 2 and frame.columns.names[0] is None and len(frame.columns.unique(0)) == 1:
        frame = frame.droplevel(0, axis=1)  # The name of the pivot's values.
    axis_names = [frame.index.name, frame.columns.name]
    if headers.named_ends(axis_names) == tuple(axis_names[::-1]):
        frame = frame.T
    frame = frame.set_axis(_respelt(frame.columns, frame.index), axis=1)
    rows, columns = inputs.names_on(frame), inputs.names_on(frame, 1)
    found = rows or columns
    if columns and (rows or frame.index.name is not None):
        found = list(dict.fromkeys([*frame.index.tolist(), *columns]))
        found = reordered(found) or found
        frame = frame.set_axis(index(frame.index.tolist()))  # A range of rows is labels here too.
    agreed = inputs.agreed_names("node", nodes, found)
    names = None if agreed is None else list(agreed)
    labels = Labels("node", len(names or found or frame), names)
    blank = np.inf if frame.isna().to_numpy().any() else 0
    cells = frame.astype(object).where(frame.notna(), blank)
    return labels, inputs.arranged(cells, [labels, labels], "the matrix", fill=blank)


def _respelt(columns: Any, rows: Any) -> Any:
    """The columns' labels as the rows have them. A CSV file's header makes text of numbers."""
    same_row = {_spelling(row): row for row in rows.tolist()}
    if not any(isinstance(column, str) and _spelling(column) in same_row for column in columns):
        return columns
    if rows.dtype.kind in "iu" and all(_spelling(column).isdecimal() for column in columns):
        return index([int(_spelling(column)) for column in columns])
    return index([same_row.get(_spelling(column), column) for column in columns])


def _spelling(label: Hashable) -> str:
    return str(label).strip().removesuffix(".0")
