"""Check a model's arrays, and copy them into one row for each pair of a state and an action."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, cast

import numpy as np
from scipy import sparse

from trackdown.core.arrays import CSR, Array, Floats, Ints, Matrix, Sparse, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import larger
from trackdown.core.reading import checks
from trackdown.core.running.threads import parallel_map, spans, thread_count
from trackdown.mdp.model.backups import Rows
from trackdown.mdp.model.pairs import ROW_EXCESS, read_only

Describe = Callable[[int, int], str]

# Below this share of nonzeros, a dense table runs faster as a sparse one.
_SPARSE_SHARE = 0.15
# A row whose sum is so near 1 is divided by it without more checks.
_ROUNDING = 1e-13
_BLOCK = 2**18


def are_bounds(bounds: Array, count: int, size: int, *, least: int = 0) -> bool:
    """Whether `bounds` cut `range(size)` into `count` pieces of at least the length `least`."""
    if bounds.shape != (count + 1,) or not are_within(bounds, 0, size + 1):
        return False
    return bool(bounds[0] == 0 and bounds[-1] == size and (np.diff(bounds) >= least).all())


def are_within(indices: Array, low: int, end: int) -> bool:
    """Whether all `indices` lie from `low` to just below `end`."""
    return not indices.size or bool(indices.min() >= low and indices.max() < end)


def as_stack(given: Any, name: str) -> Floats | list[Sparse]:
    """One square matrix an action: a dense cube that may still be the user's, or sparse matrices."""
    if sparse.issparse(given):
        raise InputError(f"{name} must be a list with one states x states matrix for each action")
    stack: Any
    if isinstance(given, list | tuple) and any(map(sparse.issparse, given)):
        stack = [compressed(each, name) for each in given]
        shapes = {each.shape for each in stack}
    else:
        stack = checks.numbers(given, name, copy=None)
        shapes = {stack.shape[1:]} if stack.size else {stack.shape}
    (shape, *others) = shapes
    if others or len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        states_come_first = not others and shape[1:] == (len(stack),)
        remedy = "; if the axes are (state, action, next state), pass its `transpose(1, 0, 2)`" * states_come_first
        raise InputError(
            f"{name} must hold one states x states matrix for each action, not shapes {sorted(shapes)}{remedy}"
        )
    checked: Floats | list[Sparse] = stack
    return checked


def compressed(given: Any, name: str) -> Sparse:
    """A CSR matrix whose rows lie within its arrays. It may still be the user's, and its columns are not checked."""
    if isinstance(given, sparse.csr_array | sparse.csr_matrix) and given.ndim == 2 and given.dtype == np.float64:
        starts = given.indptr
        sized = len(starts) == given.shape[0] + 1 and starts[-1] <= len(given.indices) == len(given.data)
        if sized and starts[0] == 0 and given.indices.dtype == np.int32 and (starts[1:] >= starts[:-1]).all():
            return cast("Sparse", given)
    table = checks.well_formed(given) if sparse.issparse(given) else checks.numbers(given, name, copy=None)
    if table.ndim != 2:
        raise InputError(f"{name} has a table of shape {table.shape} where a matrix should be")
    return sparse.csr_array(table, dtype=np.float64)


def depth(given: Any) -> int:
    """How many axes a table has, in whatever containers it comes."""
    if hasattr(given, "ndim") and getattr(given, "dtype", None) != np.dtype(object):
        return int(given.ndim)
    if hasattr(given, "ndim"):
        return int(given.ndim) + max(map(depth, np.asarray(given).flat[:1]), default=0)
    if isinstance(given, Mapping):
        return 1 + max(map(depth, given.values()), default=0)
    return 1 + max(map(depth, given[:1]), default=0) if isinstance(given, list | tuple | range) else 0


def pair_rows(stack: Floats | list[Sparse], states: Ints, actions: Ints, describe: Describe) -> Matrix:
    """A checked copy of each pair's row, from one matrix an action. The action -1 gets an empty row."""
    if isinstance(stack, np.ndarray):
        n = stack.shape[1]
        return picked_rows(stack.reshape(-1, n), actions * n + states, states, actions, describe)
    n = stack[0].shape[0]
    lengths = np.array([*(each.indptr[1:] - each.indptr[:-1] for each in stack), np.zeros(n, np.int32)])
    sources = [(_viewed(matrix), (actions == action).nonzero()[0]) for action, matrix in enumerate(stack)]
    return _sparse_rows(sources, states, lengths[actions, states], states, actions, describe)


