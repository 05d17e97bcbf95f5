"""Measure an agent on many problems."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any, Literal, TypeAlias

import numpy as np

from trackdown.core import checks
from trackdown.core.errors import InputError
from trackdown.core.estimates import Estimate
from trackdown.core.progress import Progress, silent
from trackdown.core.threads import parallel_map, spans
from trackdown.grid import Scenario
from trackdown.search.agents import LRTA, LSS, TBA, Agent, Trip, astar
from trackdown.search.maps import Map

AgentName: TypeAlias = Literal["astar", "lrta", "lss", "tba"]
_AGENTS: dict[str, type[Agent]] = {"astar": Agent, "lrta": LRTA, "lss": LSS, "tba": TBA}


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
    """An agent's class by name, with the options that are not None. `budget` is dropped where it is fixed."""
    if name not in _AGENTS:
        raise InputError(f"unknown agent {name!r}; choose from {', '.join(_AGENTS)}")
    taken = signature(_AGENTS[name]).parameters
    # LRTA* sees only its neighbours, whatever the sight.
    given = {key: value for key, value in options.items() if value is not None and (key, name) != ("sight", "lrta")}
    for key in given.keys() - taken.keys() - {"budget"}:
        raise InputError(f"the agent {name} has no {key.replace('_', ' ')}")
    return partial(_AGENTS[name], **{key: value for key, value in given.items() if key in taken})


def run_scenarios(
    space: Map,
    scenarios: Sequence[Scenario],
    agent: Callable[..., Agent] = Agent,
    *,
    limit: int | None = None,
    progress: Progress = silent,
) -> Report:
    """One trip for each problem, or for `limit` of them spread evenly. `agent` takes the space, start and goal."""
    if limit is not None and checks.whole_number(limit, "limit") < len(scenarios):
        scenarios = [scenarios[(2 * k + 1) * len(scenarios) // (2 * limit)] for k in range(limit)]

    def travel(span: slice) -> list[Trip]:
        return [agent(space, each.start, each.goal).run(keep_path=False) for each in scenarios[span]]

    trips: list[Trip] = []
    for part in parallel_map(travel, spans(len(scenarios), 8)):
        trips += part
        progress("Searching", len(trips), len(scenarios))
    solved = [(trip, each) for trip, each in zip(trips, scenarios, strict=True) if trip.found]
    ratios = [_suboptimality(space, *pair) for pair in solved]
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


def _suboptimality(space: Map, trip: Trip, scenario: Scenario) -> float:
    # The file's lengths are for eight neighbours, and can have as few as two decimals.
    known = space.neighbours == 8 and scenario.length > 0
    optimal = scenario.length if known else astar(space, scenario.start, scenario.goal).cost
    return 1.0 if abs(trip.cost - optimal) <= 0.01 else trip.cost / optimal
