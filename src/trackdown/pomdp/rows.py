"""The rows of sparse tables: their entries, where they lead, and which are multiples of each other."""

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Bools, Floats, Ints, Matrix, Sparse

# Rounding alone moves a row's fingerprints by less than this.
SAME_PRINT = 1e-10


def row_entries(indptr: Array, rows: Array) -> tuple[Array, Array]:
    """For some rows of a CSR matrix: each entry's place in `rows`, and in the matrix."""
    firsts = indptr[rows]
    sizes = indptr[rows + 1] - firsts
    owners = np.repeat(np.arange(len(rows)), sizes)
    listed_before = np.cumsum(sizes) - sizes
    return owners, np.arange(len(owners)) + (firsts - listed_before)[owners]


def steps_from(links: Sparse, sources: Bools) -> Floats:
    """The fewest links from any of the `sources`; infinite where none leads."""
    from scipy.sparse.csgraph import dijkstra

    if not sources.any():
        return np.full(len(sources), np.inf)
    return np.asarray(dijkstra(links, indices=np.flatnonzero(sources), unweighted=True, min_only=True))


def dense_rows(table: Matrix, rows: Ints) -> Floats:
    """Some rows of a matrix, as a new array."""
    if isinstance(table, np.ndarray):
        return table[rows]
    if len(rows) > 1:
        return table[rows].toarray()
    # SciPy's indexing would take longer than the whole update of one belief.
    entries = slice(table.indptr[rows[0]], table.indptr[rows[0] + 1])
    row = np.zeros(table.shape[1])
    row[table.indices[entries]] = table.data[entries]
    return row[None]


def fingerprints(rows: Matrix) -> Floats:
    """Two random projections of each row, which stand in for comparing all its entries. No row may be empty.

    They are of the logarithms of the entries over the row's largest. So a factor plays no part, and a tiny
    probability counts as much as any other: the reward that it carries may be huge.
    """
    probes = np.random.default_rng(0).random((rows.shape[1], 2))
    if isinstance(rows, np.ndarray):
        shares = np.divide(rows, rows.max(axis=1, keepdims=True), dtype=np.float64)
        return np.asarray((np.log(shares, out=np.ones_like(shares), where=rows > 0) - 1) @ probes)
    logs = sparse.csr_array(rows).astype(np.float64)
    logs.eliminate_zeros()
    peaks = np.maximum.reduceat(logs.data, logs.indptr[:-1])
    logs.data = np.log(logs.data / np.repeat(peaks, np.diff(logs.indptr))) - 1
    return np.asarray(logs @ probes)


def proportional_groups(rows: Matrix) -> Ints:
    """Number the rows so that those which differ only by a factor share a number. No row may be empty."""
    prints = np.round(fingerprints(rows) / SAME_PRINT)
    groups: Ints = np.unique(prints[:, 0] + 1j * prints[:, 1], return_inverse=True)[1]
    return groups


def by_group(items: Ints, groups: Ints) -> list[Ints]:
    """The items of group 0, 1, 2 and so on, each in their order."""
    return np.split(items[np.argsort(groups, kind="stable")], np.bincount(groups).cumsum()[:-1])


def add_up(rows: Sparse, groups: Ints) -> Sparse:
    """The sum of the rows of each group."""
    sums: Sparse = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups))))) @ rows
    sums.sort_indices()
    return sums


def merge_proportional(rows: Sparse) -> Sparse:
    """Drop empty rows and add up proportional ones: observations with such likelihoods say the same."""
    rows = rows[np.flatnonzero(rows.sum(axis=1) > 0)]
    return add_up(rows, proportional_groups(rows))
