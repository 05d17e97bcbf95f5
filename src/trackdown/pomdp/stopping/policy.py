"""What every stopping policy can do, and the simplest ones."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core import checks
from trackdown.core.arrays import Bools, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.pomdp.rows import normalised
from trackdown.pomdp.stopping.problem import StoppingProblem


@dataclass(frozen=True, eq=False)
class Decisions:
    """For each belief: the best action, what it pays now, and what the policy takes waiting to be worth."""

    actions: Ints
    now: Floats
    waiting: Floats

    @property
    def stops(self) -> Bools:
        """Where the policy stops. Rounding does not break a tie: it goes to stopping."""
        return self.now >= self.waiting - 1e-7 * np.abs(self.now)


def inner_draws(n_states: int) -> int:
    """How many observations stand in for all of them, where they cannot be listed."""
    return int(np.clip(2**17 // n_states, 64, 256))


class StoppingPolicy(ABC):
    """Stops when the best action pays at least what `waiting` returns.

    `chances_left` counts the present chance, so it runs from ``problem.chances`` down to 1.
    """

    def __init__(self, problem: StoppingProblem) -> None:
        self.problem = problem

    @abstractmethod
    def waiting(self, beliefs: Floats, chances_left: int) -> Floats:
        """An estimate of what waiting is worth in each of (n, states) beliefs, with 2 or more chances left."""

    def __call__(self, belief: ArrayLike, chances_left: int) -> Any:
        """The action to stop with, by name, or None to wait."""
        beliefs = checks.distribution(belief, "belief", size=self.problem.hmm.n_states)[None]
        decisions = self.decide(beliefs, chances_left)
        return self.problem.actions[decisions.actions[0]] if decisions.stops[0] else None

    def decide(self, beliefs: Floats, chances_left: int) -> Decisions:
        """Weigh stopping against waiting in each of (n, states) beliefs."""
        if checks.whole_number(chances_left, "chances_left") > self.problem.chances:
            raise InputError(f"chances_left is {chances_left}, but the problem has {self.problem.chances} chances")
        actions, now = self.problem.best_stops(beliefs)
        if chances_left == 1:
            return Decisions(actions, now, np.full(len(now), -np.inf))
        return Decisions(actions, now, self._waiting_against(now, beliefs, chances_left))

    def _waiting_against(self, now: Floats, beliefs: Floats, chances_left: int) -> Floats:
        return self.waiting(beliefs, chances_left)

    def run(self, beliefs: Floats) -> tuple[Ints, Ints, Floats]:
        """Play runs, given `problem.beliefs`. Returns each one's chance taken, action and expected reward."""
        chances, runs, _ = beliefs.shape
        taken = np.empty(runs, np.intp)
        actions = np.empty(runs, np.intp)
        rewards = np.empty(runs)
        running = np.arange(runs)
        for chance in range(chances):
            decisions = self.decide(beliefs[chance, running], chances - chance)
            taken[running] = chance
            actions[running] = decisions.actions
            rewards[running] = decisions.now
            running = running[~decisions.stops]
        return taken, actions, rewards

    def values(self, beliefs: Floats, chances_left: int) -> Floats:
        """The policy's own estimate of each belief's value."""
        now = self.problem.best_stops(beliefs)[1]
        return now if chances_left == 1 else np.maximum(now, self.waiting(beliefs, chances_left))

    def mean_next_values(self, beliefs: Floats, chances_left: int, rng: np.random.Generator) -> Floats:
        """An unbiased estimate, for each belief, of `values` one observation later."""
        hmm = self.problem.hmm
        draws = inner_draws(hmm.n_states)
        means = np.empty(len(beliefs))
        for index, predicted in enumerate(beliefs @ hmm.chain.matrix()):
            cumulative = np.cumsum(predicted)
            states = np.searchsorted(cumulative, (np.arange(draws) + rng.random()) / draws * cumulative[-1], "right")
            evidence = hmm.emission.evidence(hmm.emission.prepare(hmm.emission.sample(states, rng)))
            means[index] = self.values(normalised(evidence.relative() * predicted), chances_left - 1).mean()
        return means


class ThresholdPolicy(StoppingPolicy):
    """Stops as soon as the best action pays `threshold`. The default stops at once."""

    def __init__(self, problem: StoppingProblem, threshold: float = -np.inf) -> None:
        super().__init__(problem)
        if np.isnan(threshold):
            raise InputError("the threshold must be a number")
        self.threshold = threshold

    def waiting(self, beliefs: Floats, chances_left: int) -> Floats:
        # Anything above the largest reward means never, and only a finite value can feed a bound.
        return np.full(len(beliefs), min(self.threshold, 2 * abs(self.problem.rewards.max()) + 1))
