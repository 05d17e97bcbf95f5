"""Fit a model to observations, by Baum-Welch."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Seed
from trackdown.core.errors import ConvergenceWarning, InputError
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import heeding, stoppable
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.threads import parallel_map
from trackdown.hmm.emissions.base import Emission, Family
from trackdown.hmm.emissions.sensors import Sensors
from trackdown.hmm.learning.baum_welch import Fit, Trainer
from trackdown.hmm.model import HMM
from trackdown.hmm.reading.containers import columns_of
from trackdown.hmm.reading.observations import read_without_model

# Every restart gets this many iterations, and only the best few go on to the end.
_TRIAL_ITERATIONS = 30
_FINALISTS = 3
_MORE_ROUNDS = 3  # Of new starts, while every fit has a spike.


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
    trainer = Trainer(model, observations, lengths, frozen, pseudocount)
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
    trainer = Trainer(model, observations, lengths, frozen, pseudocount)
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
    trainer = Trainer(models[0], observations, lengths, (), pseudocount)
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
