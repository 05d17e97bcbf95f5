"""The iterations of Baum-Welch over one set of observations."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf, log
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.core.running.interrupts import checkpoint
from trackdown.core.running.progress import Progress
from trackdown.hmm.chains.chain import Chain
from trackdown.hmm.emissions.base import Family, bundle, updated
from trackdown.hmm.emissions.given import LogLikelihoods
from trackdown.hmm.inference import two_filter
from trackdown.hmm.learning.tables import reestimated
from trackdown.hmm.model import HMM
from trackdown.hmm.reading.observations import rereadable
from trackdown.hmm.reading.sequences import Batch, over_batches

_CHAIN = {"start", "transition"}


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted `model`. `history` has the log-likelihood of the first model, and after each iteration.

    `n_observations` counts the steps that are not missing.
    """

    model: HMM
    history: tuple[float, ...] = field(repr=False)
    converged: bool
    n_parameters: int
    n_observations: int

    @property
    def log_likelihood(self) -> float:
        """Of the observations under `model`."""
        return self.history[-1]

    @property
    def iterations(self) -> int:
        """How many times the model was updated."""
        return len(self.history) - 1

    @property
    def aic(self) -> float:
        """Akaike's criterion; lower is better. Frozen parameters and kept zeros do not count."""
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian criterion; lower is better."""
        return log(self.n_observations) * self.n_parameters - 2 * self.log_likelihood

    def __repr__(self) -> str:
        outcome = "converged" if self.converged else "NOT converged"
        return f"Fit(log_likelihood={self.log_likelihood:.6f}, {outcome} after {self.iterations} iterations)"


def _frozen_parameters(model: HMM, names: list[str]) -> set[str]:
    """The parameters that `names` stand for. What cannot be fitted must be among them."""
    emission, parameters = model.emission, list(model.free_parameters)
    if isinstance(emission, Family):
        unfitted = emission.unfitted()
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


class Trainer:
    """The observations and settings of one fit."""

    def __init__(
        self, model: HMM, observations: Any, lengths: ArrayLike | None, frozen: Iterable[str] | str, pseudocount: float
    ) -> None:
        if not 0 <= pseudocount < inf:
            raise InputError(f"pseudocount must be 0 or more, not {pseudocount}")
        self.pseudocount = pseudocount
        self.frozen = _frozen_parameters(model, [frozen] if isinstance(frozen, str) else list(frozen))
        self.fits_emission = not self.frozen >= set(model.free_parameters) - _CHAIN
        self.n_parameters = sum(size for name, size in model.free_parameters.items() if name not in self.frozen)
        self.observations = rereadable(observations)
        self.prepared, self.bounds = model.split(self.observations, lengths)
        self.n_observations = len(self.prepared)
        self._first = model

    def count_observations(self) -> None:
        """Leave out missing steps. Those that end a sequence say nothing at all, and would only slow the fit."""
        observed = self._first.emission.observed(self.prepared)
        self.n_observations = int(observed.sum())
        if not self.n_observations:
            raise InputError("all observations are missing")
        if not observed[self.bounds[1:] - 1].all() and not self._first.chain.varying:
            steps, firsts = np.arange(len(observed)), self.bounds[:-1]
            ends = np.maximum.reduceat(np.where(observed, steps + 1, 0), firsts)
            self.prepared = self.prepared[steps < np.repeat(ends, np.diff(self.bounds))]
            self.bounds = np.append(0, np.cumsum((ends - firsts)[ends > 0]))

    def ready(self, model: HMM) -> HMM:
        """`model`, with what its emission takes from the observations: the columns' names, and its limits."""
        if not isinstance(model.emission, Family):
            return model
        emission = model.emission.named_after(self.observations)
        return model.with_emission(emission.floored(self.prepared) if self.fits_emission else emission)

    def run(self, model: HMM, past: tuple[float, ...], tolerance: float, iterations: int, progress: Progress) -> Fit:
        history = list(past)
        while True:
            checkpoint()
            better, log_likelihood = self.step(model)
            history.append(log_likelihood)
            progress(f"Fitting: log-likelihood {log_likelihood:.6g}", len(history) - 1, iterations)
            converged = len(history) > 2 and np.abs(np.diff(history[-3:])).max() <= tolerance * self.n_observations
            if converged or len(history) > iterations:
                return Fit(model, tuple(history), bool(converged), self.n_parameters, self.n_observations)
            model = better

    def without_spikes(self, result: Fit, tolerance: float, iterations: int, progress: Progress) -> Fit:
        """Widen each state that has shrunk onto one value, and fit again from there."""
        while isinstance(old := result.model.emission, Family) and (widened := old.widened()) is not old:
            first, _ = self.step(result.model.with_emission(widened))
            result = self.run(first, (), tolerance, iterations, progress)
        return result

    def step(self, model: HMM) -> tuple[HMM, float]:
        chain, emission = model.chain, model.emission
        family = emission if self.fits_emission and isinstance(emission, Family) else None

        def expect(chain: Chain, batch: Batch) -> Array:
            observations = self.prepared[batch.steps]
            beliefs = np.empty((len(observations) + 1, model.n_states))
            counts = "transition" not in self.frozen
            totals, moves = two_filter.smooth(
                model.packed_start, chain, emission, observations, batch, beliefs, count=counts
            )
            emitted = family.statistics(observations, beliefs[:-1]) if family else np.zeros(0)
            if len(totals) == 1:
                return bundle([totals[0], beliefs[0].copy(), moves, emitted])
            return bundle([totals.sum(), beliefs[batch.bounds[:-1]].sum(axis=0), moves, emitted])

        log_likelihood, firsts, moves, emitted = over_batches(
            expect, self.bounds, chain, lambda parts: sum(parts, next(parts))
        )
        start, transition = model.start, chain
        if "start" not in self.frozen:
            start = reestimated(start[None], firsts[None], self.pseudocount)[0]
        if "transition" not in self.frozen:
            transition = Chain(
                reestimated(chain.matrix(), chain.from_back(moves), self.pseudocount), states=model.states
            )
        if family:
            emission = updated(family, emitted, self.frozen, self.pseudocount)
        better = HMM(start, transition, emission, states=model.states)
        better.free_parameters = model.free_parameters
        return better, float(log_likelihood)
