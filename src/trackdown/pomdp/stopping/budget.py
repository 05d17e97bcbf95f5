"""How much work each part of solving gets.

Work is counted in rough machine cycles, and not timed, so that every machine builds the same policy. The constants are
for an effort of 1. Those in pairs are for a fine and for a coarse approximation: large models need more runs.
"""

from dataclasses import dataclass

from trackdown.pomdp.stopping.problem import StoppingProblem

_POINTS = 20_000
_POINTS_A_STATE = 250
_ENTRIES = 18_000_000
_PLANNING_WORK = 1.8e10
_REGRESSION_RUNS = 40_000
_REGRESSION_ENTRIES = 1.2e9

_PROPHET_RUNS = 16_000, 30_000
_SUMMING_WORK = 1.8e10
_SAMPLING_WORK = 4e9, 8e10
_TYPICAL_DRAWS = 32
_PLAIN_RUNS = 160_000
_PLAIN_ENTRIES = 1.5e9

# With fewer points a state than the first of these, a regression may beat alpha vectors. Below the second, it does.
_ENOUGH_POINTS_A_STATE = 15
_TOO_FEW_POINTS_A_STATE = 2


@dataclass(frozen=True)
class Budget:
    """The counts for one problem, at an effort of 1. `lookahead_work` is what one belief's look ahead costs."""

    problem: StoppingProblem
    is_coarse: bool
    lookahead_work: float

    @property
    def points(self) -> float:
        """How many beliefs to back up at each chance, at most."""
        by_memory = _ENTRIES / (self._waits * self._states)
        by_time = _PLANNING_WORK / (self._waits * self.lookahead_work)
        return min(_POINTS, _POINTS_A_STATE * self._states, by_memory, by_time)

    @property
    def tries_regression(self) -> bool:
        """Whether the points are so few that a regression may do better."""
        return self.is_coarse and self.problem.chances > 1 and self.points < _ENOUGH_POINTS_A_STATE * self._states

    @property
    def tries_alpha_vectors(self) -> bool:
        """Whether they have a chance against the regression."""
        return not self.tries_regression or self.points >= _TOO_FEW_POINTS_A_STATE * self._states

    @property
    def regression_runs(self) -> float:
        """How many runs to fit the regression to."""
        return min(_REGRESSION_RUNS, _REGRESSION_ENTRIES / (self._states * self.problem.steps))

    @property
    def plain_runs(self) -> float:
        """How many runs measure the value at the first chance."""
        return min(_PLAIN_RUNS, _PLAIN_ENTRIES / (self._states * self.problem.readings))

    def prophet_runs(self, *, sums: bool) -> float:
        """How many runs look ahead at every chance, where that `sums` over the observations or else samples them."""
        if sums:
            affordable = _SUMMING_WORK / (self._waits * self.lookahead_work)
        else:
            beliefs = self.problem.steps + self._waits * _TYPICAL_DRAWS
            affordable = _SAMPLING_WORK[self.is_coarse] / (beliefs * (25 * self._states + 1000))
        return min(_PROPHET_RUNS[self.is_coarse], affordable)

    @property
    def _states(self) -> int:
        return self.problem.hmm.n_states

    @property
    def _waits(self) -> int:
        return max(self.problem.chances - 1, 1)
