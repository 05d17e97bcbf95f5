"""Fit a model to observations, by Baum-Welch."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import inf, log
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core import checks
from trackdown.core.arrays import Array, Seed
from trackdown.core.errors import ConvergenceWarning, InputError
from trackdown.core.interrupts import checkpoint, heeding, stoppable
from trackdown.core.progress import Progress, silent
from trackdown.core.seeding import generator
from trackdown.core.threads import parallel_map
from trackdown.hmm import halves
from trackdown.hmm.chain import Chain
from trackdown.hmm.containers import columns_of
from trackdown.hmm.emissions.base import Emission, Family, bundle, updated
from trackdown.hmm.emissions.given import LogLikelihoods
from trackdown.hmm.emissions.sensors import Sensors
from trackdown.hmm.model import HMM
from trackdown.hmm.observations import read_without_model, rereadable
from trackdown.hmm.sequences import Batch, over_batches
from trackdown.hmm.tables import reestimated

# Every restart gets this many iterations, and only the best few go on to the end.
_TRIAL_ITERATIONS = 30
_FINALISTS = 3
_CHAIN = {"start", "transition"}
_MORE_ROUNDS = 3  # Of new starts, while every fit has a spike.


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


def fit(
    model: HMM,
    observations: Any,
    lengths: ArrayLike | None = None,
    *,
    frozen: Iterable[str] | str = (),
    pseudocount: float = 0.0,
    tolerance: float = 1e-9,
    max_iterations: int = 1000,
    progress: Progress = silent,
) -> Fit:
    """Improve `model` to a local maximum of the likelihood. Its zeros stay zero, and sparse stays sparse.

    If a Gaussian state shrinks onto one value amid those of another, it is widened, and the fit and its `history`
    begin again from there.

    Parameters
    ----------
    frozen
        What to keep: "start", "transition", "emission", or the emission's parameters, such as "variances".
        Within `Sensors`, a sensor's name or "name.parameter".
    pseudocount
        Added to the count of each nonzero probability: of the start, the transitions and the symbols.
    tolerance
        Stop when two iterations in a row change the log-likelihood by less than this for each observation.
    max_iterations
        Stop here in any case, with a `ConvergenceWarning`.
    """
    trainer = _Trainer(model, observations, lengths, frozen, pseudocount)
    trainer.count_observations()
    _check_limits(tolerance, max_iterations)
    result = trainer.run(trainer.ready(model), (), tolerance, max_iterations, progress)
    return _warned(trainer.without_spikes(result, tolerance, max_iterations, progress))


def em_step(
    model: HMM,
    observations: Any,
    lengths: ArrayLike | None = None,
    *,
    frozen: Iterable[str] | str = (),
    pseudocount: float = 0.0,
) -> tuple[HMM, float]:
    """One iteration of `fit`. Returns the new model, and the log-likelihood of the old one."""
    trainer = _Trainer(model, observations, lengths, frozen, pseudocount)
    return trainer.step(trainer.ready(model))


def learn(
    observations: Any,
    lengths: ArrayLike | None = None,
    *,
    n_states: int,
    emission: type[Family] | Mapping[str, type[Family]],
    restarts: int = 10,
    rng: Seed = 0,
    pseudocount: float = 0.0,
    tolerance: float = 1e-9,
    max_iterations: int = 1000,
    progress: Progress = silent,
) -> Fit:
    """Fit a model from nothing, and return the best of several random starts. The other options are `fit`'s.

    A fit in which a state has shrunk onto one value amid those of another is passed over, and more starts are tried.

    Parameters
    ----------
    emission
        A family, such as `Gaussian`. For several sensors a mapping to families, with observations in columns.
    """
    rng = generator(rng)
    n = checks.whole_number(n_states, "n_states")
    _check_limits(tolerance, max_iterations)
    observations, lengths = read_without_model(emission, observations, lengths)

    def first_model(restart: int) -> HMM:
        # Most series have states that last; every third start is open to those that alternate.
        stay = 0.0 if restart % 3 == 2 else 0.8
        transition = stay * np.eye(n) + (1 - stay) * rng.dirichlet(np.full(n, 3.0), n)
        return HMM(np.full(n, 1 / n), transition, _guess(emission, observations, n, rng))

    models = [first_model(restart) for restart in range(checks.whole_number(restarts, "restarts"))]
    trainer = _Trainer(models[0], observations, lengths, (), pseudocount)
    trainer.count_observations()
    # Threads pay only where the kernels, which release the GIL, take most of an iteration.
    threaded = len(trainer.prepared) * n > 20_000
    each: Callable[..., Iterable[Fit]] = parallel_map if threaded else map

    def attempt(model: HMM) -> Fit:
        return trainer.run(trainer.ready(model), (), tolerance, min(_TRIAL_ITERATIONS, max_iterations), silent)

    def finish(trial: Fit) -> Fit:
        if trial.converged:
            return trial
        return trainer.run(trial.model, trial.history[:-1], tolerance, max_iterations, progress)

    def best_of(starts: list[HMM]) -> Fit:
        trials = []
        for trial in each(heeding(attempt), starts):
            trials.append(trial)
            progress("Trying starts", len(trials), len(starts))
        trials.sort(key=_merit, reverse=True)
        fits = list(each(heeding(finish), trials[:_FINALISTS]))
        if any(_has_spike(done.model) for done in fits):
            fits += each(heeding(finish), [trial for trial in trials[_FINALISTS:] if not _has_spike(trial.model)])
        return max(fits, key=_merit)

    def search() -> Fit:
        best = best_of(models)
        for _ in range(_MORE_ROUNDS):
            if _has_spike(best.model):
                best = max(best, best_of([first_model(restart) for restart in range(restarts)]), key=_merit)
        return trainer.without_spikes(best, tolerance, max_iterations, progress)

    return _warned(stoppable(search, brief=not threaded))


def _check_limits(tolerance: float, max_iterations: int) -> None:
    checks.whole_number(max_iterations, "max_iterations")
    if not tolerance >= 0:
        raise InputError(f"tolerance must be 0 or more, not {tolerance}")


def _has_spike(model: HMM) -> bool:
    return isinstance(model.emission, Family) and model.emission.widened() is not model.emission


def _merit(result: Fit) -> tuple[bool, float]:
    return not _has_spike(result.model), result.log_likelihood


def _guess(family: Any, observations: Any, n_states: int, rng: np.random.Generator) -> Emission:
    if isinstance(family, Mapping):
        columns = columns_of(observations) or {}
        if absent := [name for name in family if name not in columns]:
            raise InputError(f"the observations have no column {absent[0]!r}")
        return Sensors(**{name: _guess(part, columns[name], n_states, rng) for name, part in family.items()})
    if not hasattr(family, "guess"):
        raise InputError(f"emission must be Categorical, Gaussian, FullGaussian, Poisson or a mapping, not {family!r}")
    guessed: Emission = family.guess(observations, n_states, rng)
    return guessed


def _warned(result: Fit) -> Fit:
    if not result.converged:
        gain = result.history[-1] - result.history[-2]
        message = f"the fit has not converged in {result.iterations} iterations; the last one gained {gain:.3g}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return result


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


class _Trainer:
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
            totals, moves = halves.smooth(
                model.packed_start, chain, emission, observations, batch, beliefs, count=counts
            )
            emitted = family.statistics(observations, beliefs[:-1]) if family else np.zeros(0)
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
