"""States that emit normally distributed numbers."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Set
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from trackdown.core import checks, inputs
from trackdown.core.arrays import Array, Bools, Floats, Ints, frozen
from trackdown.core.errors import InputError
from trackdown.core.inputs import TableLike, VectorLike
from trackdown.core.jit import lean
from trackdown.hmm.emissions import collapse, kmeans, numeric
from trackdown.hmm.emissions.base import Moments, built_in, bundle, checked_posteriors
from trackdown.hmm.indices import checked_indices
from trackdown.hmm.labelling import depth


class _Normal(numeric.Numeric):
    """What both families need for fitting: a floor under the variances."""

    means: Floats
    _limits: collapse.Limits | None = None
    _fitted_spread = False

    def floored(self, observations: Array) -> Self:
        floored = copy(self)
        floored._limits, floored._fitted_spread = collapse.limits(self._rows(observations)), False
        return floored

    def widened(self) -> Self:
        if self._limits is None or not self._fitted_spread:
            return self
        floor = self._floor_at(self.means.reshape(self.n_states, -1))
        raised = np.minimum(self._widening(floor) * floor, self._limits.highest)
        if (raised < 2 * floor).all():
            return self
        widened = copy(self)
        widened._limits = self._limits._replace(floor=np.where(raised < 2 * floor, floor, raised))
        return widened

    @abstractmethod
    def _widening(self, floor: Floats) -> Floats:
        """`collapse.widening` for each state and column."""

    def _floor_at(self, means: Floats) -> Floats:
        """No mean is known more closely than its last digits."""
        return np.maximum(1e-300 if self._limits is None else self._limits.floor, (1e-15 * means) ** 2)

    def _succeeded_by(self, fitted: Self, *, spread: bool) -> Self:
        fitted._states, fitted._limits, fitted._fitted_spread = self._states, self._limits, spread
        return fitted


@built_in
class Gaussian(_Normal):
    """Normal observations whose dimensions are independent in each state.

    `means` is (states,) or (states, dimensions), and `variances` broadcasts to it. A variance that is given once
    for several states or dimensions stays shared in fitting. `columns` names the dimensions. NaN, None and masked
    entries are missing, in any of the dimensions.
    """

    def __init__(
        self,
        means: VectorLike | TableLike,
        variances: VectorLike | TableLike,
        *,
        columns: Iterable[Hashable] | None = None,
    ) -> None:
        rows, header = inputs.names_on(variances), inputs.names_on(variances, 1)
        # One row or one column is shared, whatever it is called.
        rows, header = (names if names and len(names) > 1 else None for names in (rows, header))
        self.means = self._read_centres(means, "means", columns, (rows, header))
        axes = [self._states if rows else None, self.columns if header else None]
        given = checks.finite(inputs.arranged(variances, axes, "variances"), "variances")
        sizes = zip(given.shape, self.means.shape, strict=False)
        if given.ndim not in (0, self.means.ndim) or any(size not in (1, full) for size, full in sizes):
            raise InputError(
                f"variances must be one number or have the means' shape {self.means.shape}, not {given.shape}"
            )
        self._shared = frozen(given)
        self._partly_labelled = given.shape[:1] == (self.n_states,) and bool(rows) != bool(inputs.names_on(means))
        self.variances = frozen(np.broadcast_to(given, self.means.shape).copy())
        if given.min() <= 0:
            raise InputError(f"variances{np.argwhere(self.variances <= 0)[0].tolist()} must be positive")
        # Dimension-major, so that the kernels' inner loops run over states.
        self._means, self._variances = (
            each.reshape(self.n_states, -1).T.copy() for each in (self.means, self.variances)
        )
        self._terms = self._means, -0.5 / self._variances, -0.5 * np.log(2 * np.pi * self._variances)

    def _parameters_of(self, states: Ints) -> dict[str, Floats]:
        by_state = self._shared.shape[:1] == (self.n_states,)
        return {"means": self.means[states], "variances": self._shared[states] if by_state else self._shared}

    def log_likelihoods(self, observations: Array) -> Floats:
        rows = self._rows(observations)
        logs = np.zeros((len(rows), self.n_states))
        _add_log_densities(rows, *self._terms, logs)
        return logs

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        states = checked_indices(states, self.n_states, "states")
        return np.asarray(rng.normal(self.means[states], np.sqrt(self.variances)[states]))

    def expected(self, beliefs: Floats) -> Moments:
        return Moments.of_mixture(beliefs, self.means, self.variances)

    def arguments(self) -> dict[str, Any]:
        return {"means": self.means, "variances": self._shared, "columns": self.columns.given()}

    def free_parameters(self) -> dict[str, int]:
        return {"means": self.means.size, "variances": self._shared.size}

    def statistics(self, observations: Array, posteriors: Floats) -> Array:
        sums = np.zeros((3, *self._means.shape))
        rows = self._rows(observations)
        _add_moments(rows, checked_posteriors(posteriors, len(rows), self.n_states), self._means, sums)
        return sums

    def updated(self, statistics: Array, frozen: Set[str], pseudocount: float) -> "Gaussian":
        weights, firsts, seconds = statistics.transpose(0, 2, 1)
        seen, means = weights > 1e-300, self._means.T
        shift, squares = (np.divide(each, weights, out=np.zeros(means.shape), where=seen) for each in (firsts, seconds))
        shift *= "means" not in frozen
        means, variances = means + shift, self._shared
        if "variances" not in frozen:
            variances = self._pooled(weights, squares - shift**2, self._floor_at(means))
        fitted = Gaussian(means.reshape(self.means.shape), variances, columns=self.columns)
        return self._succeeded_by(fitted, spread="variances" not in frozen)

    def _pooled(self, weights: Floats, variances: Floats, floor: Floats) -> Floats:
        """The shared variances, from (states, dimensions) ones."""
        shared = self._shared.reshape((*self._shared.shape, 1, 1)[:2])
        if shared.shape != variances.shape:
            axes = tuple(axis for axis in (0, 1) if shared.shape[axis] == 1)
            sums, weights = (each.sum(axis=axes, keepdims=True) for each in (weights * variances, weights))
            variances, floor = sums / np.maximum(weights, 1e-300), floor.max(axis=axes, keepdims=True)
        return np.where(weights > 1e-300, np.maximum(variances, floor), shared).reshape(self._shared.shape)

    def _widening(self, floor: Floats) -> Floats:
        factors = np.ones(floor.shape)
        for state in np.flatnonzero((2 * floor > self._variances.T).any(axis=1)).tolist():
            factors[state] = collapse.widening(
                state, self._means.T / np.sqrt(floor[state]), self._variances.T / floor[state]
            )
        return factors

    @classmethod
    def guess(cls, observations: Any, n_states: int, rng: np.random.Generator) -> "Gaussian":
        """A random start for fitting, from k-means."""
        means, variance = kmeans.centres(numeric.rows_of(observations, None), n_states, rng)
        variances = variance * rng.lognormal(0, 0.3, means.shape)
        guessed = cls(means, variances) if means.shape[1] > 1 else cls(means[:, 0], variances[:, 0])
        return guessed.named_after(observations)

    def __repr__(self) -> str:
        return f"Gaussian({len(self._means)} dimensions)"


@built_in
class FullGaussian(_Normal):
    """Normal observations with `means` (states, dimensions) and full `covariances` (states, dimensions, dimensions).

    One (dimensions, dimensions) matrix is shared by all states, in fitting too. `columns` names the dimensions.
    Missing dimensions are integrated out.
    """

    def __init__(self, means: TableLike, covariances: Any, *, columns: Iterable[Hashable] | None = None) -> None:
        self._tied = depth(covariances) == 2
        rows = None if self._tied else inputs.names_on(covariances)
        header = inputs.names_on(covariances, 1 if self._tied else 2)
        self.means = self._read_centres(means, "means", columns, (rows, header))
        self._partly_labelled = not self._tied and bool(rows) != bool(inputs.names_on(means))
        axes = [self._states, self.columns, self.columns][self._tied :]
        given = checks.finite(inputs.arranged(covariances, axes, "covariances"), "covariances")
        self._width = self.means.shape[-1]
        shape = (*self.means.shape, self._width)
        if self.means.ndim != 2 or given.shape != shape[self._tied :]:
            raise InputError(
                "means must be (states, dimensions) and covariances (states, dimensions, dimensions), "
                f"not {self.means.shape} and {given.shape}"
            )
        self.covariances = frozen(np.broadcast_to(given, shape).copy())
        for state, matrix in enumerate(self.covariances):
            scale = np.sqrt(np.abs(np.outer(matrix.diagonal(), matrix.diagonal()))) + 1e-300
            if np.abs((matrix - matrix.T) / scale).max() > 1e-8 or np.linalg.eigvalsh(matrix / scale)[0] <= 1e-15:
                raise InputError(f"covariances[{state}] must be symmetric and positive definite")

    def _parameters_of(self, states: Ints) -> dict[str, Floats]:
        return {"means": self.means[states], "covariances": self.covariances[0 if self._tied else states]}

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        return _whitening(self.covariances)

    def log_likelihoods(self, observations: Array) -> Floats:
        observations = self._rows(observations)
        logs = np.zeros((len(observations), self.n_states))
        for steps, known in _patterns(observations):
            whiten, constants = self._whitening if known.all() else _whitening(self.covariances[:, known][:, :, known])
            values = observations[steps][:, known]
            for state, mean in enumerate(self.means[:, known]):
                white = (values - mean) @ whiten[state].T
                logs[steps, state] = constants[state] - 0.5 * np.einsum("td,td->t", white, white)
        return logs

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        states = checked_indices(states, self.n_states, "states")
        drawn = rng.standard_normal((len(states), self._width))
        for state, root in enumerate(np.linalg.cholesky(self.covariances)):
            drawn[states == state] = self.means[state] + drawn[states == state] @ root.T
        return drawn

    def expected(self, beliefs: Floats) -> Moments:
        return Moments.of_mixture(beliefs, self.means, self.covariances.diagonal(axis1=1, axis2=2))

    def arguments(self) -> dict[str, Any]:
        return self._parameters_of(np.arange(self.n_states)) | {"columns": self.columns.given()}

    def free_parameters(self) -> dict[str, int]:
        matrices = 1 if self._tied else self.n_states
        return {"means": self.means.size, "covariances": matrices * self._width * (self._width + 1) // 2}

    def statistics(self, observations: Array, posteriors: Floats) -> Array:
        observations = self._rows(observations)
        posteriors = checked_posteriors(posteriors, len(observations), self.n_states)
        weights = np.zeros(self.n_states)
        firsts = np.zeros(self.means.shape)
        seconds = np.zeros(self.covariances.shape)
        for steps, known in _patterns(observations):
            values = observations[steps][:, known]
            for state, shares in enumerate(posteriors[steps].T):
                covariance = self.covariances[state]
                offsets = values - self.means[state, known]
                # Regression on the known dimensions fills in the others, and leaves some covariance unexplained.
                fill = np.linalg.solve(covariance[known][:, known], covariance[known])
                unexplained = (covariance - covariance[:, known] @ fill) * np.outer(~known, ~known)
                weights[state] += shares.sum()
                firsts[state] += shares @ offsets @ fill
                seconds[state] += fill.T @ (offsets.T * shares @ offsets) @ fill + shares.sum() * unexplained
        return bundle([weights, firsts, seconds])

    def updated(self, statistics: Array, frozen: Set[str], pseudocount: float) -> "FullGaussian":
        weights, firsts, seconds = statistics
        seen = weights > 1e-300
        shift = firsts[seen] / weights[seen, None]
        squares = seconds[seen] / weights[seen, None, None]
        means, covariances = self.means.copy(), self.covariances.copy()
        shift *= "means" not in frozen
        means[seen] += shift
        if "covariances" not in frozen and seen.any():
            scatters, floor = squares - shift[:, :, None] * shift[:, None], self._floor_at(means)[seen]
            if self._tied:
                pooled = np.average(scatters, axis=0, weights=weights[seen])
                covariances[:] = _raised(pooled[None], floor.max(axis=0)[None])
            else:
                covariances[seen] = _raised(scatters, floor)
        fitted = FullGaussian(means, covariances[0] if self._tied else covariances, columns=self.columns)
        return self._succeeded_by(fitted, spread="covariances" not in frozen)

    def _widening(self, floor: Floats) -> Floats:
        factors = np.ones(floor.shape)
        conditioned = _conditioned(floor, self.covariances)
        for state, units in enumerate(np.sqrt(conditioned)):
            directions = np.linalg.eigh(self.covariances[state] / np.outer(units, units))[1]
            axes = directions / units[:, None]
            along = collapse.widening(state, self.means @ axes, (self.covariances @ axes * axes).sum(axis=1))
            # The column that lies closest to a narrow axis gets the floor.
            for axis in np.flatnonzero(along > 1):
                column = np.abs(directions[:, axis]).argmax()
                factors[state, column] = along[axis] * conditioned[state, column] / floor[state, column]
        return factors

    @classmethod
    def guess(cls, observations: Any, n_states: int, rng: np.random.Generator) -> "FullGaussian":
        """A random start for fitting, from k-means."""
        simple = Gaussian.guess(observations, n_states, rng)
        means = simple.means.reshape(n_states, -1)
        return cls(means, simple.variances.reshape(n_states, -1, 1) * np.eye(means.shape[1]), columns=simple.columns)

    def __repr__(self) -> str:
        return f"FullGaussian({self._width} dimensions)"


def _conditioned(floor: Floats, covariances: Floats) -> Floats:
    """`floor`, raised to where rounding leaves the covariances positive definite."""
    return np.maximum(floor, 1e-12 * covariances.diagonal(axis1=1, axis2=2))


def _raised(covariances: Floats, floor: Floats) -> Floats:
    """Covariances that are at least the diagonal `floor` in every direction."""
    roots = np.sqrt(_conditioned(floor, covariances))
    units = roots[:, :, None] * roots[:, None]
    sizes, axes = np.linalg.eigh(covariances / units)
    raised = covariances + axes * np.maximum(1 - sizes, 0)[:, None] @ axes.transpose(0, 2, 1) * units
    return np.asarray((raised + raised.transpose(0, 2, 1)) / 2)


def _whitening(covariances: Floats) -> tuple[Floats, Floats]:
    roots = np.linalg.cholesky(covariances)
    constants = -np.log(roots.diagonal(axis1=1, axis2=2) * np.sqrt(2 * np.pi)).sum(axis=1)
    return np.linalg.inv(roots).astype(np.float64), constants


def _patterns(observations: Floats) -> Iterator[tuple[slice | Ints, Bools]]:
    """The steps that have each set of known dimensions, leaving out those with none."""
    known = ~np.isnan(observations)
    if known.all():
        yield slice(None), known[0]
        return
    patterns, which = np.unique(known, axis=0, return_inverse=True)
    yield from ((np.flatnonzero(which == k), pattern) for k, pattern in enumerate(patterns) if pattern.any())


@lean
def _add_log_densities(values: Floats, means: Floats, slopes: Floats, constants: Floats, logs: Floats) -> None:
    for t in range(len(values)):
        for d in range(values.shape[1]):
            value = values[t, d]
            if not np.isnan(value):
                for state in range(logs.shape[1]):
                    logs[t, state] += constants[d, state] + slopes[d, state] * (value - means[d, state]) ** 2


@lean
def _add_moments(values: Floats, posteriors: Floats, means: Floats, sums: Floats) -> None:
    """Moments about the present means, which keeps their digits when the data sit far from zero."""
    for t in range(len(values)):
        for d in range(values.shape[1]):
            value = values[t, d]
            if not np.isnan(value):
                for state in range(posteriors.shape[1]):
                    share, offset = posteriors[t, state], value - means[d, state]
                    sums[0, d, state] += share
                    sums[1, d, state] += share * offset
                    sums[2, d, state] += share * offset * offset
