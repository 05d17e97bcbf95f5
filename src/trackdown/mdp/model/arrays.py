"""Check a model's arrays, and lay them out as pairs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Bools, Floats, Ints, Matrix, Sparse, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel
from trackdown.core.numerics.sampling import RowSampler, over_entries
from trackdown.core.reading import checks
from trackdown.core.running.threads import parallel_map, spans
from trackdown.mdp.model.pairs import ROW_EXCESS, Pairs, mean_rewards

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

    @cached_property
    def sampler(self) -> RowSampler:
        """Draws an outcome for each pair."""
        return over_entries(self.chances, self.starts)

    def mean_rewards(self) -> tuple[Floats, Floats]:
        """The expected reward of each pair, and how far rounding can have moved it."""
        size = len(self.chances)
        mixer = sparse.csr_array((self.chances, np.arange(size), self.starts), (len(self.starts) - 1, size))
        return mean_rewards(mixer, self.rewards)


def check_layout(
    n_states: int, n_actions: int, firsts: Ints, chosen: Ints, outcomes: Outcomes, terminal_values: Floats
) -> None:
    """Refuse pairs and outcomes that do not fit together, as a file or an environment may hold them."""
    size = len(outcomes.chances)
    parts = outcomes.chances, outcomes.successors, outcomes.rewards, outcomes.ends
    fits = (
        n_states > 0
        and terminal_values.shape == (n_states,)
        and all(part.dtype.kind == "i" for part in (firsts, chosen, outcomes.starts, outcomes.successors))
        and all(part.shape == (size,) for part in parts)
        and chosen.ndim == 1
        and outcomes.ends.dtype == np.bool_
        and are_bounds(firsts, n_states, len(chosen), least=1)
        and are_bounds(outcomes.starts, len(chosen), size)
        and are_within(chosen, -1, n_actions)
        and (np.repeat(np.diff(firsts), np.diff(firsts))[chosen < 0] == 1).all()
        and not np.diff(outcomes.starts)[chosen < 0].any()
    )
    if not fits:
        raise InputError("the model's states, actions and outcomes do not fit together")
    if not are_within(outcomes.successors, 0, n_states):
        raise InputError(f"an outcome leads to a state that is not among 0 to {n_states - 1}")


def are_bounds(bounds: Array, count: int, size: int, *, least: int = 0) -> bool:
    """Whether `bounds` cut ``range(size)`` into `count` pieces of at least the length `least`."""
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
        stack = [_compressed(each, name) for each in given]
        shapes = {each.shape for each in stack}
    else:
        stack = checks.numbers(given, name, copy=None)
        shapes = {stack.shape[1:]} if stack.size else {stack.shape}
    (shape, *others) = shapes
    if others or len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise InputError(f"{name} must hold one states x states matrix for each action, not shapes {sorted(shapes)}")
    checked: Floats | list[Sparse] = stack
    return checked


def _compressed(given: Any, name: str) -> Sparse:
    """A CSR matrix whose rows lie within its arrays. It may still be the user's, and its columns are not checked."""
    if sparse.issparse(given) and given.format == "csr" and given.ndim == 2 and given.dtype == np.float64:
        starts = given.indptr
        sized = len(starts) == given.shape[0] + 1 and starts[-1] <= len(given.indices) == len(given.data)
        if sized and starts[0] == 0 and given.indices.dtype == np.int32 and (starts[1:] >= starts[:-1]).all():
            return given
    table = checks.well_formed(given) if sparse.issparse(given) else checks.numbers(given, name, copy=None)
    if table.ndim != 2:
        raise InputError(f"{name} must hold one states x states matrix for each action, not shape {table.shape}")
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
    """A checked copy of each pair's row. The action -1 gets an empty row."""
    n, acting = stack[0].shape[0], actions >= 0
    if isinstance(stack, np.ndarray):
        source = stack.reshape(-1, n)
        if np.count_nonzero(source[:: max(1, len(source) // 50)]) > _SPARSE_SHARE * n * min(len(source), 50):
            table = np.empty((len(states), n))
            sums = np.empty(len(states))
            picks = np.where(acting, actions * n + states, -1)

            def copy(span: slice) -> None:
                _copy_rows(source, picks[span], table[span], sums[span])

            list(parallel_map(copy, spans(len(table), max(1, 2**18 // n))))
            if not np.abs(sums - acting).max() < 1e-13:
                normalise(table, states, actions, describe)
            return table
        stack = [sparse.csr_array(each) for each in stack]
    lengths = np.stack([*(np.diff(each.indptr) for each in stack), np.zeros(n, np.int32)])[actions, states]
    if (size := int(lengths.sum())) >= 2**31:
        raise InputError("a model can have at most 2**31 transitions")
    starts = np.zeros(len(states) + 1, np.int32)
    columns = np.empty(size, np.int32)
    chances = np.empty(size)
    np.cumsum(lengths, out=starts[1:])

    def place(action: int) -> bool:
        given = stack[action]
        parts = kernel_array(given.indptr, np.int32), kernel_array(given.indices, np.int32), kernel_array(given.data)
        return _place_rows(*parts, np.flatnonzero(actions == action), states, starts, columns, chances)

    clean = all(list((parallel_map if size > 100_000 else map)(place, range(len(stack)))))
    rows = sparse.csr_array((chances, columns, starts), (len(states), n))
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


def as_pairs(firsts: Ints, rewards: Floats, rows: Matrix, endings: Floats | None) -> Pairs:
    """`Pairs` from the result of `pair_rows`."""
    if not isinstance(rows, np.ndarray):
        return Pairs.of(firsts, rewards, rows, endings)
    starts = np.arange(len(rows), dtype=np.uint64) * np.uint64(rows.shape[1])
    return Pairs((firsts, rewards, starts, np.empty(0, np.uint32), rows.reshape(-1), True), endings)


def outcomes_of(matrix: Sparse, rewards: Floats) -> Outcomes:
    """The outcomes of rows that sum to 1, with a reward for each stored entry."""
    starts, successors = matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp)
    return Outcomes(starts, matrix.data, successors, rewards, np.zeros(matrix.nnz, np.bool_))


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
        table = sparse.vstack([checks.matrix(each, "rewards") for each in stack], format="csr")
    return np.asarray(table[(actions * n + states)[entries.row], entries.col], dtype=np.float64)


@kernel
def _place_rows(
    old_starts: Array,
    old_columns: Array,
    old_chances: Floats,
    pairs: Ints,
    states: Ints,
    starts: Array,
    columns: Array,
    chances: Floats,
) -> bool:
    """Copy one action's rows to their pairs. Returns whether all are in order already, which saves two passes."""
    faults = 0
    for pair in pairs:
        source = np.uint64(old_starts[states[pair]])
        entry = np.uint64(starts[pair])
        end = np.uint64(starts[pair + 1])
        total = 0.0
        while entry < end:
            columns[entry], chances[entry] = old_columns[source], old_chances[source]
            total += old_chances[source]
            faults += (old_chances[source] <= 0) | (np.uint32(old_columns[source]) >= len(old_starts) - 1)
            source, entry = source + np.uint64(1), entry + np.uint64(1)
        if not abs(total - 1) <= ROW_EXCESS:
            if abs(total - 1) < 1e-13:
                for slot in range(starts[pair], starts[pair + 1]):
                    chances[slot] /= total
            else:
                faults += 1
    return faults == 0


@kernel
def _copy_rows(source: Array, picks: Ints, table: Floats, sums: Floats) -> None:
    """Copy and add up in one pass, since memory is what takes the time. A negative entry spoils the sum."""
    for row in range(len(picks)):
        total, negative, pick = 0.0, 0, picks[row]
        for column in range(table.shape[1]):
            table[row, column] = chance = source[np.uint64(pick), column] if pick >= 0 else 0.0
            total += chance
            negative += chance < 0
        sums[row] = np.nan if negative else total
        if ROW_EXCESS < abs(total - 1) < 1e-13:
            for column in range(table.shape[1]):
                table[row, column] /= total
