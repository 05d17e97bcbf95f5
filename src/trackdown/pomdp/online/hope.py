"""The upper bound of a model that has no heuristic: no step pays more than the best that has been met."""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.pomdp.online.model import Outcomes


class Hope(NamedTuple):
    """The least reward so far, and the best of the steps that go on and of those that end an episode."""

    least: float = np.inf
    going_on: float = -np.inf
    ending: float = -np.inf

    def after(self, outcomes: Outcomes) -> "Hope":
        """With these rewards met too."""
        rewards, ended = outcomes.rewards, outcomes.ended
        ending = self.ending
        least = min(self.least, rewards.min())
        if ended.any():
            ending, rewards = max(ending, rewards[ended].max()), rewards[~ended]
        return Hope(least, rewards.max(initial=self.going_on), ending)

    def raised(self) -> "Hope":
        """As if a better reward had been met, on the scale of those that were."""
        most = max(self.going_on, self.ending)
        better = most + (most - self.least or abs(most) or 1)
        return Hope(self.least, better, better)

    def values(self, steps: Ints, discount: float) -> Floats:
        """The most that each number of steps can earn."""
        # A sort of step that has not been met may still exist.
        going_on = self.going_on if self.going_on > -np.inf else self.ending
        ending = self.ending if self.ending > -np.inf else self.going_on
        weights = discount ** np.arange(steps.max())
        unended = going_on * np.concatenate([[0], np.cumsum(weights)])
        ended = np.maximum.accumulate(unended[:-1] + weights * ending)
        return np.asarray(np.concatenate([[0], np.maximum(unended[1:], ended)])[steps])
