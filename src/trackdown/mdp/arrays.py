"""Check a model's arrays, and lay them out as pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core import checks
from trackdown.core.arrays import Array, Bools, Floats, Ints, Matrix, Sparse
from trackdown.core.errors import InputError
from trackdown.core.jit import lean
from trackdown.core.threads import parallel_map, spans
from trackdown.mdp.pairs import Pairs

Describe = Callable[[int, int], str]

# Below this share of nonzeros, a dense table runs faster as a sparse one.
_SPARSE_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class Outcomes:
    """p(s', r | s, a): pair k has the outcomes ``starts[k]:starts[k + 1]``. Some of them end the process."""

    starts: Ints
    chances: Floats
    successors: Ints
    rewards: Floats
    ends: Bools


def as_stack(given: Any, name: str) -> Floats | list[Sparse]:
    """One square matrix an action: a dense cube that may still be the user's, or sparse matrices."""
    if sparse.issparse(given):
        raise InputError(f"{name} must be a list with one states x states matrix for each action")
    stack: Any
    if isinstance(given, list | tuple) and any(map(sparse.issparse, given)):
        stack = [sparse.csr_array(each, dtype=np.float64) for each in given]
        shapes = {each.shape for each in stack}
    else:
        stack = checks.numbers(given, name, copy=None)
        shapes = {stack.shape[1:]} if stack.size else {stack.shape}
    (shape, *others) = shapes
    if others or len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise InputError(f"{name} must hold one states x states matrix for each action, not shapes {sorted(shapes)}")
    checked: Floats | list[Sparse] = stack
    return checked


def pair_rows(stack: Floats | list[Sparse], states: Ints, actions: Ints, describe: Describe) -> Matrix:
    """A checked copy of each pair's row. The action -1 gets an empty row."""
    n, acting = stack[0].shape[0], actions >= 0
    if isinstance(stack, np.ndarray):
        source = stack.reshape(-1, n)
        if np.count_nonzero(source[:: max(1, len(source) // 50)]) > _SPARSE_SHARE * n * min(len(source), 50):
            table, sums = np.empty((len(states), n)), np.empty(len(states))
            picks = np.where(acting, actions * n + states, -1)

            def copy(span: slice) -> None:
                _copy_rows(source, picks[span], table[span], sums[span])

            list(parallel_map(copy, spans(len(table), max(1, 2**18 // n))))
            if not np.abs(sums - acting).max() < 1e-13:
                normalise(table, states, actions, describe)
            return table
        stack = [sparse.csr_array(source)]
    rows = sparse.vstack([*stack, sparse.csr_array((1, n))], format="csr")[np.where(acting, actions * n + states, -1)]
    normalise(rows, states, actions, describe)
    rows.eliminate_zeros()
    return rows


def normalise(rows: Matrix, states: Ints, actions: Ints, describe: Describe) -> None:
    """Check each pair's row in place, and name the pair whose row is no distribution."""
    checks.normalise_rows(rows, lambda row: f"the row of {describe(states[row], actions[row])}", empty=actions < 0)


def as_pairs(firsts: Ints, rewards: Floats, rows: Matrix, *, leaky: bool) -> Pairs:
    """`Pairs` from the result of `pair_rows`."""
    if not isinstance(rows, np.ndarray):
        return Pairs.of(firsts, rewards, rows, leaky=leaky)
    starts = np.arange(len(rows), dtype=np.uint64) * np.uint64(rows.shape[1])
    return Pairs((firsts, rewards, starts, np.empty(0, np.uint32), rows.reshape(-1), True), leaky)


def outcomes_of(matrix: Sparse, rewards: Floats) -> Outcomes:
    """The outcomes of rows that sum to 1, with a reward for each stored entry."""
    starts, successors = matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp)
    return Outcomes(starts, matrix.data, successors, rewards, np.zeros(matrix.nnz, np.bool_))


def entry_rewards(given: Any, matrix: Sparse, states: Ints, actions: Ints) -> Floats:
    """The reward of each stored transition, from one matrix of rewards an action."""
    stack, n, entries = as_stack(given, "rewards"), matrix.shape[1], matrix.tocoo()
    table: Any = stack.reshape(-1, n) if isinstance(stack, np.ndarray) else sparse.vstack(stack, format="csr")
    return np.asarray(table[(actions * n + states)[entries.row], entries.col], dtype=np.float64)


@lean
def _copy_rows(source: Array, picks: Ints, table: Floats, sums: Floats) -> None:
    """Copy and add up in one pass, since memory is what takes the time. A negative entry spoils the sum."""
    for row in range(len(picks)):
        total, negative, pick = 0.0, 0, picks[row]
        for column in range(table.shape[1]):
            table[row, column] = chance = source[np.uint64(pick), column] if pick >= 0 else 0.0
            total += chance
            negative += chance < 0
        sums[row] = np.nan if negative else total
