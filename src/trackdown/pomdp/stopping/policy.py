"""What every stopping policy can do, and the simplest ones."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from trackdown.core.arrays import Bools, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.reading import checks, inputs
from trackdown.core.running.threads import spans
from trackdown.pomdp.stopping.problem import StoppingProblem
from trackdown.pomdp.stopping.sampling import next_beliefs


@dataclass(frozen=True, eq=False)
class Decisions:
    """For each belief: the best action, what it pays now, and what the policy takes waiting to be worth."""

    actions: Ints
    now: Floats
    waiting: Floats

    @property
    def stops(self) -> Bools:
        """Where the policy stops. Rounding does not break a tie: it goes to stopping."""
        return self.now >= self.waiting - 1e-14 * np.abs(self.now)


def inner_draws(n_states: int) -> int:
    """How many observations stand in for all of them, where they cannot be listed."""
    return int(np.clip(2**15 // n_states, 16, 256))


class StoppingPolicy(ABC):
    """Stops when the best action pays at least what `waiting` returns.

    `chances_left` counts the present chance, so it runs from ``problem.chances`` down to 1.
    """

    # How far `values` can lie above the value of seeing the state.
    overshoot = 0.0
    # Whether `mean_next_values` is a sum over all observations, and not a sample.
    sums_exactly = False

    def __init__(self, problem: StoppingProblem) -> None:
        if not isinstance(problem, StoppingProblem):
            raise InputError(f"a stopping policy needs a StoppingProblem, not a {type(problem).__name__}")
        self.problem = problem

    @abstractmethod
    def waiting(self, beliefs: Floats, chances_left: int) -> Floats:
        """An estimate of what waiting is worth in each of (n, states) beliefs, with 2 or more chances left."""

    def __call__(self, belief: inputs.VectorLike, chances_left: int) -> Any:
        """The action to stop with, by name, or None to wait."""
        decisions = self.decide(inputs.distribution(belief, self.problem.hmm.states, "belief")[None], chances_left)
        return self.problem.actions[decisions.actions[0]] if decisions.stops[0] else None

    def decide(self, beliefs: inputs.TableLike, chances_left: int) -> Decisions:
        """Weigh stopping against waiting in each of (n, states) beliefs."""
        self.problem.read_chances(chances_left, "chances_left")
        beliefs = self.problem.read_beliefs(beliefs)
        actions, now = self.problem.best_stops(beliefs)
        if chances_left == 1:
            return Decisions(actions, now, np.full(len(now), -np.inf))
        return Decisions(actions, now, self._waiting_against(now, beliefs, chances_left))

    def _waiting_against(self, now: Floats, beliefs: Floats, chances_left: int) -> Floats:
        waiting = checks.numbers(self.waiting(beliefs, chances_left), "the values of waiting", copy=None)
        if waiting.shape != now.shape or np.isnan(waiting).any():
            raise InputError(f"{type(self).__name__}.waiting must return one number for each of its beliefs")
        return waiting

    def run(self, beliefs: Floats) -> tuple[Ints, Ints, Floats]:
        """Play runs, given `problem.beliefs`. Returns each one's chance taken, action and expected reward."""
        beliefs = checks.numbers(beliefs, "beliefs", copy=None)
        if beliefs.ndim != 3 or not len(beliefs):
            raise InputError(f"beliefs must have shape (chances, runs, states), not {beliefs.shape}")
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

    def values(self, beliefs: inputs.TableLike, chances_left: int) -> Floats:
        """The policy's own estimate of each belief's value."""
        beliefs = self.problem.read_beliefs(beliefs)
        decisions = self.decide(beliefs, chances_left)
        ceilings = beliefs @ self.problem.informed.values[-chances_left]
        values: Floats = np.maximum(decisions.now, np.minimum(decisions.waiting, ceilings))
        return values

    def mean_next_values(self, beliefs: inputs.TableLike, chances_left: int, rng: np.random.Generator) -> Floats:
        """An unbiased estimate, for each belief, of `values` one observation later."""
        problem, informed = self.problem, self.problem.informed
        left = problem.read_chances(chances_left, "chances_left", least=2) - 1
        beliefs = problem.read_beliefs(beliefs)
        predicted = beliefs @ problem.hmm.chain.matrix()
        draws = inner_draws(problem.hmm.n_states)
        # The mean value of seeing the state is known, so only the shortfall from it is sampled.
        means: Floats = beliefs @ informed.waiting[-chances_left]
        for span in spans(len(beliefs), max(1, 2**15 // (draws * problem.hmm.n_states))):
            after, weights = next_beliefs(problem, predicted[span], informed.gains[-left], draws, rng)
            shortfalls = after @ informed.values[-left] - self.values(after, left)
            means[span] -= (weights * shortfalls).reshape(-1, draws).mean(axis=1)
        return means


class ThresholdPolicy(StoppingPolicy):
    """Stops as soon as the best action pays `threshold`. The default stops at once."""

    def __init__(self, problem: StoppingProblem, threshold: float = -np.inf) -> None:
        super().__init__(problem)
        if not isinstance(threshold, int | float | np.number) or np.isnan(threshold):
            raise InputError(f"the threshold must be a number, not {threshold!r}")
        self.threshold = float(threshold)

    def waiting(self, beliefs: Floats, chances_left: int) -> Floats:
        # Anything above the largest reward means never, and callers do arithmetic with this value.
        return np.full(len(beliefs), min(self.threshold, 2 * abs(self.problem.informed.best.max()) + 1))
