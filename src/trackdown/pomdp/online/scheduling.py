"""Spend a decision's budget: how many scenarios to sample, and what to do if the search ends early."""

from collections.abc import Callable

import numpy as np

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.pomdp.online.model import GenerativeModel
from trackdown.pomdp.online.search import Budget, Reason, Search, Task

_USUAL_SECONDS = 0.1
# More scenarios make a plan more reliable, and fewer let it go deeper. So each gets the square root of the budget.
_SCENARIOS_AT_A_SECOND, _SCENARIOS_AT_A_SIMULATION = 2500, 25
_FEWEST_SCENARIOS, _MOST_SCENARIOS = 32, 2**14
# A slow model gets no more scenarios than let the root be expanded in this share of the time.
_ROOTS_SHARE = 0.125
_GROWTH = 4
# The tree's indices have 32 bits.
_MOST_MEGABYTES = 16_000


class Scheduler:
    """Runs the searches of one planner."""

    def __init__(
        self,
        seconds: float | None,
        simulations: int | None,
        scenarios: int | None,
        megabytes: float,
        clock: Callable[[], float],
    ) -> None:
        if seconds is None and simulations is None:
            seconds = _USUAL_SECONDS
        self._seconds = np.inf if seconds is None else checks.positive(seconds, "seconds")
        self._simulations = simulations or np.inf
        self._bytes = 1e6 * min(checks.positive(megabytes, "megabytes"), _MOST_MEGABYTES)
        self._scenarios, self._clock = scenarios, clock
        self._seconds_a_scenario = 0.0
        self._room = (0, 0, 0, 0)

    def warm_up(self, task: Task) -> None:
        """Compile whatever a search calls, so that no budget pays for it; and time the model."""
        if (self._scenarios or 0) > (most := self._most_scenarios(task.model)):
            raise InputError(
                f"{self._scenarios:,} scenarios do not fit in the search's `megabytes`, which allows {most:,}"
            )
        for _ in range(2):
            search = self._begin(task, task.model._start(4 * _FEWEST_SCENARIOS, task.rng))
            search.run(Budget(self._clock, np.inf, 0, self._bytes))

    def search(self, task: Task, sample: Callable[[int], Array]) -> tuple[Search, int, Reason]:
        """The best search that the budget allows, the simulations that were made, and why they stopped."""
        budget = Budget(self._clock, self._clock() + self._seconds, self._simulations, self._bytes)
        most = min(self._most_scenarios(task.model), _MOST_SCENARIOS)
        count, made = self._scenarios or min(self._usual_scenarios(), most), 0
        solved = None
        while True:
            began = self._clock()
            search = self._begin(task, sample(count))
            reason = search.run(budget._replace(simulations=self._simulations - made))
            made += search.simulations
            self._room = search.tree.used.item()
            if reason != "solved":
                return solved or search, made, reason
            # What is left of the error is the sample's, so the rest of the budget goes to a larger one.
            solved, count, now = search, _GROWTH * count, self._clock()
            affordable = (
                now + _GROWTH * (now - began) < budget.deadline and made + search.simulations <= self._simulations
            )
            if self._scenarios or count > most or not affordable:
                return search, made, reason

    def _begin(self, task: Task, states: Array) -> Search:
        began = self._clock()
        search = Search(task, states, self._room)
        # One slow search may be the machine's doing, so the estimate at most doubles.
        taken = (self._clock() - began) / len(states)
        self._seconds_a_scenario = min(taken, 2 * self._seconds_a_scenario or taken)
        return search

    def _usual_scenarios(self) -> int:
        count = min(_SCENARIOS_AT_A_SECOND * self._seconds**0.5, _SCENARIOS_AT_A_SIMULATION * self._simulations**0.5)
        if self._seconds_a_scenario:
            count = min(count, _ROOTS_SHARE * self._seconds / self._seconds_a_scenario)
        return max(int(count), _FEWEST_SCENARIOS)

    def _most_scenarios(self, model: GenerativeModel) -> int:
        """As many as leave most of the memory free after the root is expanded."""
        return max(int(self._bytes / (4 * len(model.actions) * (model._example[:1].nbytes + 32))), 1)

    def __str__(self) -> str:
        limits = {"seconds": self._seconds, "simulations": self._simulations}
        return ", ".join(f"{name}={limit:g}" for name, limit in limits.items() if limit < np.inf)
