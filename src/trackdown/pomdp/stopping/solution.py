"""The answer to a stopping problem."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.arrays import Floats, Ints, Seed
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.errors import InputError
from trackdown.core.numerics.seeding import generator, in_batches
from trackdown.core.reading import checks, inputs
from trackdown.core.storage.files import PathLike
from trackdown.pomdp.stopping import storage
from trackdown.pomdp.stopping.bounds.confidence import Bound
from trackdown.pomdp.stopping.bounds.duality import exact_shortfalls, shortfalls
from trackdown.pomdp.stopping.bounds.earnings import Earnings, earnings
from trackdown.pomdp.stopping.policy import StoppingPolicy
from trackdown.pomdp.stopping.problem import StoppingProblem

if TYPE_CHECKING:
    from pandas import DataFrame

_TABLE_RUNS = 500


@dataclass(frozen=True)
class StoppingSolution(Tabular):
    """A stopping policy, and two bounds on the optimum. `solve_stopping` makes one, and it can be called as its policy.

    Unless the bound is exact, the first use of `earned` or `lower` simulates the policy. At an effort of 1 that
    takes up to a few seconds.
    """

    _policy: storage.PlannedPolicy
    _bound: Bound
    _effort: float

    @property
    def policy(self) -> StoppingPolicy:
        """The policy."""
        return self._policy

    @property
    def bound(self) -> Bound:
        """The upper bound, with the parts that it is made of."""
        return self._bound

    @property
    def earned(self) -> float:
        """An unbiased estimate of what the policy earns."""
        return self._earnings.mean

    @property
    def lower(self) -> float:
        """The policy earns at least this, with 99% confidence."""
        return self._earnings.lower

    @property
    def upper(self) -> float:
        """No policy earns more than this, with 99% confidence."""
        return self.bound.value

    @property
    def gap(self) -> float:
        """The most that the policy loses against the optimum, with 99% confidence.

        It is measured on runs that the policy and the bound share, and so can be well below `upper` less `lower`.
        """
        return self.bound.gap if self.bound.gap < inf else max(self.upper - self.lower, 0.0)

    @property
    def converged(self) -> bool:
        """Always true: the solver is given an effort and no tolerance, and plans every chance. See `gap`."""
        return True

    def __call__(self, belief: inputs.VectorLike, chances_left: int) -> Hashable | None:
        """The action to stop with, by name, or None to wait."""
        return self.policy(belief, chances_left)

    def shortfalls(self, beliefs: Floats, taken: Ints, rewards: Floats, *, rng: Seed = None) -> Floats:
        """Measure any agent against this solution, with its martingale as a control variate.

        Parameters
        ----------
        beliefs : (chances, runs, states)
            Whole runs, as `StoppingProblem.beliefs` returns them.
        taken, rewards : (runs,)
            The chance at which the agent stopped, counted from 0, and the expected reward of its action.

        Returns
        -------
        shortfalls : (runs,)
            None is negative, and the agent earns ``bound.mean`` less their mean. For a good agent they vary far less
            than `rewards` do.
        """
        problem = self.policy.problem
        beliefs = np.array([problem._read_beliefs(each) for each in beliefs])
        taken, rewards = np.asarray(taken), checks.finite(rewards, "rewards")
        if len(beliefs) != problem.chances or not taken.shape == rewards.shape == beliefs.shape[1:2]:
            raise InputError(
                f"give the beliefs at all {problem.chances} chances, and a chance and a reward for each run"
            )
        if taken.dtype.kind not in "iu" or not ((taken >= 0) & (taken < problem.chances)).all():
            raise InputError(f"taken must hold whole numbers from 0 to {problem.chances - 1}")
        if self.bound.exact:
            return exact_shortfalls(self.policy, beliefs, taken, rewards)
        return shortfalls(self.policy, beliefs, taken, rewards, generator(rng))

    def to_frame(self) -> "DataFrame":
        """When the policy stops, and with which action, in 500 simulated runs.

        Returns
        -------
        shares : (chances, actions)
            The share of the runs that end in each way. The rows are labelled by the chances left.
        """
        problem = self.policy.problem
        counts = np.zeros((problem.chances, len(problem.actions)))
        batches = in_batches(
            lambda count, rng: self.policy.run(problem.sample_beliefs(count, rng)), _TABLE_RUNS, problem.batch_size, 0
        )
        for taken, actions, _ in batches:
            np.add.at(counts, (taken, actions), 1)
        shares = dict(zip(problem.actions, counts.T / _TABLE_RUNS, strict=True))
        return frame(shares, range(problem.chances, 0, -1), "chances_left")

    def save(self, path: PathLike) -> None:
        """Write the solution to one versioned file, atomically and without pickle."""
        storage.save(path, self._policy, self._bound, self._effort)

    @classmethod
    def load(cls, path: PathLike, problem: StoppingProblem) -> "StoppingSolution":
        """Read what `save` wrote.

        Parameters
        ----------
        path
            The file.
        problem
            The problem that was solved. Any other is refused, and so is one whose names have changed places.

        Returns
        -------
        StoppingSolution
        """
        if not isinstance(problem, StoppingProblem):
            raise InputError(f"a stopping solution is loaded for a StoppingProblem, not a {type(problem).__name__}")
        return cls(*storage.load(path, problem))

    def __repr__(self) -> str:
        return f"StoppingSolution(earned={self.earned:.6g}, gap={self.gap:.2g}, bound={self.bound!r})"

    @cached_property
    def _earnings(self) -> Earnings:
        bound = self.bound
        if bound.exact:
            return Earnings(self.upper, self.upper)
        simulated = earnings(self._policy, self._effort)
        # The bound's own runs estimate the same number, and often better.
        if bound.gap < inf and bound.mean < bound.value < bound.mean + simulated.mean - simulated.lower:
            return Earnings(bound.mean - bound.mean_gap, min(simulated.lower, bound.mean - bound.mean_gap))
        return simulated
