"""Measure an agent on many problems."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any, Literal, TypeAlias

import numpy as np

from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import heeding, stoppable
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.threads import parallel_map, spans
from trackdown.grid import Scenario
from trackdown.search.agents import LRTA, LSS, TBA, Agent, Trip, astar
from trackdown.search.maps import Map

AgentName: TypeAlias = Literal["astar", "lrta", "lss", "tba"]
_AGENTS: dict[str, type[Agent]] = {"astar": Agent, "lrta": LRTA, "lss": LSS, "tba": TBA}
# What an agent does in place of an option that it has no use for. A table of agents can then share its options.
_INSTEAD = {
    ("astar", "budget"): "A* keeps to no budget: its first move does the whole search",
    ("lrta", "budget"): "LRTA* has no use for a budget: each move is one expansion",
    ("lrta", "sight"): "LRTA* has no use for a sight: it sees only its neighbours",
}
# A file's lengths can have as few as two decimals.
_PRINTED = 0.01
_PROBLEMS_A_CHECK = 40
_TRIPS_A_TASK = 8

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    """Means over the problems that have a path. Suboptimality is the first trip's cost over the optimal one.

    `slowest_move` is in seconds: the move that took the most work, played again and timed alone.
    """

    problems: int
    solved: int
    suboptimality: Estimate
    worst_suboptimality: float
    moves: Estimate
    expansions: Estimate
    most_expansions: int
    slowest_move: float


def agent_for(name: AgentName, **options: Any) -> Callable[..., Agent]:
    """An agent's class by name, with the options that are not None. It warns of a `budget` that has no effect."""
    if name not in _AGENTS:
        raise InputError(f"unknown agent {name!r}; choose from {', '.join(_AGENTS)}")
    taken = signature(_AGENTS[name]).parameters
    given = {key: value for key, value in options.items() if value is not None}
    for key in [key for key in given if key not in taken]:
        if (name, key) not in _INSTEAD:
            raise InputError(f"the agent {name} has no {key.replace('_', ' ')}")
        _log.warning(_INSTEAD[name, key])
        del given[key]
    return partial(_AGENTS[name], **given)


def run_scenarios(
    space: Map,
    scenarios: Sequence[Scenario],
    agent: Callable[..., Agent] = Agent,
    *,
    limit: int | None = None,
    progress: Progress = silent,
) -> Report:
    """One trip for each problem, or for `limit` of them spread evenly. `agent` takes the space, start and goal."""
    if not len(scenarios):
        raise InputError("there are no problems to solve")
    if limit is not None and checks.whole_number(limit, "limit") < len(scenarios):
        scenarios = [scenarios[(2 * k + 1) * len(scenarios) // (2 * limit)] for k in range(limit)]

    trips = _travel(space, scenarios, agent, partial(progress, "Searching"))
    solved = [(trip, each) for trip, each in zip(trips, scenarios, strict=True) if trip.found]
    optima = _optima(space, solved, partial(progress, "Finding the optima"))
    ratios = [suboptimality(trip.cost, optimum) for (trip, _), optimum in zip(solved, optima, strict=True)]
    busiest = max(solved, key=lambda pair: pair[0].most_work, default=None)
    return Report(
        len(trips),
        len(solved),
        Estimate.of(ratios),
        max(ratios, default=np.nan),
        Estimate.of([trip.moves for trip, _ in solved]),
        Estimate.of([trip.expansions for trip, _ in solved]),
        max(trip.most_expansions for trip in trips),
        time_move(partial(agent, space, busiest[1].start, busiest[1].goal), busiest[0].busiest_move)
        if busiest
        else 0.0,
    )


def time_move(build: Callable[[], Agent], move: int) -> float:
    """The seconds that one move of a trip takes from Python; the best of three, which leaves out other processes."""
    times = []
    for _ in range(3):
        agent = build()
        agent.step(move)
        began = time.perf_counter()
        agent.step()
        times.append(time.perf_counter() - began)
    return min(times)


def suboptimality(cost: float, optimum: float) -> float:
    """A trip's cost over the optimal one. Two sums of the same steps, in another order, give exactly 1."""
    return 1.0 if cost <= optimum * (1 + 1e-13) else cost / optimum


def _travel(
    space: Map, scenarios: Sequence[Scenario], agent: Callable[..., Agent], progress: Callable[[int, int], None]
) -> list[Trip]:
    def travel(span: slice) -> list[Trip]:
        return [agent(space, each.start, each.goal).run(keep_path=False) for each in scenarios[span]]

    def gather() -> list[Trip]:
        trips: list[Trip] = []
        for part in parallel_map(heeding(travel), spans(len(scenarios), _TRIPS_A_TASK)):
            trips += part
            progress(len(trips), len(scenarios))
        return trips

    # A single task stays on this thread, which hears Ctrl-C between its kernel calls.
    return stoppable(gather, brief=len(scenarios) <= _TRIPS_A_TASK)


def _optima(space: Map, solved: list[tuple[Trip, Scenario]], progress: Callable[[int, int], None]) -> list[float]:
    """The file's lengths, unless they turn out to be for another map or other steps. Then A* finds them."""
    known = space.neighbours == 8 and space._costs is None
    if known and all(0 < each.length <= trip.cost + _PRINTED or not trip.cost for trip, each in solved):
        longer = [each for trip, each in solved if trip.cost > each.length + _PRINTED]
        sample = longer[::-_PROBLEMS_A_CHECK]
        if all(abs(astar(space, each.start, each.goal).cost - each.length) <= _PRINTED for each in sample):
            return [each.length if trip.cost > each.length + _PRINTED else trip.cost for trip, each in solved]
    return [trip.cost for trip in _travel(space, [each for _, each in solved], Agent, progress)]
