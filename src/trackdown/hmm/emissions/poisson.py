"""States that emit counts."""

from collections.abc import Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Floats, Ints, frozen
from trackdown.core.errors import InputError
from trackdown.core.threads import spans
from trackdown.hmm.emissions import numeric
from trackdown.hmm.emissions.base import Family, Moments, built_in


@built_in
class Poisson(Family):
    """Counts with mean `rates`, which is (states,) or, for independent counts, (states, dimensions).

    NaN, None and masked entries are missing.
    """

    def __init__(self, rates: ArrayLike) -> None:
        self.rates = frozen(numeric.by_state(rates, "rates"))
        if self.rates.min() < 0:
            raise InputError(f"rates{np.argwhere(self.rates < 0)[0].tolist()} is negative")
        self.n_states = len(self.rates)
        self._rates = self.rates.reshape(self.n_states, -1)

    def prepare(self, observations: Any) -> Floats:
        rows = numeric.rows_of(observations, self._rates.shape[1])
        for span in spans(len(rows), 2**16):
            part = rows[span]
            numeric.refuse(part, (part < 0) | (np.floor(part) < part), "is not a count", first_step=span.start)
        return rows

    def log_likelihoods(self, observations: Array) -> Floats:
        from scipy.special import gammaln

        known = 1.0 * ~np.isnan(observations)
        counts = np.fmax(observations, 0)
        never = self._rates == 0
        weights = np.hstack([np.log(self._rates + never), -self._rates]).T
        logs: Floats = np.hstack([counts, known]) @ weights
        logs -= gammaln(counts + 1).sum(axis=1, keepdims=True)
        if never.any():
            logs[(counts > 0) @ never.T] = -np.inf
        return logs

    def log_table(self, observations: Array) -> tuple[Floats, Ints]:
        largest = np.fmax.reduce(observations, axis=None)
        if observations.shape[1] > 1 or not 2 * largest < len(observations):
            return super().log_table(observations)
        # Counts repeat, so each is worked out once.
        listed = np.append(np.arange(largest + 1), np.nan)[:, None]
        return self.log_likelihoods(listed), np.fmin(observations[:, 0], largest + 1).astype(np.intp)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        return np.asarray(rng.poisson(self.rates[states]))

    def expected(self, beliefs: Floats) -> Moments:
        return Moments.of_mixture(beliefs, self.rates, self.rates)

    def arguments(self) -> dict[str, Any]:
        return {"rates": self.rates}

    def free_parameters(self) -> dict[str, int]:
        return {"rates": int(np.count_nonzero(self.rates))}

    def statistics(self, observations: Array, posteriors: Floats) -> Array:
        return np.asarray(posteriors.T @ np.hstack([~np.isnan(observations), np.fmax(observations, 0)]))

    def updated(self, statistics: Array, frozen: Set[str], pseudocount: float) -> "Poisson":
        weights, totals = np.hsplit(statistics, 2)
        changed = (weights > 1e-300) & ("rates" not in frozen)
        return Poisson(np.divide(totals, weights, out=self._rates.copy(), where=changed).reshape(self.rates.shape))

    @classmethod
    def guess(cls, observations: Any, n_states: int, rng: np.random.Generator) -> "Poisson":
        """A random start for fitting, from k-means."""
        rates = np.abs(numeric.centres(numeric.rows_of(observations, None), n_states, rng)[0]) + 0.01
        return cls(rates if rates.shape[1] > 1 else rates[:, 0])

    def __repr__(self) -> str:
        return f"Poisson({self._rates.shape[1]} dimensions)"
