"""A family's free numbers as one unbounded vector, for direct maximum likelihood.

A family lists its parameters as `Block`s, and gives the derivatives in their natural values. The links and the chain
rule are here, once. By Fisher's identity, the gradient of the log-likelihood is that of
``sum(posteriors * log_likelihoods)`` with the posteriors held fixed, so it follows from the E step's statistics.
"""

from collections.abc import Iterator, Set
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats, Matrix
from trackdown.core.labels import Labels
from trackdown.hmm.emissions.base import Block, Family, blocks_of
from trackdown.hmm.emissions.ranges import POSITIVE, PROBABILITY, RANGES, REAL, Range
from trackdown.hmm.regression.logits import Logits


class Natural(NamedTuple):
    """One number of a family as a user reads it, such as ``step.mean[0]`` of the `parameter` ``step.mean``.

    `place` is its index in that parameter, and `state` the one that it belongs to, if any.
    """

    name: str
    value: float
    range: Range
    parameter: str
    place: tuple[int, ...] = ()
    state: int | None = None


class Working:
    """The coordinates of `family`, and of any other with the same shapes. Zeros and `frozen` parameters are kept.

    Attributes
    ----------
    vector : array
        The working values of `family` itself.
    parameters : list of str
        For each entry of the vector, its key in ``family.free_parameters()``.
    complete : bool
        Whether the vector holds all that is not frozen. If not, only EM can fit the family.
    """

    def __init__(self, family: Family, frozen: Set[str] = frozenset()) -> None:
        self._family = family
        blocks = {name: block for name, block in blocks_of(family).items() if name not in frozen}
        self._links = {name: _LINKS.get(block.range, _Entrywise)(block) for name, block in blocks.items()}
        parts = {name: link.vector for name, link in self._links.items()}
        self.vector = _joined(list(parts.values()))
        self.parameters = [name for name, part in parts.items() for _ in part]
        self.complete = family.free_parameters().keys() - frozen <= blocks.keys()
        self._ends = np.cumsum([len(part) for part in parts.values()], dtype=np.intp)

    def family(self, vector: Floats) -> Family:
        """The family with these working values."""
        parts = zip(self._links.items(), np.split(vector, self._ends)[:-1], strict=True)
        values = {name: link.natural(part) for (name, link), part in parts}
        return self._family._with_values(values) if values else self._family

    def gradient(self, family: Family, statistics: Array) -> Floats:
        """Of the log-likelihood in the working values, at `family`, from the sum of its `statistics`."""
        blocks, scores = blocks_of(family), family._scores(statistics)
        return _joined([link.pulled_back(blocks[name].values, scores[name]) for name, link in self._links.items()])

    def naturals(self, family: Family, states: Labels) -> list[Natural]:
        """The numbers of `family` that are not frozen. One that states share comes once, without their index."""
        blocks, found = blocks_of(family), []
        for name, link in self._links.items():
            axes = [states if axis == "state" else axis for axis in blocks[name].axes]
            for place, value, span in link.entries(blocks[name].values):
                labels = [str(axis[k]) for axis, k in zip(axes, place, strict=True) if axis is not None]
                state = place[0] if list(blocks[name].axes[:1]) == ["state"] else None
                found.append(
                    Natural(f"{name}[{', '.join(labels)}]" if labels else name, value, span, name, place, state)
                )
        return found


_Entries = Iterator[tuple[tuple[int, ...], float, Range]]


class _Entrywise:
    """Each entry has its own link. One at an end of its range stays there."""

    def __init__(self, block: Block) -> None:
        self._range, self._values = RANGES[block.range], np.asarray(block.values)
        self._free = np.isfinite(self._range.link(self._values))
        self.vector = self._range.link(self._values[self._free])

    def natural(self, working: Floats) -> Matrix:
        values = self._values.copy()
        values[self._free] = self._range.inverse(working)
        return values

    def pulled_back(self, values: Matrix, score: Matrix) -> Floats:
        return np.asarray(self._range.slope(np.asarray(values)) * score)[self._free]

    def entries(self, values: Matrix) -> _Entries:
        return ((place, float(value), self._range) for place, value in np.ndenumerate(np.asarray(values)))


class _Simplex:
    """Rows that sum to 1, as `Logits`. A sparse table stays sparse."""

    def __init__(self, block: Block) -> None:
        self._logits = Logits(block.values)
        self.vector = self._logits.coefficients[0]

    def natural(self, working: Floats) -> Matrix:
        # An entry that underflowed would be taken for a fixed zero from then on.
        return self._logits.table(self._logits.at(working.clip(-300, 300)).probabilities())

    def pulled_back(self, values: Matrix, score: Matrix) -> Floats:
        """The `score` of a table is taken in the logarithms of its entries: it is their expected counts."""
        return self._logits.gradient(self._logits.entries(values), self._logits.entries(score))

    def entries(self, values: Matrix) -> _Entries:
        nonzeros = np.array([self._logits.rows, self._logits.columns])
        places = np.indices(values.shape).reshape(2, -1) if isinstance(values, np.ndarray) else nonzeros
        for place, value in zip(places.T.tolist(), np.ravel(np.asarray(values[tuple(places)])).tolist(), strict=True):
            yield tuple(place), value, PROBABILITY


class _Covariance:
    """Positive definite matrices, as the lower triangles of their Cholesky factors with logarithms on the diagonal.

    Each row of a factor is in units of its column's first standard deviation, so that the data's units do not matter.
    """

    def __init__(self, block: Block) -> None:
        matrices = np.asarray(block.values)
        self._units = np.sqrt(matrices.diagonal(axis1=-2, axis2=-1))[..., None]
        self._lower = np.broadcast_to(np.tri(matrices.shape[-1], dtype=bool), matrices.shape)
        self._on_diagonal = np.broadcast_to(np.eye(matrices.shape[-1], dtype=bool), matrices.shape)[self._lower]
        self.vector = (np.linalg.cholesky(matrices) / self._units)[self._lower]
        self.vector[self._on_diagonal] = np.log(self.vector[self._on_diagonal])

    def natural(self, working: Floats) -> Matrix:
        roots = np.zeros(self._lower.shape)
        roots[self._lower] = np.where(self._on_diagonal, POSITIVE.inverse(working), working)
        roots *= self._units
        return roots @ roots.swapaxes(-1, -2)

    def pulled_back(self, values: Matrix, score: Matrix) -> Floats:
        roots = np.linalg.cholesky(np.asarray(values))
        slopes = np.where(self._on_diagonal, (roots / self._units)[self._lower], 1.0)
        return np.asarray((2 * np.asarray(score) @ roots * self._units)[self._lower] * slopes)

    def entries(self, values: Matrix) -> _Entries:
        for place, value in np.ndenumerate(np.asarray(values)):
            if place[-1] <= place[-2]:
                yield place, float(value), POSITIVE if place[-1] == place[-2] else REAL


_LINKS: dict[str, type[_Entrywise | _Simplex | _Covariance]] = {"simplex": _Simplex, "covariance": _Covariance}


def _joined(parts: list[Floats]) -> Floats:
    return np.concatenate(parts) if parts else np.zeros(0)
