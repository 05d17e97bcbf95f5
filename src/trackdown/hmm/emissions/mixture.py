"""States that emit from a mixture of normal laws.

All states' components together are the states of one `Gaussian` or `FullGaussian`. A step counts for a component with
its state's posterior, times the component's share of that state's density there.

Source: Rabiner's tutorial on hidden Markov models (1989), on continuous observation densities.
"""

from collections.abc import Hashable, Iterable, Set
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Floats, Ints, Matrix, dense
from trackdown.core.arrays import frozen as read_only
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.numerics.sampling import RowSampler
from trackdown.core.reading import checks, inputs
from trackdown.core.running.threads import spans
from trackdown.hmm.emissions import numeric, responsibilities
from trackdown.hmm.emissions.base import Axis, Block, LogTable, Parameter, built_in, bundle, checked_posteriors
from trackdown.hmm.emissions.full_gaussian import FullGaussian, check_covariances
from trackdown.hmm.emissions.gaussian import Gaussian
from trackdown.hmm.emissions.kmeans import grouped
from trackdown.hmm.emissions.normal import covariance_form
from trackdown.hmm.emissions.ranges import POSITIVE
from trackdown.hmm.forecasts import Moments
from trackdown.hmm.learning.tables import free_entries, reestimated
from trackdown.hmm.reading.containers import Observations
from trackdown.hmm.reading.indices import checked_indices
from trackdown.hmm.reading.labelling import depth, is_plain

_IN_TIME = 20_000  # So many steps show which clusters follow each other.
_CACHED = 2**16  # So many components' densities are worked on at once.


