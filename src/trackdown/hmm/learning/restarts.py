"""Fit a model from nothing, from several random `starts`, since a climb finds only a local maximum.

Every start gets a short trial, and only the best few go on to the end. A *spike* is a state that has shrunk onto one
value (see `emissions.collapse`). Any fit without one beats any fit with one, unless it wastes a state.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from trackdown.core.arrays import Seed
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import heeding, stoppable
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.threads import parallel_map
from trackdown.hmm.emissions.base import Family
from trackdown.hmm.learning.design import Design, Form, MeanCovariates, Names
from trackdown.hmm.learning.direct import Direct
from trackdown.hmm.learning.fitting import finished
from trackdown.hmm.learning.floored import Floored
from trackdown.hmm.learning.labels import states_named_by
from trackdown.hmm.learning.ordering import by_first_mean
from trackdown.hmm.learning.posing import Data, Method, StateLabels, chosen
from trackdown.hmm.learning.problem import Model, Problem, Run, Stopping
from trackdown.hmm.learning.result import Fit
from trackdown.hmm.learning.starts import Families, Starts
from trackdown.hmm.reading.containers import Observations
from trackdown.hmm.reading.observations import read_without_model
from trackdown.hmm.reading.rows import By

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
    emission: Families,
    by: By = None,
    covariates: Names = (),
    mean_covariates: MeanCovariates = (),
    order: int = 0,
    form: Form = "hamilton",
    shared: Names = (),
    stationary: bool = False,
    labels: StateLabels = None,
    prior: float = 0.0,
    pseudocount: float = 0.0,
    method: Method = "auto",
    restarts: int = 10,
    rng: Seed = 0,
    tolerance: float = 1e-9,
    max_iterations: int = 1000,
    progress: Progress = silent,
) -> Fit:
    """Fit a model from nothing, from several random starts.

    A fit in which a state has shrunk onto one value amid those of another is passed over, and more starts are tried.

    Parameters
    ----------
    observations
        One sequence, a list of them, or a table.
    lengths : list of int, optional
        Splits `observations` into sequences.
    n_states : int
    emission : class, or mapping of classes
        A family, such as `Gaussian`, for every column that no other option names. Or a family for each column.
    by, covariates, mean_covariates, order, form, shared, stationary, prior, pseudocount, method
        As for `fit`.
    labels : column name, or a state for each row
        The states that are known, which name those of the model. An unknown one is None, NaN or blank.
    restarts : int
        How many starts to try.
    rng : int or numpy.random.Generator
    tolerance, max_iterations, progress
        As for `fit`.

    Returns
    -------
    Fit
        The best of the local maxima that were found. Without labels, its states are in rising order of the first mean.
    """
    n = checks.whole_number(n_states, "n_states")
    checks.whole_number(restarts, "restarts")
    stopping = Stopping(tolerance, max_iterations, progress)
    design = Design.of(covariates, mean_covariates, order, form, shared, stationary)
    has_ids = by is not None or hasattr(observations, "ngroups")
    if not has_ids and not (design.all_covariates and isinstance(observations, list | tuple)):
        observations, lengths = read_without_model(emission, observations, lengths)
    named = emission if isinstance(emission, Mapping) else None
    data = Data((observations, lengths, by), design, labels, named, as_table=has_ids or labels is not None)
    known = data.labels(data.table.rows) if data.table else None
    starts = Starts(emission, data, design, states_named_by(known or [], n), generator(rng))
    problem = data.problem(starts.first, (), stationary=stationary, prior=prior).without_missing()
    climber: Any = chosen(problem, method, pseudocount)
    search = _Search(climber, problem, stopping, threaded=len(problem.prepared) * n > _BELIEFS_FOR_THREADS)
    result = stoppable(lambda: search.best(lambda: starts.several(restarts, problem)), brief=not search.threaded)
    if not known or all(label is None for label in known):
        result = replace(result, model=by_first_mean(result.model))
    return finished(result, problem)


class _Search:
    def __init__(self, climber: Any, problem: Problem, stopping: Stopping, *, threaded: bool) -> None:
        self._climber, self._problem, self._stopping, self.threaded = climber, problem, stopping, threaded
        self._met_spike = False

    def best(self, starts: Callable[[], list[Model]]) -> Run[Model]:
        """The best fit without a spike, from as many rounds of new `starts` as that takes."""
        first = starts()
        best = self._best_of(first)
        if isinstance(self._climber, Direct):
            if not self._met_spike:
                return best
            # The starts that escaped may have done so by a poor fit, so all are tried again with floors.
            escaped = [] if self._climber.has_spike(best) else [best]
            self._climber = Floored(self._problem)
            best = max([*escaped, self._best_of(first)], key=self._merit)
        climber = self._climber
        for _ in range(_MORE_ROUNDS):
            if climber.has_spike(best):
                best = max(best, self._best_of(starts()), key=self._merit)
        result: Run[Model] = climber.without_spikes(best, self._stopping)
        return result

    def _best_of(self, starts: list[Model]) -> Run[Model]:
        climber, stopping = self._climber, self._stopping
        each: Callable[..., Iterable[Run[Model]]] = parallel_map if self.threaded else map
        briefly = Stopping(stopping.tolerance, min(_TRIAL_ITERATIONS, stopping.max_iterations), silent)

        def attempt(start: Model) -> Any:
            return self._settled(climber.run(climber.ready(start), briefly), briefly)

        def finish(trial: Run[Model]) -> Any:
            if isinstance(climber, Direct) and climber.has_spike(trial):
                return trial  # Without a floor it would only shrink further.
            return self._settled(
                trial if trial.converged else climber.run(trial.model, stopping, trial.history[:-1]), stopping
            )

        trials = []
        for trial in each(heeding(attempt), starts):
            trials.append(trial)
            stopping.progress("Trying starts", len(trials), len(starts))
        trials.sort(key=self._merit, reverse=True)
        fits = list(each(heeding(finish), trials[:_FINALISTS]))
        if any(map(climber.has_spike, fits)):
            fits += each(heeding(finish), [trial for trial in trials[_FINALISTS:] if not climber.has_spike(trial)])
        self._met_spike = isinstance(climber, Direct) and any(map(climber.has_spike, trials + fits))
        return max(fits, key=self._merit)

    def _settled(self, result: Run[Model], stopping: Stopping) -> Any:
        """A mixture's spikes are widened at once, and the fit then competes with the rest."""
        emission = result.model.emission
        is_routine = isinstance(emission, Family) and emission._spikes_are_routine()
        is_routine = is_routine and not isinstance(self._climber, Direct)
        return self._climber.without_spikes(result, stopping) if is_routine else result

    def _merit(self, result: Run[Model]) -> tuple[bool, float]:
        return not (result.has_dead_state or self._climber.has_spike(result)), result.score