def picked_rows(table: Matrix, picks: Ints, states: Ints, actions: Ints, describe: Describe) -> Matrix:
    """A checked copy of each pair's row, which `picks` finds in one table. The action -1 has a negative pick."""
    if isinstance(table, np.ndarray):
        if is_mostly_filled(table):
            return _dense_rows(table, picks, states, actions, describe)
        table = sparse.csr_array(table)
    acting = (actions >= 0).nonzero()[0]
    lengths = np.zeros(len(picks), np.intp)
    lengths[acting] = (table.indptr[1:] - table.indptr[:-1])[picks[acting]]
    given = _viewed(table)
    sources = [(given, acting[span]) for span in _blocks(len(acting), table.nnz)]
    return _sparse_rows(sources, picks, lengths, states, actions, describe)


def excess(rows: Rows) -> float:
    """How far from 1 any row sums; or infinity if one holds what is no probability, or leads outside the model."""
    table, n = rows.transitions, len(rows.firsts) - 1
    blocks = _blocks(len(rows.rewards), len(table.data))
    if rows.dense:
        return max(parallel_map(lambda span: _dense_excess(table.data.reshape(-1, n)[span]), blocks))
    return max(parallel_map(lambda span: _sparse_excess(table, span.start, span.stop, n), blocks))