@built_in("weights", "means", "covariances", "covariance", "columns")
class GaussianMixture(numeric.Numeric):
    """Each state draws from one of its own normal components. Missing dimensions are integrated out.

    Parameters
    ----------
    weights : (states, components)
        Each row sums to 1.
    means : (states, components) or (states, components, dimensions)
    covariances : array
        Its shape follows from `covariance`. "full": (states, components, dimensions, dimensions). "tied", one matrix
        for the components of each state: (states, dimensions, dimensions). "diagonal": (states, components,
        dimensions). "spherical": (states, components).
    covariance : {"full", "tied", "diagonal", "spherical"}, optional
        Needed only where the shape of `covariances` fits two of them.
    columns : iterable, optional
        The names of the dimensions, by which data frames are read.

    Attributes
    ----------
    weights, means, covariances : array
    covariance : str
    columns : Labels
    """

    def __init__(
        self,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        *,
        covariance: str | None = None,
        columns: Iterable[Hashable] | None = None,
    ) -> None:
        tables = {"weights": weights, "means": means, "covariances": covariances}
        for name, table in tables.items():
            if not is_plain(table) and any(inputs.names_on(table, axis) for axis in range(1, depth(table))):
                raise InputError(f"only the states of {name} may have labels; name the dimensions with `columns`")
        given = self._read_by_state(tables)
        self.means, self.covariances = read_only(given["means"]), read_only(given["covariances"])
        if self.means.ndim not in (2, 3) or given["weights"].shape != self.means.shape[:2] or not self.means.size:
            raise InputError(
                "weights must be (states, components) and means (states, components, dimensions), "
                f"not {given['weights'].shape} and {self.means.shape}"
            )
        self.weights: Floats = read_only(dense(checks.stochastic(given["weights"], "weights")))
        self.n_states = len(self.weights)
        self.covariance = self._form(covariance)
        self._components = self._flattened(columns)
        self.columns = self._components.columns

    def _form(self, named: str | None) -> str:
        (states, components), width = self.weights.shape, self.means.size // self.weights.size
        shapes = {
            "full": (states, components, width, width),
            "tied": (states, width, width),
            "diagonal": (states, components, width),
            "spherical": (states, components),
        }
        if (
            self.means.ndim == 2
            and self.covariances.shape == self.means.shape
            and named in ("full", "diag", "diagonal")
        ):
            named = "spherical"  # For single numbers, those are all the same.
        allowed = list(shapes) if named is None else [covariance_form(named)]
        fitting = [form for form in allowed if shapes[form] == self.covariances.shape]
        if not fitting:
            choices = " or ".join(f"{shapes[form]} if {form}" for form in allowed)
            raise InputError(f"covariances must have shape {choices}, not {self.covariances.shape}")
        if len(fitting) > 1 and width > 1:
            raise InputError("the covariances may be tied or diagonal; pass covariance='tied' or 'diagonal'")
        return fitting[0]

    def _flattened(self, columns: Iterable[Hashable] | None) -> Gaussian | FullGaussian:
        means = self.means.reshape(self.weights.size, -1)
        if self.covariance in ("diagonal", "spherical") or self.covariances.shape[1:] == (self.weights.shape[1], 1, 1):
            if self.covariances.min() <= 0:
                raise InputError(f"covariances{np.argwhere(self.covariances <= 0)[0].tolist()} must be positive")
            return Gaussian(means, self.covariances.reshape(len(means), -1), columns=columns)
        check_covariances(self.covariances)
        matrices = self.covariances.reshape(-1, *self.covariances.shape[-2:])
        sharers = len(means) // len(matrices)
        components = FullGaussian(means, matrices.repeat(sharers, axis=0), columns=columns)
        components._sharers = sharers
        return components

    def _parameters_of(self, states: Ints) -> dict[str, Floats]:
        return {"weights": self.weights[states], "means": self.means[states], "covariances": self.covariances[states]}

    def _shares(self, rows: Floats) -> tuple[Floats, LogTable]:
        """Each component's density over that of its state's likeliest, and the logarithms of the latter."""
        shares, steps, log_scales, _ = self._components._log_table(rows)
        peaks = np.empty((len(rows), self.n_states))
        responsibilities.weigh_and_shift(shares, POSITIVE.link(self.weights), peaks)
        return np.exp(shares, out=shares).reshape(-1, self.weights.shape[1]), LogTable(peaks, steps, log_scales, 0.0)

    def _spans(self, steps: int) -> Iterable[slice]:
        return spans(steps, max(_CACHED // self.weights.size, 256))

    def _summed(self, observations: Array) -> LogTable:
        rows = self._rows(observations)
        logs, scales = np.empty((len(rows), self.n_states)), np.zeros(len(rows))
        for span in self._spans(len(rows)):
            shares, peaks = self._shares(rows[span])
            logs[span] = peaks.table + np.log(shares @ np.ones(self.weights.shape[1])).reshape(-1, self.n_states)
            scales[span] = 0.0 if peaks.log_scales is None else peaks.log_scales
        if np.isnan(rows).any():
            logs[~self.observed(rows)] = 0.0
        return LogTable(logs, np.arange(len(rows)), scales if scales.any() else None, float(logs.max(initial=0)))

    def log_likelihoods(self, observations: Array) -> Floats:
        logs, _, log_scales, _ = self._summed(observations)
        return logs if log_scales is None else logs + log_scales[:, None]

    def _log_table(self, observations: Array) -> LogTable:
        return self._summed(observations) if type(self) is GaussianMixture else super()._log_table(observations)

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        states = checked_indices(states, self.n_states, "states")
        chosen = states * self.weights.shape[1] + RowSampler(self.weights).draw(states, rng)
        return self._components.sample(chosen, rng).reshape(len(states), *self.means.shape[2:])

    def expected(self, beliefs: Floats) -> Moments:
        joint = (np.asarray(beliefs)[:, :, None] * self.weights).reshape(len(beliefs), -1)
        shape = (-1, *self.means.shape[2:])
        variances = self._components._marginal_variances()
        return Moments.of_mixture(joint, self.means.reshape(shape), variances.reshape(shape), self.columns)

    def _cdfs(self, observations: Array) -> tuple[Floats, Floats]:
        each = self._components._cdfs(self._rows(observations))[0]
        cdf = np.einsum("tscd,sc->tsd", each.reshape(len(each), *self.weights.shape, -1), self.weights)
        return cdf, cdf

    def arguments(self) -> dict[str, object]:
        own = self._parameters_of(np.arange(self.n_states))
        return {**own, "covariance": self.covariance, "columns": self.columns.given()}

    def free_parameters(self) -> dict[str, int]:
        width, spreads = len(self.columns), self.covariances.size
        if isinstance(self._components, FullGaussian):
            spreads = spreads // width * (width + 1) // 2
        return {"weights": free_entries(self.weights), "means": self.means.size, "covariances": spreads}

    def statistics(self, observations: Array, posteriors: Floats) -> Array:
        rows = self._rows(observations)
        posteriors = checked_posteriors(posteriors, len(rows), self.n_states)
        if np.isnan(rows).any():
            posteriors = posteriors * self.observed(rows)[:, None]
        counts, moments = np.zeros(self.weights.shape), []
        for span in self._spans(len(rows)):
            shares = self._shares(rows[span])[0].reshape(-1, self.weights.size)
            responsibilities.share_out(posteriors[span], shares, counts)
            moments.append(self._components.statistics(rows[span], shares))
        return bundle([counts, sum(moments)])

    def updated(self, statistics: Array, frozen: Set[str], pseudocount: float) -> "GaussianMixture":
        counts, moments = statistics
        weights = self.weights if "weights" in frozen else reestimated(self.weights, counts, pseudocount)
        fitted = self._components.updated(moments, {*frozen, "variances"} if "covariances" in frozen else frozen, 0.0)
        spreads = fitted._shared if isinstance(fitted, Gaussian) else fitted.covariances[:: fitted._sharers]
        means, spreads = fitted.means.reshape(self.means.shape), spreads.reshape(self.covariances.shape)
        # Not through the constructor, which would build and check the components a second time.
        other = GaussianMixture.__new__(GaussianMixture)
        vars(other).update(vars(self), weights=read_only(weights), means=means, covariances=spreads, _components=fitted)
        return other

    def _succeeded_by(self, other: Self) -> Self:
        self._components._succeeded_by(other._components)  # type: ignore[arg-type]
        return super()._succeeded_by(other)

    def _with_components(self, components: Gaussian | FullGaussian) -> Self:
        if components is self._components:
            return self
        other = copy(self)
        other._components = components
        return other

    def _floored(self, observations: Array) -> Self:
        return self._with_components(self._components._floored(self._rows(observations)))

    def _widened(self) -> Self:
        return self._with_components(self._components._widened())

    def _spikes_are_routine(self) -> bool:
        return True

    def _at_floor(self) -> bool:
        return self._components._at_floor()

    def _blocks(self) -> dict[str, Block]:
        axes: list[Axis] = ["state", Labels("component", self.weights.shape[1]), self.columns, self.columns]
        spread_axes = self._axes() if self.covariance == "tied" else axes[: self.covariances.ndim]
        spread_range = "positive" if isinstance(self._components, Gaussian) else "covariance"
        return {
            "weights": Block(self.weights, "simplex", axes[:2]),
            "means": Block(self.means, "real", axes[: self.means.ndim]),
            "covariances": Block(self.covariances, spread_range, spread_axes),
        }

    def _parameters(self, states: Labels) -> list[Parameter]:
        return [
            (name, block.values, [axis if isinstance(axis, Labels) else states for axis in block.axes])
            for name, block in self._blocks().items()
        ]

    def _scores(self, statistics: Array) -> dict[str, Matrix]:
        counts, moments = statistics
        of_means, of_spreads = map(np.asarray, self._components._scores(moments).values())
        if self.covariance == "tied":
            of_spreads = of_spreads.reshape(*self.weights.shape, -1).sum(axis=1)
        return {
            "weights": counts,
            "means": of_means.reshape(self.means.shape),
            "covariances": of_spreads.reshape(self.covariances.shape),
        }

    @classmethod
    def guess(
        cls,
        observations: Observations,
        n_states: int,
        rng: np.random.Generator,
        *,
        components: int = 2,
        covariance: str = "full",
    ) -> "GaussianMixture":
        """A random start for fitting, from k-means. Clusters that follow each other in time go to the same state."""
        form, shape = covariance_form(covariance), (n_states, checks.whole_number(components, "components"))
        rows = numeric.rows_of(observations, None)
        # Sorted, so that the clusters do not depend on the order in which sequences are given.
        clusters = Gaussian.guess(rows[rows[:, 0].argsort()], n_states * components, rng)
        order = grouped(clusters.log_likelihoods(rows[:_IN_TIME]), n_states, rng)
        form = "spherical" if rows.shape[1] == 1 and form != "tied" else form
        variances = clusters.variances[order].reshape(*shape, -1)
        matrices: Any = variances[..., None] * np.eye(variances.shape[2])
        spreads = {
            "full": matrices,
            "tied": matrices.mean(axis=1),
            "diagonal": variances,
            "spherical": variances.mean(axis=2),
        }
        weights = np.full(shape, 1 / components)
        return cls(weights, clusters.means[order], spreads[form], covariance=form)._named_after(observations)

    def __repr__(self) -> str:
        components = counted(self.weights.shape[1], f"{self.covariance} component")
        return f"GaussianMixture({components}, {counted(len(self.columns), 'dimension')})"
