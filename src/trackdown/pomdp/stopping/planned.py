"""The policy that the solver builds: value vectors, checked by a look ahead where a decision is close."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trackdown.core.arrays import Array, Floats, Sparse
from trackdown.pomdp.stopping import _backups
from trackdown.pomdp.stopping._backups import Shelves
from trackdown.pomdp.stopping.channel import Channel
from trackdown.pomdp.stopping.exact import exact_waiting, look_up
from trackdown.pomdp.stopping.lookahead import Lookahead
from trackdown.pomdp.stopping.policy import StoppingPolicy
from trackdown.pomdp.stopping.problem import StoppingProblem
from trackdown.pomdp.stopping.shelves import shelve


@dataclass(frozen=True, eq=False)
class Stage:
    """The value of waiting at one chance.

    Vectors fall short at beliefs other than their own. `offset` is the mean shortfall, measured at fresh
    beliefs, and `margin` is half its spread: a decision closer than that looks ahead. Where all beliefs
    could be listed, `listed` has their exact values, and those of any other belief are worked out when asked for.
    """

    vectors: Array
    filed: Sparse
    offset: float = 0.0
    margin: float = 0.0
    listed: Floats | None = None

    @cached_property
    def shelves(self) -> Shelves:
        """The vectors laid out for searching."""
        return shelve(self.vectors, self.filed, self.offset)

    def waiting(self, beliefs: Floats) -> Floats:
        """The value of waiting in each belief."""
        values = np.empty(len(beliefs))
        scratch = _backups.scratch_for(self.shelves, 0)
        _backups.waiting_values(np.ascontiguousarray(beliefs), self.shelves, scratch, values)
        return values


class PlannedPolicy(StoppingPolicy):
    """Knows the value of waiting at every chance. ``stages[0]`` is for the last chance but one."""

    def __init__(self, problem: StoppingProblem, channel: Channel, stages: list[Stage]) -> None:
        super().__init__(problem)
        self.channel, self.stages = channel, stages

    def lookahead(self, chances_left: int) -> Lookahead:
        """The backup from a chance to the next."""
        later = self.stages[chances_left - 3].shelves if chances_left > 2 else None
        return Lookahead(self.problem, self.channel, later)

    def waiting(self, beliefs: Floats, chances_left: int) -> Floats:
        return self.stages[chances_left - 2].waiting(beliefs)

    def _waiting_against(self, now: Floats, beliefs: Floats, chances_left: int) -> Floats:
        waiting = self.waiting(beliefs, chances_left)
        stage = self.stages[chances_left - 2]
        close = np.abs(now - waiting) < stage.margin
        if stage.listed is not None:
            exact = look_up(stage.listed, beliefs)
            if (unlisted := np.isnan(exact)).any():
                fresh = exact_waiting(self.problem, self.channel, beliefs[unlisted], chances_left)
                exact[unlisted] = np.nan if fresh is None else fresh
            waiting = np.where(np.isnan(exact), waiting, exact)
            close = close & np.isnan(exact)
        if close.any():
            waiting[close] = self.lookahead(chances_left).waiting(beliefs[close], rough=True)[0]
        return waiting

    def values(self, beliefs: Floats, chances_left: int) -> Floats:
        return self.lookahead(chances_left + 1).next_values(beliefs)

    def mean_next_values(self, beliefs: Floats, chances_left: int, rng: np.random.Generator) -> Floats:
        if self.channel.exact:
            return self.lookahead(chances_left).waiting(beliefs)[0]
        return super().mean_next_values(beliefs, chances_left, rng)

    def __repr__(self) -> str:
        return f"PlannedPolicy({sum(len(stage.vectors) for stage in self.stages)} vectors)"
