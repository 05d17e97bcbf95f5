"""States that emit normally distributed numbers."""

from collections.abc import Hashable, Iterable, Set
from typing import Any

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints, Matrix, frozen
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel
from trackdown.core.reading import inputs
from trackdown.core.reading.inputs import TableLike, VectorLike
from trackdown.hmm.emissions import collapse, kmeans, numeric
from trackdown.hmm.emissions.base import Block, built_in, checked_posteriors
from trackdown.hmm.emissions.continuous import NormalLaw
from trackdown.hmm.emissions.normal import Normal, covariance_form
from trackdown.hmm.forecasts import Moments
from trackdown.hmm.reading.containers import Observations
from trackdown.hmm.reading.indices import checked_indices
from trackdown.hmm.reading.labelling import is_plain


@built_in("means", "variances", "columns")
class Gaussian(Normal):
    """Normal observations whose dimensions are independent in each state.

    NaN, None and masked entries are missing, in any of the dimensions.

    Parameters
    ----------
    means : (states,) or (states, dimensions)
    variances : float or array
        It broadcasts to `means`. One that is given once for several states or dimensions stays shared in fitting.
    columns : iterable, optional
        The names of the dimensions, by which data frames are read.

    Attributes
    ----------
    means, variances : (states,) or (states, dimensions) array
    columns : Labels
    """

    def __init__(
        self,
        means: VectorLike | TableLike,
        variances: VectorLike | TableLike,
        *,
        columns: Iterable[Hashable] | None = None,
    ) -> None:
        if is_plain(variances):
            rows, self.means = None, self._read_centres(means, "means", columns)
        else:
            rows, header = _varying_names(variances, 0), _varying_names(variances, 1)
            self.means = self._read_centres(means, "means", columns, (rows, header))
            axes = [self._states if rows else None, self.columns if header else None]
            variances = inputs.arranged(variances, axes, "variances")
        given = numeric.finite(variances, "variances")
        is_shared = given.shape != self.means.shape
        if is_shared and not _broadcasts(given.shape, self.means.shape):
            raise InputError(
                f"variances must be one number or have the means' shape {self.means.shape}, not {given.shape}"
            )
        self._shared = frozen(given)
        if self._states is not None and given.shape[:1] == (self.n_states,):
            self._partly_labelled = bool(rows) != bool(inputs.names_on(means))
        self.variances = frozen(np.full(self.means.shape, given)) if is_shared else given
        if given.item(given.argmin()) <= 0:
            raise InputError(f"variances{np.argwhere(self.variances <= 0)[0].tolist()} must be positive")
        # Dimension-major, so that the kernels' inner loops run over states.
        self._means = self.means.reshape(self.n_states, -1).T.copy()
        self._variances = self.variances.reshape(self.n_states, -1).T.copy()
        self._terms = self._means, -0.5 / self._variances, -0.5 * np.log(2 * np.pi * self._variances)

    def _parameters_of(self, states: Ints) -> dict[str, Floats]:
        by_state = self._shared.shape[:1] == (self.n_states,)
        return {"means": self.means[states], "variances": self._shared[states] if by_state else self._shared}

    def log_likelihoods(self, observations: Array) -> Floats:
        rows = self._rows(observations)
        logs = np.zeros((len(rows), self.n_states))
        _add_log_densities(rows, *self._terms, logs)
        return logs

    def _log_ratios(self, rows: Floats, leader: int) -> Floats:
        means, slopes, constants = (each.T for each in self._terms)
        offsets, gaps = rows[:, None] - means[leader], means[leader] - means
        squares = (slopes - slopes[leader]) * offsets**2 + slopes * gaps * (2 * offsets + gaps)
        return np.asarray(np.nansum(squares + (constants - constants[leader]), axis=2))

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        states = checked_indices(states, self.n_states, "states")
        return np.asarray(rng.normal(self.means[states], np.sqrt(self.variances)[states]))

    def expected(self, beliefs: Floats) -> Moments:
        return Moments.of_mixture(beliefs, self.means, self.variances, self.columns)

    def arguments(self) -> dict[str, object]:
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
        shift = np.divide(firsts, weights, out=np.zeros(means.shape), where=seen)
        squares = np.divide(seconds, weights, out=np.zeros(means.shape), where=seen)
        if "means" in frozen:
            shift[:] = 0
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

    def _blocks(self) -> dict[str, Block]:
        axes = self._axes()[: self.means.ndim]
        sizes = zip(axes, self._shared.shape, self.means.shape, strict=False)
        varying = [axis if size == full else None for axis, size, full in sizes]
        return {"means": Block(self.means, "real", axes), "variances": Block(self._shared, "positive", varying)}

    def _scores(self, statistics: Array) -> dict[str, Matrix]:
        weights, firsts, seconds = statistics.transpose(0, 2, 1).reshape(3, *self.means.shape)
        of_variances = (seconds / self.variances - weights) / (2 * self.variances)
        return {"means": firsts / self.variances, "variances": numeric.summed_to(self._shared.shape, of_variances)}

    def _sharing(self, names: Set[str]) -> "Gaussian":
        numeric.check_shareable(names, ["variances", "variance", "sd"])
        pooled = self._shared.mean(axis=0, keepdims=self._shared.ndim > 1) if self._shared.ndim else self._shared
        return self._with_values({"variances": pooled})

    def _as_law(self) -> NormalLaw | None:
        if len(self.columns) > 1:
            return None
        sd = np.sqrt(self._shared.ravel())
        return NormalLaw(self.means.ravel(), sd if len(sd) == self.n_states else sd.item())

    def _marginal_variances(self) -> Floats:
        return self._variances.T

    def _narrowest(self, floor: Floats) -> Floats:
        return np.asarray((self._variances.T / floor).min(axis=1))

    def _widening(self, floor: Floats) -> Floats:
        factors = np.ones(floor.shape)
        for state in np.flatnonzero((2 * floor > self._variances.T).any(axis=1)).tolist():
            factors[state] = collapse.widening(
                state, self._means.T / np.sqrt(floor[state]), self._variances.T / floor[state]
            )
        return factors

    @classmethod
    def guess(
        cls, observations: Observations, n_states: int, rng: np.random.Generator, *, covariance: str = "diagonal"
    ) -> "Gaussian":
        """A random start for fitting, from k-means.

        If `covariance` is "spherical" the dimensions share each state's variance, and if "tied" the states share them.
        """
        form = covariance_form(covariance, ["diagonal", "spherical", "tied"])
        means, variance = kmeans.centres(numeric.rows_of(observations, None), n_states, rng)
        variances = variance * rng.lognormal(0, 0.3, means.shape)
        if form != "diagonal":
            variances = variances.mean(axis=int(form == "spherical"), keepdims=True)
        guessed = cls(means, variances) if means.shape[1] > 1 else cls(means[:, 0], variances[:, 0])
        return guessed._named_after(observations)

    def __repr__(self) -> str:
        return f"Gaussian({counted(len(self._means), 'dimension')})"


def _broadcasts(shape: tuple[int, ...], full: tuple[int, ...]) -> bool:
    """NumPy would also match a vector to the last axis, but a user may have meant it for the states."""
    return not shape or (len(shape) == len(full) and all(a in (1, b) for a, b in zip(shape, full, strict=True)))


def _varying_names(variances: Any, axis: int) -> list[Any] | None:
    """The labels along an axis. One row or one column is shared, whatever it is called."""
    names = inputs.names_on(variances, axis)
    return names if names and len(names) > 1 else None


@kernel(work=lambda values, means, *_: len(values) * means.size)
def _add_log_densities(values: Floats, means: Floats, slopes: Floats, constants: Floats, logs: Floats) -> None:
    """A log-density is ``constant + slope * (value - mean) ** 2``. Those three are (dimensions, states)."""
    for t in range(len(values)):
        for d in range(values.shape[1]):
            value = values[t, d]
            if not np.isnan(value):
                for state in range(logs.shape[1]):
                    logs[t, state] += constants[d, state] + slopes[d, state] * (value - means[d, state]) ** 2


@kernel(work=lambda values, posteriors, means, sums: len(values) * sums.size)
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
