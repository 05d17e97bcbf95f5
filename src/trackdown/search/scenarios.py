"""Measure an agent on many problems."""

import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import heeding, stoppable
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.threads import parallel_map, spans
from trackdown.grid import Scenario
from trackdown.search.agent import Agent
from trackdown.search.algorithms.astar import astar
from trackdown.search.algorithms.lrta import LRTA
from trackdown.search.algorithms.lss_lrta import LSS
from trackdown.search.algorithms.replanner import DStarLite
from trackdown.search.algorithms.tba import TBA
from trackdown.search.spaces.maps import Map
from trackdown.search.trips import Trip

if TYPE_CHECKING:
    from pandas import DataFrame

AgentName: TypeAlias = Literal["astar", "lrta", "lss", "tba", "dstar"]
_AGENTS: dict[str, type[Agent]] = {"astar": Agent, "lrta": LRTA, "lss": LSS, "tba": TBA, "dstar": DStarLite}
# A file's lengths can have as few as two decimals.
_PRINTED = 0.01
_PROBLEMS_A_CHECK = 40
_TRIPS_A_TASK = 8


@dataclass(frozen=True, repr=False)
class Report(Tabular):
    """How an agent did on many problems. The means are over those that have a path.

    Attributes
    ----------
    problems, solved : int
        How many were tried, and how many of those have a path.
    suboptimality : Estimate
        The cost of the first trip over the optimal cost.
    worst_suboptimality : float
        The largest such ratio.
    moves, expansions : Estimate
        For a whole trip.
    most_expansions : int
        For any one move.
    slowest_move : float
        In seconds: the move that took the most work, played again and timed alone.
    """

    problems: int
    solved: int
    suboptimality: Estimate
    worst_suboptimality: float
    moves: Estimate
    expansions: Estimate
    most_expansions: int
    slowest_move: float
    _scenarios: tuple[Scenario, ...] = field(compare=False)
    _trips: tuple[Trip, ...] = field(compare=False)
    _ratios: tuple[float, ...] = field(compare=False)

    def to_frame(self) -> "DataFrame":
        """The problems one by one.

        Returns
        -------
        pandas.DataFrame
            A row for each problem, by its line in the file: `start`, `goal`, `found`, `cost`, `moves`, `expansions`,
            `most_expansions` and `suboptimality`, which is NaN where there is no path.
        """
        columns: dict[Hashable, object] = {
            "start": [each.start for each in self._scenarios],
            "goal": [each.goal for each in self._scenarios],
        }
        for name in "found", "cost", "moves", "expansions", "most_expansions":
            columns[name] = [getattr(trip, name) for trip in self._trips]
        ratios = np.full(self.problems, np.nan)
        ratios[[trip.found for trip in self._trips]] = self._ratios
        return frame(columns | {"suboptimality": ratios}, [each.line for each in self._scenarios], "line")

    def __repr__(self) -> str:
        ratios = f", mean suboptimality {self.suboptimality.mean:.4g}, worst {self.worst_suboptimality:.4g}"
        return f"Report({self.solved} of {self.problems} solved{ratios if self.solved else ''})"


def agent_for(name: AgentName, **options: object) -> Callable[..., Agent]:
    """An agent by name, for `run_scenarios`.

    Parameters
    ----------
    name : "astar", "lrta", "lss", "tba" or "dstar"
        The algorithm.
    **options
        For its class. Those that are None are left out. Any other that the agent lacks is refused.

    Returns
    -------
    callable
        Takes the space, the start and the goal, and returns a new agent.
    """
    if name not in _AGENTS:
        raise InputError(f"unknown agent {name!r}; choose from {', '.join(_AGENTS)}")
    given = {key: value for key, value in options.items() if value is not None}
    for key in given:
        having = [each for each, kind in _AGENTS.items() if key in signature(kind).parameters]
        if name not in having:
            others = f"; leave it out, or choose {' or '.join(having)}" if having else ""
            raise InputError(f"the agent {name} has no `{key}`{others}")
    build: Callable[..., Agent] = _AGENTS[name]
    return partial(build, **given)


