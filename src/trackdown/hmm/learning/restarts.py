"""Fit a model from nothing: `baum_welch` from several random starts, since each finds only a local maximum.

Every start gets a short trial, and only the best few go on to the end. A *spike* is a Gaussian state that has shrunk
onto one value (see `emissions.collapse`). Any fit without one beats any fit with one.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Seed
from trackdown.core.errors import InputError
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import heeding, stoppable
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.threads import parallel_map
from trackdown.hmm.emissions.base import Emission, Family
from trackdown.hmm.emissions.sensors import Sensors
from trackdown.hmm.learning.baum_welch import BaumWelch, Stopping
from trackdown.hmm.learning.fitting import warned
from trackdown.hmm.learning.result import Fit
from trackdown.hmm.model import HMM
from trackdown.hmm.reading.containers import Observations, columns_of
from trackdown.hmm.reading.observations import read_without_model

_TRIAL_ITERATIONS = 30
_FINALISTS = 3
_MORE_ROUNDS = 3  # Of new starts, while every fit has a spike.
# Threads pay only where the kernels, which release the GIL, take most of an iteration.
_BELIEFS_FOR_THREADS = 20_000


def learn(
    observations: Observations,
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
    """Fit a model from nothing, by the Baum-Welch algorithm from several random starts.

    A fit in which a state has shrunk onto one value amid those of another is passed over, and more starts are tried.

    Parameters
    ----------
    observations
        One sequence, or a list of them.
    lengths : list of int, optional
        Splits `observations` into sequences.
    n_states : int
    emission : class, or mapping of classes
        A family, such as `Gaussian`. For several sensors, a family for each column of the observations.
    restarts : int
        How many starts to try.
    rng : int or numpy.random.Generator
    pseudocount, tolerance, max_iterations, progress
        As for `fit`.

    Returns
    -------
    Fit
        The best of the local maxima that were found.
    """
    rng = generator(rng)
    n = checks.whole_number(n_states, "n_states")
    stopping = Stopping(tolerance, max_iterations, progress)
    observations, lengths = read_without_model(emission, observations, lengths)
    checks.whole_number(restarts, "restarts")

    def random_starts() -> list[HMM]:
        return [_random_start(emission, observations, n, restart, rng) for restart in range(restarts)]

    starts = random_starts()
    baum_welch = BaumWelch(starts[0], observations, lengths, (), pseudocount)
    baum_welch.discount_missing()
    threaded = len(baum_welch.prepared) * n > _BELIEFS_FOR_THREADS

    def search() -> Fit:
        best = _best_of(starts, baum_welch, stopping, threaded)
        for _ in range(_MORE_ROUNDS):
            if _has_spike(best):
                best = max(best, _best_of(random_starts(), baum_welch, stopping, threaded), key=_merit)
        return baum_welch.without_spikes(best, stopping)

    return warned(stoppable(search, brief=not threaded))


def _best_of(starts: list[HMM], baum_welch: BaumWelch, stopping: Stopping, threaded: bool) -> Fit:
    each: Callable[..., Iterable[Fit]] = parallel_map if threaded else map
    briefly = Stopping(stopping.tolerance, min(_TRIAL_ITERATIONS, stopping.max_iterations), silent)

    def attempt(start: HMM) -> Fit:
        return baum_welch.run(baum_welch.ready(start), briefly)

    def finish(trial: Fit) -> Fit:
        return trial if trial.converged else baum_welch.run(trial.model, stopping, trial.history[:-1])

    trials = []
    for trial in each(heeding(attempt), starts):
        trials.append(trial)
        stopping.progress("Trying starts", len(trials), len(starts))
    trials.sort(key=_merit, reverse=True)
    fits = list(each(heeding(finish), trials[:_FINALISTS]))
    if any(map(_has_spike, fits)):
        fits += each(heeding(finish), [trial for trial in trials[_FINALISTS:] if not _has_spike(trial)])
    return max(fits, key=_merit)


def _has_spike(result: Fit) -> bool:
    emission = result.model.emission
    return isinstance(emission, Family) and emission._widened() is not emission


def _merit(result: Fit) -> tuple[bool, float]:
    return not _has_spike(result), result.log_likelihood


def _random_start(family: Any, observations: Observations, n: int, restart: int, rng: np.random.Generator) -> HMM:
    # Most series have states that last; every third start is open to those that alternate.
    stay = 0.0 if restart % 3 == 2 else 0.8
    transition = stay * np.eye(n) + (1 - stay) * rng.dirichlet(np.full(n, 3.0), n)
    return HMM(np.full(n, 1 / n), transition, _guess(family, observations, n, rng))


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
