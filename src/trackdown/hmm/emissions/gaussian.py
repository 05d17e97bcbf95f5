"""States that emit normally distributed numbers."""

from collections.abc import Iterator, Set
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core import checks
from trackdown.core.arrays import Array, Bools, Floats, Ints, frozen, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.jit import lean
from trackdown.hmm.emissions import numeric
from trackdown.hmm.emissions.base import Family, Moments, built_in, bundle

# A fitted variance stays above this share of the data's own. Without a floor, a state could shrink
# onto one point and the likelihood would have no maximum.
_FLOOR = 1e-9


@built_in
class Gaussian(Family):
    """Normal observations whose dimensions are independent in each state.

    `means` is (states,) or (states, dimensions), and `variances` broadcasts to it. NaN, None and masked
    entries are missing, in any of the dimensions.
    """

    def __init__(self, means: ArrayLike, variances: ArrayLike) -> None:
        self.means = frozen(numeric.by_state(means, "means"))
        self.n_states = len(self.means)
        given = checks.finite(variances, "variances")
        if given.shape not in ((), self.means.shape, (self.n_states, 1)[: self.means.ndim]):
            raise InputError(
                f"variances must be one number or have the means' shape {self.means.shape}, not {given.shape}"
            )
        self.variances = frozen(np.broadcast_to(given, self.means.shape).copy())
        if given.min() <= 0:
            raise InputError(f"variances{np.argwhere(self.variances <= 0)[0].tolist()} must be positive")
        # Dimension-major, so that the kernels' inner loops run over states.
        self._means, self._variances = (
            each.reshape(self.n_states, -1).T.copy() for each in (self.means, self.variances)
        )
        self._terms = self._means, -0.5 / self._variances, -0.5 * np.log(2 * np.pi * self._variances)

    def prepare(self, observations: Any) -> Floats:
        return numeric.rows_of(observations, len(self._means))

    def log_likelihoods(self, observations: Array) -> Floats:
        logs = np.zeros((len(observations), self.n_states))
        _add_log_densities(kernel_array(observations), *self._terms, logs)
        return logs

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.normal(self.means[states], np.sqrt(self.variances)[states]))

    def expected(self, beliefs: Floats) -> Moments:
        return Moments.of_mixture(beliefs, self.means, self.variances)

    def arguments(self) -> dict[str, Any]:
        return {"means": self.means, "variances": self.variances}

    def free_parameters(self) -> dict[str, int]:
        return {"means": self.means.size, "variances": self.means.size}

    def statistics(self, observations: Array, posteriors: Floats) -> Array:
        sums = np.zeros((3, *self._means.shape))
        _add_moments(kernel_array(observations), posteriors, self._means, sums)
        return sums

    def updated(self, statistics: Array, frozen: Set[str], pseudocount: float) -> "Gaussian":
        weights, firsts, seconds = statistics.transpose(0, 2, 1)
        seen, means = weights > 1e-300, self._means.T
        shift, squares = (np.divide(each, weights, out=np.zeros(means.shape), where=seen) for each in (firsts, seconds))
        floor = _floor(weights, means + shift, squares - shift**2)
        shift *= "means" not in frozen
        variances = np.where(
            seen & ("variances" not in frozen), np.maximum(squares - shift**2, floor), self._variances.T
        )
        return Gaussian((means + shift).reshape(self.means.shape), variances.reshape(self.means.shape))

    @classmethod
    def guess(cls, observations: Any, n_states: int, rng: np.random.Generator) -> "Gaussian":
        """A random start for fitting, from k-means."""
        means, variance = numeric.centres(numeric.rows_of(observations, None), n_states, rng)
        variances = variance / n_states * rng.lognormal(0, 0.3, means.shape)
        return cls(means, variances) if means.shape[1] > 1 else cls(means[:, 0], variances[:, 0])

    def __repr__(self) -> str:
        return f"Gaussian({len(self._means)} dimensions)"