def run_scenarios(
    space: Map,
    scenarios: Sequence[Scenario],
    agent: Callable[..., Agent] = Agent,
    *,
    limit: int | None = None,
    progress: Progress = silent,
) -> Report:
    """Send a new agent on one trip for each problem, and compare its costs with the optimal ones.

    Parameters
    ----------
    space : Map
        The map of the problems.
    scenarios : sequence of Scenario
        As `trackdown.grid.read_scenarios` gives them. If their lengths do not fit the map, A* finds the optima.
    agent : callable, default Agent
        Takes the space, the start and the goal, and returns an agent: a class, or what `agent_for` returns.
    limit : int, optional
        Take only this many problems, spread evenly.
    progress : callable, optional
        Is told the stage, the problems done and their total.

    Returns
    -------
    Report
    """
    if not len(scenarios):
        raise InputError("there are no problems to solve")
    if limit is not None and checks.whole_number(limit, "limit") < len(scenarios):
        scenarios = [scenarios[(2 * k + 1) * len(scenarios) // (2 * limit)] for k in range(limit)]

    trips = _travel(space, scenarios, agent, partial(progress, "Searching"))
    solved = [(trip, each) for trip, each in zip(trips, scenarios, strict=True) if trip.found]
    optima = _optima(space, solved, partial(progress, "Finding the optima"))
    ratios = [suboptimality(trip.cost, optimum) for (trip, _), optimum in zip(solved, optima, strict=True)]
    slowest_move = 0.0
    if solved:
        busiest, problem = max(solved, key=lambda pair: pair[0].most_work)
        slowest_move = time_move(partial(agent, space, problem.start, problem.goal), busiest.busiest_move)
    return Report(
        problems=len(trips),
        solved=len(solved),
        suboptimality=Estimate.of(ratios),
        worst_suboptimality=max(ratios, default=np.nan),
        moves=Estimate.of([trip.moves for trip, _ in solved]),
        expansions=Estimate.of([trip.expansions for trip, _ in solved]),
        most_expansions=max(trip.most_expansions for trip in trips),
        slowest_move=slowest_move,
        _scenarios=tuple(scenarios),
        _trips=tuple(trips),
        _ratios=tuple(ratios),
    )


def time_move(build: Callable[[], Agent], move: int) -> float:
    """Time one move of a trip, as a game loop would make it.

    Parameters
    ----------
    build : callable
        Returns a new agent.
    move : int
        Which move, from 0; such as a trip's `busiest_move`.

    Returns
    -------
    float
        The seconds, as the best of three tries, which leaves out other processes. Until a search has been large enough
        to be compiled, this is the time of plain Python.
    """
    times = []
    for _ in range(3):
        agent = build()
        agent.step(move)
        began = time.perf_counter()
        agent.step()
        times.append(time.perf_counter() - began)
    return min(times)


def suboptimality(cost: float, optimum: float) -> float:
    """A trip's cost over the optimal one.

    Parameters
    ----------
    cost, optimum : float
        The costs of the trip and of the best path.

    Returns
    -------
    float
        At least 1. Two sums of the same steps, in another order, give exactly 1. It is infinite if only the best
        path is free.
    """
    if cost <= optimum * (1 + 1e-13):
        return 1.0
    return cost / optimum if optimum else np.inf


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
    known = space.neighbours == 8 and space._costs is None and not space._version
    if known and all(0 < each.length <= trip.cost + _PRINTED or not trip.cost for trip, each in solved):
        longer = [each for trip, each in solved if trip.cost > each.length + _PRINTED]
        sample = longer[::-_PROBLEMS_A_CHECK]
        if all(abs(astar(space, each.start, each.goal).cost - each.length) <= _PRINTED for each in sample):
            return [each.length if trip.cost > each.length + _PRINTED else trip.cost for trip, each in solved]
    return [trip.cost for trip in _travel(space, [each for _, each in solved], Agent, progress)]
