"""Draw from the rows of a stochastic matrix: in constant time by the alias method, or once by a scan.

A row of n entries gets n slots of equal mass. Each slot holds its own column up to a threshold, and one other column,
its alias, above it. One uniform number then picks a slot with its whole part, and a column with its fraction.
The method is Walker's (1977), and the tables are built in linear time as by Vose (1991).
"""

import numpy as np
from scipy.sparse import csr_array

from trackdown.core.arrays import CSR, Array, Floats, Ints, Matrix, kernel_array
from trackdown.core.jit import kernel, part

# Unsigned arithmetic is slow in plain Python, so that one draw costs about this many steps.
_STEPS_A_DRAW = 8


class RowSampler:
    """Alias tables for every row of a dense or sparse matrix, in memory that follows its nonzeros.

    Attributes
    ----------
    tables
        The first three arguments of `pick`: each row's first slot, each slot's threshold, and each slot's two columns.
    """

    def __init__(self, matrix: Matrix) -> None:
        rows = CSR.of(matrix)
        outcomes = np.stack([rows.indices, rows.indices], axis=1)
        _pair_up(rows.indptr.astype(np.intp), rows.data, outcomes)
        self.tables = rows.indptr, rows.data, outcomes.reshape(-1)

    def draw(self, rows: Array, rng: np.random.Generator) -> Ints:
        """One column for each of `rows`, in the same shape."""
        drawn = np.empty(rows.shape, dtype=np.intp)
        _draw_each(*self.tables, kernel_array(rows, np.intp).reshape(-1), _key(rng), drawn.reshape(-1))
        return drawn

    def draw_one(self, row: int, rng: np.random.Generator) -> int:
        """One column of one row."""
        return _draw_one(*self.tables, int(row), rng.random())

    def walk(self, firsts: Ints, bounds: Ints, rng: np.random.Generator, *, stride: int = 0) -> Ints:
        """Follow a chain from each of `firsts`; walk k fills ``bounds[k]:bounds[k + 1]`` of the result.

        With a `stride`, step t draws from row ``t * stride + state``: one matrix a step, stacked.
        """
        path = np.empty(bounds[-1], dtype=np.intp)
        _walk(*self.tables, firsts, bounds, stride, _key(rng), path)
        return path


def over_entries(probabilities: Floats, starts: Ints) -> RowSampler:
    """A sampler whose row k is ``probabilities[starts[k]:starts[k + 1]]``, and that draws places in `probabilities`."""
    rows = csr_array(
        (probabilities, np.arange(len(probabilities)), starts), (len(starts) - 1, len(probabilities)), copy=True
    )
    rows.eliminate_zeros()
    return RowSampler(rows)


def _key(rng: np.random.Generator) -> np.uint64:
    return rng.integers(2**64, dtype=np.uint64)


@kernel(allocates=True)
def _pair_up(starts: Ints, probabilities: Floats, outcomes: Array) -> None:
    """Top up each light slot from a heavy one, until every slot of a row holds the same mass.

    The probabilities become the slots' thresholds, and the second column of `outcomes` their aliases.
    """
    light = np.empty(len(probabilities), np.intp)
    heavy = np.empty(len(probabilities), np.intp)
    for row in range(len(starts) - 1):
        lights = heavies = 0
        for slot in range(starts[row], starts[row + 1]):
            probabilities[slot] *= starts[row + 1] - starts[row]
            if probabilities[slot] < 1:
                light[lights] = slot
                lights += 1
            else:
                heavy[heavies] = slot
                heavies += 1
        while lights and heavies:
            taker, giver = light[lights - 1], heavy[heavies - 1]
            outcomes[taker, 1] = outcomes[giver, 0]
            probabilities[giver] -= 1 - probabilities[taker]
            if probabilities[giver] < 1:
                light[lights - 1] = giver
                heavies -= 1
            else:
                lights -= 1


@part
def random_bits(key: np.uint64, counter: int) -> int:
    """For other kernels too: 53 bits of SplitMix64. As a function of a counter it vectorises, unlike a stream."""
    bits = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)))


@part
def pick(starts: Array, thresholds: Floats, outcomes: Array, row: int, uniform: float) -> int:
    """For other kernels: the column that a uniform number picks in a row of a sampler's `tables`."""
    first = starts[np.uint64(row)]
    point = uniform * np.int64(starts[np.uint64(row + 1)] - first)
    whole = np.int64(point)
    slot = first + np.uint64(whole)
    is_alias = point - whole >= thresholds[slot]
    return int(outcomes[np.uint64(2) * slot + np.uint64(is_alias)])


@part
def scan(probabilities: Floats, uniform: float) -> int:
    """For other kernels: the entry that a uniform number picks, where a row is used too seldom to repay tables."""
    # The last possible entry that the number reaches, so that rounding cannot pick an impossible one. No branches.
    chosen = 0
    for entry in range(len(probabilities)):
        chosen = max(chosen, entry * ((uniform >= 0) & (probabilities[entry] > 0)))
        uniform -= probabilities[entry]
    return chosen


@kernel(work=lambda *_: _STEPS_A_DRAW)
def _draw_one(starts: Array, thresholds: Floats, outcomes: Array, row: int, uniform: float) -> int:
    return pick(starts, thresholds, outcomes, row, uniform)


@kernel(work=lambda *arguments: _STEPS_A_DRAW * len(arguments[-1]))
def _draw_each(starts: Array, thresholds: Floats, outcomes: Array, rows: Ints, key: np.uint64, drawn: Ints) -> None:
    for i in range(len(rows)):
        drawn[i] = random_bits(key, i)
    for i in range(len(rows)):
        drawn[i] = pick(starts, thresholds, outcomes, rows[i], drawn[i] * 2.0**-53)


@kernel(work=lambda *arguments: _STEPS_A_DRAW * len(arguments[-1]))
def _walk(
    starts: Array,
    thresholds: Floats,
    outcomes: Array,
    firsts: Ints,
    bounds: Ints,
    stride: int,
    key: np.uint64,
    path: Ints,
) -> None:
    for k in range(len(firsts)):
        path[bounds[k]] = firsts[k]
        for t in range(bounds[k], bounds[k + 1] - 1):
            row = (t - bounds[k]) * stride + path[t]
            path[t + 1] = pick(starts, thresholds, outcomes, row, random_bits(key, t) * 2.0**-53)
