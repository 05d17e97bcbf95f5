"""The policy that the solver builds: alpha vectors, checked by a look ahead where a decision is close."""

from dataclasses import dataclass

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Sparse
from trackdown.core.reading import inputs
from trackdown.pomdp.stopping.planning.approximation import Approximation
from trackdown.pomdp.stopping.planning.buckets import fill_buckets
from trackdown.pomdp.stopping.planning.exact import exact_waiting, look_up
from trackdown.pomdp.stopping.planning.levels import Levels
from trackdown.pomdp.stopping.planning.value_function import ValueFunction
from trackdown.pomdp.stopping.policy import StoppingPolicy
from trackdown.pomdp.stopping.problem import StoppingProblem


@dataclass(frozen=True, eq=False)
class Stage:
    """The value of waiting at one chance.

    Alpha vectors fall short at beliefs other than their own. `offset` is the mean shortfall, measured at fresh
    beliefs, and `margin` is half its spread: a decision closer than that looks ahead. Where all beliefs
    could be listed, `listed` has their exact values, and those of any other belief are worked out when asked for.
    `levels` is there if the entries were rounded so that a file can keep each in one byte.
    """

    alpha_vectors: Array
    filed: Sparse
    offset: float = 0.0
    margin: float = 0.0
    listed: Floats | None = None
    levels: Levels | None = None

    def value_function(self, problem: StoppingProblem, approximation: Approximation) -> ValueFunction:
        """The stage, laid out for searching."""
        unit = approximation.baseline.unit
        buckets = fill_buckets(self.alpha_vectors, self.filed, self.offset / unit, approximation.resolution / unit)
        return ValueFunction(problem, approximation, buckets)


class AlphaVectorPolicy(StoppingPolicy):
    """Knows the value of waiting at every chance. ``stages[0]`` is for the last chance but one.

    `laid_out` has the value functions that are at hand already, by chances left. The others are made when needed.
    """

    def __init__(
        self,
        problem: StoppingProblem,
        approximation: Approximation,
        stages: list[Stage],
        laid_out: dict[int, ValueFunction],
    ) -> None:
        super().__init__(problem)
        self._approximation, self._stages, self._laid_out = approximation, stages, laid_out
        self._overshoot = sum(max(stage.offset, 0.0) for stage in stages)

    def waiting(self, beliefs: inputs.TableLike, chances_left: int) -> Floats:
        return self.decide(beliefs, self.problem._read_chances(chances_left, "chances_left", least=2)).waiting

    def __repr__(self) -> str:
        return f"StoppingPolicy({sum(len(stage.alpha_vectors) for stage in self._stages)} alpha vectors)"

    def _value_function(self, chances_left: int) -> ValueFunction:
        if chances_left not in self._laid_out:
            self._laid_out[chances_left] = (
                ValueFunction(self.problem, self._approximation, None)
                if chances_left == 1
                else self._stages[chances_left - 2].value_function(self.problem, self._approximation)
            )
        return self._laid_out[chances_left]

    def _waiting_against(self, now: Floats, beliefs: Floats, chances_left: int) -> Floats:
        listed = self._stages[chances_left - 2].listed
        if listed is None:
            return self._approximate_waiting(now, beliefs, chances_left)
        waiting = look_up(listed, beliefs)
        if not (unknown := np.isnan(waiting)).any():
            return waiting
        waiting[unknown] = exact_waiting(self.problem, self._approximation.channel, beliefs[unknown], chances_left)
        if (unknown := np.isnan(waiting)).any():
            waiting[unknown] = self._approximate_waiting(now[unknown], beliefs[unknown], chances_left)
        return waiting

    def _approximate_waiting(self, now: Floats, beliefs: Floats, chances_left: int) -> Floats:
        waiting, rounding = self._value_function(chances_left).waiting(beliefs)
        margin = self._stages[chances_left - 2].margin
        if not np.count_nonzero(np.abs(waiting - now) <= rounding + margin):
            return waiting
        if (close := self._is_close(now, waiting, chances_left)).any():
            waiting[close] = self._value_function(chances_left - 1).look_ahead(beliefs[close])[0]
        return np.where(np.abs(waiting - now) <= rounding, now, waiting)

    def _is_close(self, now: Floats, waiting: Floats, chances_left: int) -> Bools:
        """Where a look ahead might turn the decision. It cannot if waiting wins even without the offset."""
        stage = self._stages[chances_left - 2]
        return (np.abs(now - waiting) < stage.margin) & (waiting - max(stage.offset, 0.0) <= now)

    def _lookahead_work(self, beliefs: Floats, chances_left: int) -> float:
        """About how much work deciding in these beliefs spends on looking ahead. A few of them stand for all."""
        waiting = self._quick_waiting(beliefs, chances_left)
        close = beliefs[self._is_close(self.problem._best_stops(beliefs)[1], waiting, chances_left)]
        few = close[:4]
        return self._value_function(chances_left - 1).look_ahead(few)[1] * len(close) / max(len(few), 1)

    def _quick_waiting(self, beliefs: Floats, chances_left: int) -> Floats:
        return self._value_function(chances_left).waiting(beliefs)[0]

    def _values(self, beliefs: Floats, chances_left: int) -> Floats:
        return self._value_function(chances_left).values(beliefs)

    def _mean_next_values(
        self, beliefs: Floats, chances_left: int, wanted_draws: Floats, rng: np.random.Generator
    ) -> Floats:
        if not self._approximation.channel.exact:
            return super()._mean_next_values(beliefs, chances_left, wanted_draws, rng)
        return self._value_function(chances_left - 1).unbiased_look_ahead(beliefs, wanted_draws, rng)
