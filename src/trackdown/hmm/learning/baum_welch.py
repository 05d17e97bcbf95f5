"""The Baum-Welch algorithm: expectation-maximisation (EM) for a hidden Markov model.

The E step runs forward-backward. It finds gamma[t](i), the probability of state i at step t, and xi[t](i, j), that of
going from i to j after it. The M step takes those expected counts as if they had been observed:

    start(i)   in proportion to   gamma[0](i), summed over the sequences
    A[i, j]    in proportion to   xi[t](i, j), summed over the steps
    emission   the likeliest one, where step t counts for state i with the weight gamma[t](i)

Without pseudocounts, no iteration lowers the likelihood.

Source: Baum, Petrie, Soules and Weiss (1970), in the notation of Rabiner's tutorial on hidden Markov models (1989).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from math import inf
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import checkpoint
from trackdown.core.running.progress import Progress
from trackdown.hmm.chains.chain import Chain
from trackdown.hmm.chains.layout import Layout
from trackdown.hmm.emissions.base import Family, updated
from trackdown.hmm.emissions.given import LogLikelihoods
from trackdown.hmm.inference import two_filter
from trackdown.hmm.inference.arguments import Stretch
from trackdown.hmm.learning.result import Fit
from trackdown.hmm.learning.tables import reestimated
from trackdown.hmm.model import HMM
from trackdown.hmm.reading.containers import Observations
from trackdown.hmm.reading.observations import rereadable
from trackdown.hmm.reading.sequences import Batch, over_batches

_CHAIN = {"start", "transition"}
_NO_STATISTICS = np.zeros(0)


class Expectations(NamedTuple):
    """What the E step finds. Those of several batches add up, field by field."""

    log_likelihood: float
    starts: Floats
    transitions: Floats
    statistics: Array


@dataclass(frozen=True)
class Stopping:
    """When to stop iterating, and whom to tell until then."""

    tolerance: float
    max_iterations: int
    progress: Progress

    def __post_init__(self) -> None:
        checks.whole_number(self.max_iterations, "max_iterations")
        if not self.tolerance >= 0:
            raise InputError(f"tolerance must be 0 or more, not {self.tolerance}")


class BaumWelch:
    """The observations and settings of one fit. They serve any model of the same form as the `first`."""

    def __init__(
        self,
        first: HMM,
        observations: Observations,
        lengths: ArrayLike | None,
        frozen: Iterable[str] | str,
        pseudocount: float,
    ) -> None:
        if not 0 <= pseudocount < inf:
            raise InputError(f"pseudocount must be 0 or more, not {pseudocount}")
        self._first = first
        self._pseudocount = pseudocount
        self._frozen = _frozen_parameters(first, [frozen] if isinstance(frozen, str) else list(frozen))
        free = {name: size for name, size in first._free_parameters.items() if name not in self._frozen}
        self._fits_emission = bool(free.keys() - _CHAIN)
        self._n_parameters = sum(free.values())
        self._observations = rereadable(observations)
        self.prepared, self._bounds = first._read(self._observations, lengths)
        self._n_observations = len(self.prepared)

    def run(self, model: HMM, stopping: Stopping, past: tuple[float, ...] = ()) -> Fit:
        """Iterate from `model`. `past` has the log-likelihoods of the models that led to it."""
        history = list(past)
        least_gain = stopping.tolerance * self._n_observations
        while True:
            checkpoint()
            expectations = self.e_step(model)
            better = self.m_step(model, expectations)
            history.append(expectations.log_likelihood)
            stopping.progress(f"Fitting: log-likelihood {history[-1]:.6g}", len(history) - 1, stopping.max_iterations)
            converged = len(history) > 2 and all(abs(history[k] - history[k - 1]) <= least_gain for k in (-1, -2))
            if converged or len(history) > stopping.max_iterations:
                return Fit(model, tuple(history), converged, self._n_parameters, self._n_observations)
            model = better

    def e_step(self, model: HMM) -> Expectations:
        """The expected counts under `model`, and its log-likelihood."""
        family = self._family(model)

        def of_batch(chain: Layout, batch: Batch) -> Expectations:
            observations = self.prepared[batch.steps]
            stretch = Stretch(model._packed_start, chain, model.emission, observations, batch)
            beliefs = np.empty((len(observations) + 1, chain.n_states))  # `two_filter` needs a spare row.
            totals, transitions = two_filter.smoothed(stretch, beliefs, count="transition" not in self._frozen)
            gamma = beliefs[:-1]
            statistics = family.statistics(observations, gamma) if family else _NO_STATISTICS
            if len(totals) == 1:
                return Expectations(totals.item(), gamma[0].copy(), transitions, statistics)
            return Expectations(float(totals.sum()), gamma[batch.bounds[:-1]].sum(axis=0), transitions, statistics)

        return over_batches(of_batch, self._bounds, model.chain._layout, _summed)

    def m_step(self, model: HMM, expectations: Expectations) -> HMM:
        """The likeliest model for the expected counts. What is frozen stays as it is in `model`."""
        start, chain, emission = model.start, model.chain, model.emission
        if "start" not in self._frozen:
            start = reestimated(start[None], expectations.starts[None], self._pseudocount)[0]
        if "transition" not in self._frozen:
            counts = chain._layout.as_matrix(expectations.transitions)
            chain = Chain(reestimated(chain.matrix(), counts, self._pseudocount), states=model.states)
        if family := self._family(model):
            emission = updated(family, expectations.statistics, self._frozen, self._pseudocount)
        better = HMM(start, chain, emission, states=model.states)
        better._free_parameters = model._free_parameters
        return better

    def without_spikes(self, result: Fit, stopping: Stopping) -> Fit:
        """Widen each state that has shrunk onto one value, and fit again from there."""
        while isinstance(old := result.model.emission, Family) and (widened := old._widened()) is not old:
            model = result.model._with_emission(widened)
            result = self.run(self.m_step(model, self.e_step(model)), stopping)
        return result

    def ready(self, model: HMM) -> HMM:
        """`model`, with what its emission takes from the observations: the columns' names, and its limits."""
        if not isinstance(model.emission, Family):
            return model
        emission = model.emission._named_after(self._observations)
        return model._with_emission(emission._floored(self.prepared) if self._fits_emission else emission)

    def discount_missing(self) -> None:
        """Do not count missing steps. Drop those that end a sequence, which say nothing and would slow the fit."""
        observed = self._first.emission.observed(self.prepared)
        self._n_observations = int(observed.sum())
        if not self._n_observations:
            raise InputError("all observations are missing")
        if observed[self._bounds[1:] - 1].all() or self._first.chain.varying:
            return
        steps, firsts = np.arange(len(observed)), self._bounds[:-1]
        # Just after each sequence's last observation, or 0 if it has none.
        ends = np.maximum.reduceat(np.where(observed, steps + 1, 0), firsts)
        self.prepared = self.prepared[steps < np.repeat(ends, np.diff(self._bounds))]
        self._bounds = np.append(0, np.cumsum((ends - firsts)[ends > 0]))

    def _family(self, model: HMM) -> Family | None:
        """The emission, if any of it is to be fitted."""
        emission = model.emission
        return emission if self._fits_emission and isinstance(emission, Family) else None


def _summed(batches: Iterator[Expectations]) -> Expectations:
    return reduce(lambda one, other: Expectations(*map(add, one, other)), batches)


def _frozen_parameters(model: HMM, names: list[str]) -> set[str]:
    """The parameters that `names` stand for. What cannot be fitted must be among them."""
    emission, parameters = model.emission, list(model._free_parameters)
    if isinstance(emission, Family):
        unfitted = emission._unfitted()
    else:
        unfitted = [] if isinstance(emission, LogLikelihoods) else ["emission"]
    frozen: set[str] = set()
    for name in names:
        matches = {key for key in parameters + unfitted if key == name or key.startswith(f"{name}.")}
        if not matches and name != "emission":
            raise InputError(f"cannot freeze {name!r}; choose from emission, {', '.join(parameters)}")
        frozen |= matches or set(parameters + unfitted) - _CHAIN
    if model.chain.varying and "transition" not in frozen:
        raise InputError("time-varying transitions cannot be fitted; pass frozen='transition'")
    if loose := [name for name in unfitted if name not in frozen]:
        raise InputError(
            f"{loose[0]!r} is no Family, and so cannot be fitted; pass frozen={loose[0]!r} to fit the rest"
        )
    return frozen