@built_in
class FullGaussian(Family):
    """Normal observations with `means` (states, dimensions) and full `covariances` (states, dimensions, dimensions).

    Missing dimensions are integrated out, in fitting too.
    """

    def __init__(self, means: ArrayLike, covariances: ArrayLike) -> None:
        self.means = frozen(numeric.by_state(means, "means"))
        self.covariances = frozen(checks.finite(covariances, "covariances"))
        self.n_states = len(self.means)
        self._width = self.means.shape[-1]
        if self.means.ndim != 2 or self.covariances.shape != (*self.means.shape, self._width):
            raise InputError(
                "means must be (states, dimensions) and covariances (states, dimensions, dimensions), "
                f"not {self.means.shape} and {self.covariances.shape}"
            )
        for state, matrix in enumerate(self.covariances):
            scale = np.sqrt(np.abs(np.outer(matrix.diagonal(), matrix.diagonal()))) + 1e-300
            if np.abs((matrix - matrix.T) / scale).max() > 1e-8 or np.linalg.eigvalsh(matrix / scale)[0] <= 1e-15:
                raise InputError(f"covariances[{state}] must be symmetric and positive definite")

    def prepare(self, observations: Any) -> Floats:
        return numeric.rows_of(observations, self._width)

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        return _whitening(self.covariances)

    def log_likelihoods(self, observations: Array) -> Floats:
        logs = np.zeros((len(observations), self.n_states))
        for steps, known in _patterns(observations):
            whiten, constants = self._whitening if known.all() else _whitening(self.covariances[:, known][:, :, known])
            values = observations[steps][:, known]
            for state, mean in enumerate(self.means[:, known]):
                white = (values - mean) @ whiten[state].T
                logs[steps, state] = constants[state] - 0.5 * np.einsum("td,td->t", white, white)
        return logs

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        drawn = rng.standard_normal((len(states), self._width))
        for state, root in enumerate(np.linalg.cholesky(self.covariances)):
            drawn[states == state] = self.means[state] + drawn[states == state] @ root.T
        return drawn

    def expected(self, beliefs: Floats) -> Moments:
        return Moments.of_mixture(beliefs, self.means, self.covariances.diagonal(axis1=1, axis2=2))

    def arguments(self) -> dict[str, Any]:
        return {"means": self.means, "covariances": self.covariances}

    def free_parameters(self) -> dict[str, int]:
        return {"means": self.means.size, "covariances": self.means.size * (self._width + 1) // 2}

    def statistics(self, observations: Array, posteriors: Floats) -> Array:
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
        floor = _floor(weights[seen, None], means[seen] + shift, squares.diagonal(axis1=1, axis2=2) - shift**2)
        shift *= "means" not in frozen
        means[seen] += shift
        if "covariances" not in frozen:
            units = np.sqrt(np.outer(floor, floor))
            sizes, axes = np.linalg.eigh((squares - shift[:, :, None] * shift[:, None]) / units)
            covariances[seen] = axes * np.maximum(sizes, 1)[:, None] @ axes.transpose(0, 2, 1) * units
        return FullGaussian(means, covariances)

    @classmethod
    def guess(cls, observations: Any, n_states: int, rng: np.random.Generator) -> "FullGaussian":
        """A random start for fitting, from k-means."""
        simple = Gaussian.guess(observations, n_states, rng)
        means = simple.means.reshape(n_states, -1)
        return cls(means, simple.variances.reshape(n_states, -1, 1) * np.eye(means.shape[1]))

    def __repr__(self) -> str:
        return f"FullGaussian({self._width} dimensions)"


def _floor(weights: Floats, means: Floats, variances: Floats) -> Floats:
    """The least variance in each dimension, from the states' weights and moments."""
    shares = weights / np.maximum(weights.sum(axis=0), 1e-300)
    overall = (shares * (variances + (means - (shares * means).sum(axis=0)) ** 2)).sum(axis=0)
    constant = overall <= 1e-28 * (shares * means**2).sum(axis=0) + 1e-200
    return np.asarray(_FLOOR * np.where(constant, 1.0, overall))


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
