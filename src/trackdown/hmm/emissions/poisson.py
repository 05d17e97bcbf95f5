"""States that emit counts."""

from collections.abc import Hashable, Iterable, Set

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints, Matrix, kernel_array
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.reading.inputs import TableLike, VectorLike
from trackdown.core.running.threads import spans
from trackdown.hmm.emissions import kmeans, numeric
from trackdown.hmm.emissions.base import Block, LogTable, built_in, checked_posteriors
from trackdown.hmm.emissions.counts import LARGE_COUNT, PoissonLaw
from trackdown.hmm.emissions.ranges import SUPPORTS
from trackdown.hmm.emissions.special import special
from trackdown.hmm.forecasts import Moments
from trackdown.hmm.reading.containers import Observations
from trackdown.hmm.reading.indices import checked_indices


@built_in("rates", "columns")
class Poisson(numeric.Numeric):
    """Counts, or vectors of independent counts. NaN, None and masked entries are missing.

    Parameters
    ----------
    rates : (states,) or (states, dimensions)
        The mean counts.
    columns : iterable, optional
        The names of the dimensions, by which data frames are read.

    Attributes
    ----------
    rates : (states,) or (states, dimensions) array
    columns : Labels
    """

    def __init__(self, rates: VectorLike | TableLike, *, columns: Iterable[Hashable] | None = None) -> None:
        self.rates = self._read_centres(rates, "rates", columns)
        if self.rates.min() < 0:
            raise InputError(f"rates{np.argwhere(self.rates < 0)[0].tolist()} is negative")
        self._rates = self.rates.reshape(self.n_states, -1)

    def _parameters_of(self, states: Ints) -> dict[str, Floats]:
        return {"rates": self.rates[states]}

    def prepare(self, observations: Observations) -> Floats:
        rows = super().prepare(observations)
        outside, complaint = SUPPORTS["count"]
        for span in spans(len(rows), 2**16):
            numeric.refuse(rows[span], outside(rows[span]), complaint, first_step=span.start)
        return rows

    def log_likelihoods(self, observations: Array) -> Floats:
        observations = self._rows(observations)
        known = 1.0 * ~np.isnan(observations)
        counts = np.fmax(observations, 0)
        if counts.max(initial=0) > LARGE_COUNT:
            law, columns = PoissonLaw([1.0]), zip(observations.T, self._rates.T, strict=True)
            return np.asarray(sum(law._log_density(y[:, None], rate=rates) for y, rates in columns))
        never = self._rates == 0
        weights = np.hstack([np.log(self._rates + never), -self._rates]).T
        logs: Floats = np.hstack([counts, known]) @ weights
        logs -= special.gammaln(counts + 1).sum(axis=1, keepdims=True)
        if never.any():
            logs[(counts > 0) @ never.T] = -np.inf
        return logs

    def _log_table(self, observations: Array) -> LogTable:
        observations = self._rows(observations)
        largest = np.fmax.reduce(observations, axis=None)
        if type(self) is not Poisson or observations.shape[1] > 1 or not 2 * largest < len(observations):
            return super()._log_table(observations)
        # Counts repeat, so each is worked out once. The last row is for a missing one.
        listed = np.append(np.arange(largest + 1), np.nan)[:, None]
        rows = np.fmin(observations[:, 0], largest + 1).astype(np.intp)
        return LogTable(kernel_array(self.log_likelihoods(listed)), rows, None, 0.0)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        return np.asarray(rng.poisson(self.rates[checked_indices(states, self.n_states, "states")]))

    def expected(self, beliefs: Floats) -> Moments:
        return Moments.of_mixture(beliefs, self.rates, self.rates, self.columns)

    def arguments(self) -> dict[str, object]:
        return {"rates": self.rates, "columns": self.columns.given()}

    def free_parameters(self) -> dict[str, int]:
        return {"rates": int(np.count_nonzero(self.rates))}

    def statistics(self, observations: Array, posteriors: Floats) -> Array:
        observations = self._rows(observations)
        posteriors = checked_posteriors(posteriors, len(observations), self.n_states)
        return np.asarray(posteriors.T @ np.hstack([~np.isnan(observations), np.fmax(observations, 0)]))

    def updated(self, statistics: Array, frozen: Set[str], pseudocount: float) -> "Poisson":
        weights, totals = np.hsplit(statistics, 2)
        changed = (weights > 1e-300) & ("rates" not in frozen)
        rates = np.divide(totals, weights, out=self._rates.copy(), where=changed)
        return self._succeeded_by(Poisson(rates.reshape(self.rates.shape), columns=self.columns))

    def _blocks(self) -> dict[str, Block]:
        return {"rates": Block(self.rates, "positive", self._axes()[: self.rates.ndim])}

    def _scores(self, statistics: Array) -> dict[str, Matrix]:
        weights, totals = np.hsplit(statistics, 2)
        return {"rates": (totals / np.maximum(self._rates, 1e-300) - weights).reshape(self.rates.shape)}

    def _as_law(self) -> PoissonLaw | None:
        return PoissonLaw(np.maximum(self.rates.ravel(), 1e-300)) if len(self.columns) == 1 else None

    def _cdfs(self, observations: Array) -> tuple[Floats, Floats]:
        return PoissonLaw([1.0])._cdf(self._rows(observations)[:, None], rate=self._rates)

    @classmethod
    def guess(cls, observations: Observations, n_states: int, rng: np.random.Generator) -> "Poisson":
        """A random start for fitting, from k-means."""
        rates = np.abs(kmeans.centres(numeric.rows_of(observations, None), n_states, rng)[0]) + 0.01
        return cls(rates if rates.shape[1] > 1 else rates[:, 0])._named_after(observations)

    def __repr__(self) -> str:
        return f"Poisson({counted(len(self.columns), 'dimension')})"