def is_mostly_filled(table: Floats) -> bool:
    """Whether a dense table is quicker to use as it is than in sparse form."""
    sample = table[:: max(1, len(table) // 50)]
    return bool(np.count_nonzero(sample) > _SPARSE_SHARE * sample.size)


def _blocks(n_rows: int, n_entries: int) -> Iterator[slice]:
    """Rows in a few spans, each of which repays a thread."""
    return spans(n_rows, max(1, n_rows * _BLOCK // max(n_entries, 1), -(-n_rows // (2 * thread_count()))))


def _viewed(matrix: Sparse) -> CSR:
    indices = read_only(matrix.indices, np.int32).view(np.uint32)
    return CSR(read_only(matrix.indptr, np.uint64), indices, read_only(matrix.data))


def _dense_rows(source: Floats, picks: Ints, states: Ints, actions: Ints, describe: Describe) -> Floats:
    table = np.empty((len(picks), source.shape[1]))

    def copy(span: slice) -> bool:
        return _copy_rows(source, picks[span], table[span])

    if not all(list(parallel_map(copy, _blocks(len(table), table.size)))):
        normalise(table, states, actions, describe)
    return table


def _sparse_rows(
    sources: list[tuple[CSR, Ints]], picks: Ints, lengths: Ints, states: Ints, actions: Ints, describe: Describe
) -> Sparse:
    """Each of the `sources` is a matrix, and the pairs whose `picks` are its rows."""
    if (size := int(lengths.sum())) >= 2**31:
        raise InputError("a model can have at most 2**31 transitions")
    placed = CSR(np.zeros(len(states) + 1, np.uint64), np.empty(size, np.uint32), np.empty(size))
    np.cumsum(lengths, out=placed.indptr[1:].view(np.int64))
    n = int(states[-1]) + 1

    def place(source: tuple[CSR, Ints]) -> bool:
        return _place_rows(*source, kernel_array(picks, np.intp), n, placed)

    clean = all(list((parallel_map if size > 100_000 else map)(place, sources)))
    parts = placed.data, placed.indices.view(np.int32), placed.indptr.astype(np.int32)
    rows = sparse.csr_array(parts, (len(states), n))
    if not clean:
        checks.well_formed(rows)
        normalise(rows, states, actions, describe)
        rows.eliminate_zeros()
    return rows


def normalise(rows: Matrix, states: Ints, actions: Ints, describe: Describe) -> None:
    """Check each pair's row in place, and name the pair whose row is no distribution."""
    checks.normalise_rows(rows, lambda row: f"the row of {describe(states[row], actions[row])}", empty=actions < 0)
    rescale(rows)


def rescale(rows: Matrix) -> None:
    """Remove what is left of the rows' excess, which a discount near 1 would multiply. Empty rows stay empty."""
    sums = rows @ np.ones(rows.shape[1])
    if not (off := (sums > 0) & (np.abs(sums - 1) > ROW_EXCESS)).any():
        return
    divisors = np.where(off, sums, 1)
    if isinstance(rows, np.ndarray):
        rows /= divisors[:, None]
    else:
        rows.data /= np.repeat(divisors, np.diff(rows.indptr))


def entry_rewards(given: Any, matrix: Sparse, states: Ints, actions: Ints) -> Floats:
    """The reward of each stored transition, from one matrix of rewards an action."""
    stack = as_stack(given, "rewards")
    n = matrix.shape[1]
    entries = matrix.tocoo()
    if not entries.nnz:
        return np.zeros(0)
    table: Any
    if isinstance(stack, np.ndarray):
        table = stack.reshape(-1, n)
    else:
        table = sparse.vstack([sparse.csr_array(checks.matrix(each, "rewards")) for each in stack], format="csr")
    return np.asarray(table[(actions * n + states)[entries.row], entries.col], dtype=np.float64)


@kernel(fixed_types=True)
def _place_rows(given: CSR, pairs: Ints, picks: Ints, n_states: int, placed: CSR) -> bool:
    """Copy the rows of some `pairs`. Returns whether all are distributions, which saves two passes."""
    faults = 0
    for pair in pairs:
        source = given.indptr[picks[pair]]
        entry, end = placed.indptr[pair], placed.indptr[pair + 1]
        total = 0.0
        while entry < end:
            successor, probability = given.indices[source], given.data[source]
            placed.indices[entry] = successor
            placed.data[entry] = probability
            total += probability
            faults += (probability <= 0) | (successor >= n_states)
            source += np.uint64(1)
            entry += np.uint64(1)
        if not abs(total - 1) < _ROUNDING:
            faults += 1
        elif abs(total - 1) > ROW_EXCESS:
            for slot in range(placed.indptr[pair], end):
                placed.data[slot] /= total
    return faults == 0


@kernel(work=lambda source, picks, table: table.size)
def _copy_rows(source: Floats, picks: Ints, table: Floats) -> bool:
    """Copy and check in one pass, since memory is what takes the time. Returns whether all are distributions.

    A negative pick gives a row of zeros.
    """
    faults = 0
    for row in range(len(picks)):
        pick = picks[row]
        total = 0.0
        for column in range(table.shape[1]):
            probability = source[np.uint64(pick), column] if pick >= 0 else 0.0
            table[row, column] = probability
            total += probability
            faults += probability < 0
        if not abs(total - 1) < _ROUNDING:
            faults += pick >= 0
        elif abs(total - 1) > ROW_EXCESS:
            for column in range(table.shape[1]):
                table[row, column] /= total
    return faults == 0


@kernel(fixed_types=True)
def _dense_excess(table: Floats) -> float:
    worst = 0.0
    faults = 0
    for row in range(len(table)):
        total = 0.0
        for column in range(table.shape[1]):
            total += table[row, column]
            faults += table[row, column] < 0
        faults += not total < np.inf
        worst = larger(abs(total - 1), worst)
    return np.inf if faults else worst


@kernel(fixed_types=True)
def _sparse_excess(rows: CSR, first: int, end: int, n_states: int) -> float:
    """Of the rows from `first` to `end`. A stored zero would pass for a link, so it is a fault."""
    worst = 0.0
    faults = 0
    for entry in range(rows.indptr[first], rows.indptr[end]):
        faults += (not rows.data[entry] > 0) | (rows.indices[entry] >= n_states)
    for row in range(first, end):
        worst = larger(abs(_total(rows, row) - 1), worst)
    return np.inf if faults else worst


@part(in_order=True)
def _total(rows: CSR, row: int) -> float:
    total = 0.0
    for entry in range(rows.indptr[np.uint64(row)], rows.indptr[np.uint64(row + 1)]):
        total += rows.data[entry]
    return total
