"""A ladder of agents, from a guess to the optimum, all measured on the same runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.seeding import in_batches
from trackdown.core.running.progress import Progress
from trackdown.pomdp import StoppingPolicy
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.coaching.mistakes import Forecaster, mistaken
from trackdown.wumpus.grading.ratings import Outcomes, count_outcomes
from trackdown.wumpus.model import stopping_problem
from trackdown.wumpus.policies import THRESHOLDS, threshold_totals
from trackdown.wumpus.readings import blank
from trackdown.wumpus.simulator import simulate

OPTIMUM, THRESHOLD, AT_ONCE, GUESS = "the optimum", "a threshold", "at once", "a guess"

# For so many runs that measure the agents, one more chooses their thresholds.
_RUNS_A_TUNING_RUN = 4
_LEAST_TUNING_RUNS = 500
_TIE = 1e-9


@dataclass(frozen=True, eq=False)
class Rung:
    """One agent of the ladder.

    Attributes
    ----------
    name
        "the optimum", "a threshold" and "at once" have the exact filter, and "a guess" uses no reading.
        Any other name is the mistake in the agent's filter.
    threshold
        It opens the portal once its own probability reaches this. It is the best one for that filter, as a student
        would tune it. None for an agent that has none.
    score
        Its mean score in the long run, which is its capture rate if waiting is free.
    """

    name: str
    threshold: float | None
    score: Estimate
    _outcomes: Outcomes

    @property
    def is_mistaken(self) -> bool:
        """Whether its filter has a mistake."""
        return self.name not in (OPTIMUM, THRESHOLD, AT_ONCE, GUESS)

    def __repr__(self) -> str:
        return f"Rung({self.name!r}, score={self.score.mean:.4f})"


class _Portals(NamedTuple):
    """The probability of an agent's best portal, (chances, runs): by its own filter, and by the exact one."""

    believed: Floats
    true: Floats

    def waits(self, threshold: float) -> Ints:
        stops = self.believed >= threshold
        stops[-1] = True
        return np.asarray(stops.argmax(axis=0))


def ladder(
    cave: Cave, policy: StoppingPolicy, samples: int, rng: np.random.Generator, progress: Progress
) -> tuple[Rung, ...]:
    """The rungs, the best first. `policy` plays the optimum."""
    filters, batch_size = dict(_mistaken_filters(cave)), max(1, stopping_problem(cave).batch_size // 4)
    tuning_runs = max(samples // _RUNS_A_TUNING_RUN, _LEAST_TUNING_RUNS)

    def tune(count: int, rng: np.random.Generator) -> Floats:
        _, portals = _best_portals(cave, filters, count, rng)
        return np.array([threshold_totals(cave, *each) for each in portals.values()])

    progress("Tuning the agents", 0, 1)
    totals = np.sum(list(in_batches(tune, tuning_runs, batch_size, rng)), axis=0)
    thresholds = dict(zip([THRESHOLD, *filters], THRESHOLDS[totals.argmax(axis=1)].round(3).tolist(), strict=True))

    names = [OPTIMUM, AT_ONCE, GUESS, *thresholds]
    scores, counts = dict.fromkeys(names, Estimate()), {name: np.zeros((2, cave.chances + 1)) for name in names}
    for batch in in_batches(partial(_play, cave, policy, filters, thresholds), samples, batch_size, rng):
        for name, (waits, portal_chances) in batch.items():
            scores[name] += Estimate.of(cave.score(portal_chances, waits))
            counts[name] += count_outcomes(portal_chances, waits, cave.chances)
        progress("Playing", scores[OPTIMUM].count, samples)
    rungs = [
        Rung(name, thresholds.get(name), scores[name], Outcomes.of(counts[name], cave.waiting_cost)) for name in names
    ]
    # An agent that is as good as the optimum can be measured a little above it.
    return tuple(sorted(rungs, key=lambda rung: (rung.name != OPTIMUM, -round(rung.score.mean, 9), rung.is_mistaken)))


def _mistaken_filters(cave: Cave) -> Iterator[tuple[str, Forecaster]]:
    """The usual way to make each mistake that this cave invites, and that a look at one forecast would not show."""
    exact = Forecaster.exact(cave)
    ways = mistaken(exact)
    hidden_noise = bool(cave.microphones) and "noise" not in cave.sensors
    invited = {
        "independent microphones": hidden_noise and len(cave.microphones) > 1,
        "the same noise for moving and staying": hidden_noise,
        "GPS cut off at the edge": "gps" in cave.sensors,
        "wrong handling of walls": True,
        "no last direction": True,
        "no prediction step": True,
        "only the last reading": True,
    }
    yield from ((name, ways[name][0]) for name, is_invited in invited.items() if is_invited)
    for sensor, forecaster in zip(cave.sensors, ways["a sensor left out"], strict=False):
        yield f"{'GPS' if sensor == 'gps' else sensor} left out", forecaster


def _best_portals(
    cave: Cave, filters: dict[str, Forecaster], count: int, rng: np.random.Generator
) -> tuple[Floats, dict[str, _Portals]]:
    """The exact beliefs of some new runs, and the portals of the exact filter and of each of `filters`."""
    problem, readings = stopping_problem(cave), simulate(cave, count, rng=rng).readings
    beliefs = problem.beliefs(readings.reshape(count * cave.steps, -1))
    exact = np.array([problem.rewards.T @ each.T for each in beliefs])  # (chances, cells, runs)
    by_step = np.concatenate(readings.swapaxes(0, 1))

    # Filters whose mistake is not in the sensors share their likelihoods.
    @cache
    def likelihoods(by: Callable[[Floats], Floats]) -> Floats:
        return np.ascontiguousarray(by(by_step).reshape(cave.steps, count, -1).swapaxes(1, 2))

    portals = {THRESHOLD: _Portals(exact.max(axis=1), exact.max(axis=1))}
    for name, forecaster in filters.items():
        own = np.array(list(forecaster.forecasts(likelihoods(forecaster.likelihoods), cave.readings)))
        believed = own.max(axis=1)
        # A filter may hold several squares to be equally good, and its agent takes any of them.
        is_best = own >= believed[:, None] - _TIE
        portals[name] = _Portals(believed, (exact * is_best).sum(axis=1) / is_best.sum(axis=1))
    return beliefs, portals


def _play(
    cave: Cave,
    policy: StoppingPolicy,
    filters: dict[str, Forecaster],
    thresholds: dict[str, float],
    count: int,
    rng: np.random.Generator,
) -> dict[str, tuple[Ints, Floats]]:
    """For each agent: how often it waited in each run, and the exact probability of its portal."""
    beliefs, portals = _best_portals(cave, filters, count, rng)
    best_waits, _, best_chances = policy.run(beliefs)
    never = np.zeros(count, np.intp)
    played = {
        OPTIMUM: (best_waits, best_chances),
        AT_ONCE: (never, portals[THRESHOLD].true[0]),
        GUESS: (never, np.full(count, _best_guess(cave))),
    }
    for name, each in portals.items():
        waits = each.waits(thresholds[name])
        played[name] = waits, each.true[waits, np.arange(count)]
    return played


@lru_cache(maxsize=4)
def _best_guess(cave: Cave) -> float:
    """The probability of the likeliest square at the first chance, with nothing read."""
    problem = stopping_problem(cave)
    return float(problem.best_stops(problem.beliefs(blank(cave, cave.readings), chances=1)[0])[1][0])
