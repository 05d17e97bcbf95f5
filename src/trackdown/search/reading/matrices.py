"""Adjacency matrices: the cost from each row's node to each column's."""

from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core.display.notebook import index
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.search.reading import headers
from trackdown.search.reading.edge_list import EdgeList, increasing_order


def read_matrix(given: Any, nodes: Iterable[Hashable] | None) -> EdgeList:
    """A square table of costs. As in SciPy, a dense one has 0, inf or NaN where there is no edge."""
    if hasattr(given, "columns"):
        nodes, given = _by_label(given, nodes)
    if not sparse.issparse(given):
        given = checks.numbers(given.filled(0) if np.ma.isMaskedArray(given) else given, "the matrix")
        given[np.isnan(given) | (given == np.inf)] = 0
    if given.ndim != 2 or given.shape[0] != given.shape[1]:
        raise InputError(f"the matrix must be square, not {given.shape}")
    entries = sparse.coo_array(checks.well_formed(given), dtype=np.float64, copy=True)
    entries.sum_duplicates()
    labels = Labels("node", entries.shape[0], nodes)
    return EdgeList(labels, entries.row.astype(np.intp), entries.col.astype(np.intp), entries.data, "matrix")


def is_matrix(given: Any) -> bool:
    """A table with two or three columns lists edges, unless its labels or its diagonal rule that out."""
    if type(given) in (list, tuple):
        return _rows_are_matrix(given)
    shape: tuple[int, ...] = getattr(given, "shape", ())
    if sparse.issparse(given) or len(shape) != 2:
        return bool(sparse.issparse(given))
    if hasattr(given, "columns") and hasattr(given, "index"):
        if given.columns.names[-1] is not None and given.index.name is not None:  # A pivot table names both axes.
            return True
        if list(given.columns) != list(range(shape[1])):
            return _labels_are_nodes(given)
    return shape[0] == shape[1] and (shape[0] > 3 or _rows_are_matrix(np.asarray(given).tolist()))


def _labels_are_nodes(frame: Any) -> bool:
    rows, columns = ({_spelling(label) for label in axis} for axis in frame.axes)
    if rows == columns:
        return True
    is_numbered = inputs.names_on(frame) is None
    return not is_numbered and not rows.isdisjoint(columns) and not headers.named_ends(list(frame.columns))


def _rows_are_matrix(rows: Any) -> bool:
    size = len(rows)
    if not size or not all(type(row) in (list, tuple, np.ndarray) and len(row) == size for row in rows):
        return False
    if not all(cell is None or isinstance(cell, Real | np.bool_) for cell in rows[0]):
        return False
    if size not in (2, 3):
        return True
    # As a list of edges, three such rows would end with one that has no cost.
    if not all(_is_no_edge(rows[k][k]) for k in range(size)):
        return False
    if size == 3:
        return True
    if type(rows[0]) is tuple or rows[0][1] == rows[1][0] == 1:  # Read either way, the latter is the same graph.
        return False
    raise InputError(f"{rows} could be two edges or a matrix; give edges as tuples, or use Graph.from_sparse")


def _is_no_edge(cell: Any) -> bool:
    return cell is None or (isinstance(cell, Real | np.bool_) and not 0 < abs(float(cell)) < np.inf)


def _by_label(frame: Any, nodes: Iterable[Hashable] | None) -> tuple[Labels, Any]:
    """A pivot table has no row for a node that no edge leaves, so the nodes are those of both axes."""
    if frame.columns.nlevels == 2 and frame.columns.names[0] is None and len(frame.columns.unique(0)) == 1:
        frame = frame.droplevel(0, axis=1)  # The name of the pivot's values.
    axis_names = [frame.index.name, frame.columns.name]
    if headers.named_ends(axis_names) == tuple(axis_names[::-1]):
        frame = frame.T
    rows, columns = inputs.names_on(frame), inputs.names_on(frame, 1)
    if rows and columns:
        # A CSV file's header makes text of numbers.
        same_row = {_spelling(row): row for row in rows}
        columns = [same_row.get(_spelling(column), column) for column in columns]
        frame = frame.set_axis(index(columns), axis=1)
        rows = list(dict.fromkeys(rows + columns))
    found = rows or columns
    if rows and columns and (order := increasing_order(rows)) is not None:
        found = [rows[k] for k in order]
    agreed = inputs.agreed_names("node", nodes, found)
    names = None if agreed is None else list(agreed)
    labels = Labels("node", len(names or found or frame), names)
    return labels, inputs.arranged(frame.astype(object).where(frame.notna(), 0), [labels, labels], "the matrix", fill=0)


def _spelling(label: Hashable) -> str:
    return str(label).strip().removesuffix(".0")
