"""What every stopping policy can do, and the simplest one."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.arrays import Bools, Floats, Ints, Sparse
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.core.running.threads import spans
from trackdown.pomdp.stopping.bounds.sampling import inner_draws, listed_successors, sampled_successors
from trackdown.pomdp.stopping.problem import StoppingProblem

if TYPE_CHECKING:
    from pandas import DataFrame

_ENTRIES_AT_A_TIME = 2**17


def _stops(now: Floats, waiting: Floats) -> Bools:
    return now >= waiting - 1e-14 * abs(now)


@dataclass(frozen=True, eq=False)
class Decisions(Tabular):
    """Stopping weighed against waiting, in each of n beliefs.

    Attributes
    ----------
    actions : (n,)
        The index of the best action.
    now : (n,)
        Its expected reward.
    waiting : (n,)
        What the policy takes waiting to be worth. At the last chance that is minus infinity.
    """

    actions: Ints
    now: Floats
    waiting: Floats
    _names: Labels

    @property
    def stops(self) -> Bools:
        """Where the policy stops. Rounding does not break a tie: it goes to stopping."""
        return _stops(self.now, self.waiting)

    def to_frame(self) -> "DataFrame":
        """A row for each belief, with the columns ``action`` (by name), ``now``, ``waiting`` and ``stops``."""
        names = [self._names[action] for action in self.actions]
        return frame(
            {"action": names, "now": self.now, "waiting": self.waiting, "stops": self.stops},
            range(len(names)),
            "belief",
        )

    def __repr__(self) -> str:
        return f"Decisions(stop in {self.stops.sum()} of {counted(len(self.now), 'belief')})"


class StoppingPolicy(ABC):
    """Stops when the best action pays at least what `waiting` returns. A policy of your own defines that method.

    ``chances_left`` counts the present chance, so it runs from ``problem.chances`` down to 1.

    Parameters
    ----------
    problem
        The problem that the policy is for.
    """

    # How far `_values` can lie above the value of seeing the state.
    _overshoot = 0.0

    def __init__(self, problem: StoppingProblem) -> None:
        if not isinstance(problem, StoppingProblem):
            raise InputError(f"a stopping policy needs a StoppingProblem, not a {type(problem).__name__}")
        self._problem = problem

    @property
    def problem(self) -> StoppingProblem:
        """The problem that the policy is for."""
        return self._problem

    @abstractmethod
    def waiting(self, beliefs: Floats, chances_left: int) -> Floats:
        """Estimate what waiting is worth, net of the costs that are still to come.

        Parameters
        ----------
        beliefs : (n, states)
        chances_left
            Two or more.

        Returns
        -------
        values : (n,)
        """

    def __call__(self, belief: inputs.VectorLike, chances_left: int) -> Hashable | None:
        """The action to stop with, by name, or None to wait."""
        problem = self._problem
        beliefs = inputs.distribution(belief, problem.hmm.states, "belief")[None]
        actions, now, waiting = self._weigh(beliefs, problem._read_chances(chances_left, "chances_left"))
        return problem.actions[actions[0]] if _stops(now[0], waiting[0]) else None

    def decide(self, beliefs: inputs.TableLike, chances_left: int) -> Decisions:
        """Weigh stopping against waiting.

        Parameters
        ----------
        beliefs : (n, states)
        chances_left
            The same number for all beliefs.

        Returns
        -------
        Decisions
        """
        chances_left = self.problem._read_chances(chances_left, "chances_left")
        return Decisions(*self._weigh(self.problem._read_beliefs(beliefs), chances_left), self.problem.actions)

    def run(self, beliefs: Floats) -> tuple[Ints, Ints, Floats]:
        """Play whole runs.

        Parameters
        ----------
        beliefs : (chances, runs, states)
            As `StoppingProblem.beliefs` and `StoppingProblem.sample_beliefs` return them.

        Returns
        -------
        taken : (runs,)
            The chance at which each run stops, counted from 0.
        actions : (runs,)
            The index of its action.
        rewards : (runs,)
            That action's expected reward. The run earns this, less ``taken * problem.waiting_cost``.
        """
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

    def _weigh(self, beliefs: Floats, chances_left: int) -> tuple[Ints, Floats, Floats]:
        """`decide`, for input that has been checked."""
        actions, now = self._problem._best_stops(beliefs)
        if chances_left == 1:
            return actions, now, np.full(len(now), -np.inf)
        return actions, now, self._waiting_against(now, beliefs, chances_left)

    def _waiting_against(self, now: Floats, beliefs: Floats, chances_left: int) -> Floats:
        """The value of waiting. It need be precise only where it is close to what stopping pays `now`."""
        waiting = checks.numbers(self.waiting(beliefs, chances_left), "the values of waiting", copy=None)
        if waiting.shape != now.shape or np.isnan(waiting).any():
            raise InputError(f"{type(self).__name__}.waiting must return one number for each of its beliefs")
        return waiting

    def _quick_waiting(self, beliefs: Floats, chances_left: int) -> Floats:
        """The value of waiting, with no extra care where a decision is close."""
        return self._weigh(beliefs, chances_left)[2]

    def _values(self, beliefs: Floats, chances_left: int) -> Floats:
        """The policy's own estimate of each belief's value."""
        _, now, waiting = self._weigh(beliefs, chances_left)
        ceilings = np.vecdot(beliefs, self.problem._full_information.values[-chances_left])
        values: Floats = np.maximum(now, np.minimum(waiting, ceilings))
        return values

    def _mean_next_values(
        self, beliefs: Floats, chances_left: int, wanted_draws: Floats, rng: np.random.Generator
    ) -> Floats:
        """An unbiased estimate, for each belief, of `_values` one observation later, less the cost of waiting."""
        problem, informed = self.problem, self.problem._full_information
        left = chances_left - 1
        predicted = beliefs @ problem.hmm.chain.matrix()
        # The mean value of seeing the state is known, so only the shortfall from it is sampled.
        means: Floats = np.vecdot(beliefs, informed.waiting[-chances_left])
        all_draws = inner_draws(wanted_draws)
        for draws in np.unique(all_draws).tolist():
            alike = np.flatnonzero(all_draws == draws)
            for span in spans(len(alike), max(1, _ENTRIES_AT_A_TIME // (draws * problem.hmm.n_states))):
                rows = alike[span]
                if self._observations is None:
                    after = sampled_successors(problem, predicted[rows], informed.gains[-left], draws, rng)
                else:
                    after = listed_successors(self._observations, predicted[rows], draws, rng)
                shortfalls = np.vecdot(after.beliefs, informed.values[-left]) - self._values(after.beliefs, left)
                means[rows] -= np.bincount(after.parents, after.weights * shortfalls)
        return means

    @property
    def _observations(self) -> Sparse | None:
        """A table to draw the observations from, where no rare state needs them drawn by its stake."""
        return None

    def _lookahead_work(self, beliefs: Floats, chances_left: int) -> float:
        """About how much work deciding in these beliefs spends on looking ahead."""
        return 0.0


class ThresholdPolicy(StoppingPolicy):
    """Stops as soon as the best action pays enough.

    Parameters
    ----------
    problem
        The problem that the policy is for.
    threshold
        The least expected reward to stop for. The default stops at once.
    """

    def __init__(self, problem: StoppingProblem, threshold: float = -np.inf) -> None:
        super().__init__(problem)
        if not isinstance(threshold, int | float | np.number) or np.isnan(threshold):
            raise InputError(f"the threshold must be a number, not {threshold!r}")
        self.threshold = float(threshold)

    def waiting(self, beliefs: Floats, chances_left: int) -> Floats:
        """The threshold, for each belief."""
        # Anything above the largest reward means never, and callers do arithmetic with this value.
        never = 2 * abs(self.problem._full_information.best.max()) + 1
        return np.full(len(beliefs), min(self.threshold, never))

    def __repr__(self) -> str:
        return f"ThresholdPolicy({self.threshold:g})"
