"""Draw from the rows of a stochastic matrix in constant time, by Walker's alias method."""

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints, Matrix, kernel_rows
from trackdown.core.jit import inlined, kernel, lean


class RowSampler:
    """Alias tables for every row of a dense or sparse matrix, in memory that follows its nonzeros."""

    def __init__(self, matrix: Matrix) -> None:
        starts, columns, chances = kernel_rows(matrix)
        outcomes = np.stack([columns, columns], axis=1)
        _pair_up(starts.astype(np.intp), chances, outcomes)
        self._tables = starts, chances, outcomes

    def draw(self, rows: Array, rng: np.random.Generator) -> Ints:
        """One column for each of `rows`, in the same shape."""
        drawn = np.array(rows, dtype=np.intp, order="C")
        _draw_each(*self._tables, drawn.reshape(-1), rng.random(drawn.size))
        return drawn

    def walk(self, firsts: Ints, bounds: Ints, rng: np.random.Generator, *, stride: int = 0) -> Ints:
        """Follow a chain from each of `firsts`; walk k fills ``bounds[k]:bounds[k + 1]`` of the result.

        With a `stride`, step t draws from row ``t * stride + state``: one matrix a step, stacked.
        """
        path = np.empty(bounds[-1], dtype=np.intp)
        _walk(*self._tables, firsts, bounds, stride, rng.random(path.size), path)
        return path


@kernel
def _pair_up(starts: Ints, chances: Floats, outcomes: Array) -> None:
    """Top up each light slot from a heavy one, until every slot of a row holds the same mass."""
    light = np.empty(len(chances), np.intp)
    heavy = np.empty(len(chances), np.intp)
    for row in range(len(starts) - 1):
        lights = heavies = 0
        for slot in range(starts[row], starts[row + 1]):
            chances[slot] *= starts[row + 1] - starts[row]
            if chances[slot] < 1:
                light[lights] = slot
                lights += 1
            else:
                heavy[heavies] = slot
                heavies += 1
        while lights and heavies:
            taker, giver = light[lights - 1], heavy[heavies - 1]
            outcomes[taker, 1] = outcomes[giver, 0]
            chances[giver] -= 1 - chances[taker]
            if chances[giver] < 1:
                light[lights - 1] = giver
                heavies -= 1
            else:
                lights -= 1


@inlined
def _draw(starts: Array, chances: Floats, outcomes: Array, row: int, uniform: float) -> int:
    first = starts[np.uint64(row)]
    point = uniform * np.int64(starts[np.uint64(row + 1)] - first)
    whole = np.int64(point)
    slot = first + np.uint64(whole)
    return int(outcomes[slot, np.uint64(point - whole >= chances[slot])])


@lean
def _draw_each(starts: Array, chances: Floats, outcomes: Array, rows: Ints, uniforms: Floats) -> None:
    for i in range(len(rows)):
        rows[i] = _draw(starts, chances, outcomes, rows[i], uniforms[i])


@lean
def _walk(
    starts: Array,
    chances: Floats,
    outcomes: Array,
    firsts: Ints,
    bounds: Ints,
    stride: int,
    uniforms: Floats,
    path: Ints,
) -> None:
    for k in range(len(firsts)):
        path[bounds[k]] = firsts[k]
        for t in range(bounds[k], bounds[k + 1] - 1):
            path[t + 1] = _draw(starts, chances, outcomes, (t - bounds[k]) * stride + path[t], uniforms[t])
