"""The first bounds of a leaf: below, what a default policy earns; above, a heuristic. All are rewards.

A bound takes states and the steps left after each, and returns (states, columns). Each column is one way to go on.
"""

from collections.abc import Callable, Hashable
from math import ceil, log
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Floats, Ints, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.reading import checks
from trackdown.pomdp.online import rollouts
from trackdown.pomdp.online.hope import Hope
from trackdown.pomdp.online.model import GenerativeModel, Outcomes, a_number_each

Bound: TypeAlias = Callable[[Array, Ints], Floats]
ValueFunction: TypeAlias = Callable[..., ArrayLike]
DefaultPolicy: TypeAlias = Callable[[Array], ArrayLike] | Hashable

# By default the search looks as far ahead as it takes the discount to fall to this.
_LEAST_WEIGHT = 0.01
# A plan's values go on until it has fallen to this.
_NEGLIGIBLE_WEIGHT = 1e-6
_LONGEST_LOOK = 10_000
_RUNS_TO_CHECK = 256


class Bounds:
    """A planner's bounds, and how far ahead they reach. What is not given is worked out from runs of the model."""

    def __init__(
        self,
        model: GenerativeModel,
        default_policy: DefaultPolicy,
        lower: Bound | None,
        upper: Bound | None,
        depth: int | None,
        horizon: int | None,
        rng: np.random.Generator,
    ) -> None:
        if depth is not None and depth > _LONGEST_LOOK:
            raise InputError(f"the search can look at most {_LONGEST_LOOK:,} steps ahead; give a smaller `depth`")
        self._model, self._lower, self.upper = model, lower, upper
        self.hope = Hope()
        self._is_function = callable(default_policy)
        rule = self._rule = _given_rule(model, default_policy)
        at_random = rollouts.blind(model, rollouts.AT_RANDOM)
        self._horizon, self._reach = horizon, _steps_until(_LEAST_WEIGHT, model.discount)
        if depth is None and horizon is None and model.discount == 1:
            depth = rollouts.episode_length(model, rule or at_random, rng)
        self.depth = int(min(depth or self._reach, horizon or np.inf))
        self._reach = max(self._reach, self.depth)
        self.moves_at_random = rollouts.moves_at_random(model, self.depth, rng)
        if upper is None:
            self._roll_out(at_random, model._start(_RUNS_TO_CHECK, rng), np.full(_RUNS_TO_CHECK, self.depth), rng)
        if rule is None and lower is None:
            self._rule = rollouts.best_blind_policy(model, self.depth, rng, self.hear)

    def lower(self, states: Array, steps: Ints, rng: np.random.Generator) -> Floats:
        """What each default policy earns."""
        return self.earned(states, steps, rng) if self._lower is None else self._lower(states, steps)

    def earned(self, states: Array, steps: Ints, rng: np.random.Generator) -> Floats:
        """As `lower`, but from real runs wherever there is a policy to run."""
        if self._rule is None:
            return self.lower(states, steps, rng)
        if self._lower is not None and self._horizon is None:  # The values that these stand for have no last step.
            steps = np.full(len(states), self._reach)
        return self._roll_out(self._rule, states, steps, rng)[:, None]

    def earned_in_all(self, states: Array, steps: Ints, rng: np.random.Generator) -> Floats:
        """As `earned`, but to the episode's end, however far the search looks."""
        if self._rule is None:
            return self.lower(states, steps, rng)
        return rollouts.roll_out(self._model, self._rule, states, self.steps_in_all(steps), rng, self.hear)[:, None]

    def default_action(self, states: Array, rng: np.random.Generator) -> int | None:
        """That of the default policy in the first of the `states`; None if only its values are known."""
        return None if self._rule is None else int(self._rule(states[:1], np.zeros(1, np.intp), rng)[0])

    def steps_in_all(self, steps: Ints) -> Ints:
        """How many steps still count, where the search has `steps` left."""
        most = max(_steps_until(_NEGLIGIBLE_WEIGHT, self._model.discount), self._reach)
        if self._horizon is not None:
            return np.minimum(steps, most)
        # Such episodes need not end, so the depth is their horizon.
        return steps if self._model.discount == 1 and self._lower is None else np.full(len(steps), most)

    def within_reach(self, steps: Ints) -> Ints:
        """As many of the steps as are worth simulating."""
        return np.minimum(steps, self._reach)

    def hear(self, outcomes: Outcomes) -> None:
        """Learn the range of the rewards, if there is no heuristic."""
        if self.upper is None:
            self.hope = self.hope.after(outcomes)

    def check_runs(self, rng: np.random.Generator) -> None:
        """Refuse a default policy, or legal actions, that runs from the start show to use the hidden state."""
        rule = self._rule or rollouts.blind(self._model, rollouts.AT_RANDOM)
        if self._is_function or self._model._is_legal is not None:
            rollouts.probe_for_peeking(self._model, rule, self._is_function, self.depth, rng)

    def check_belief(self, states: Array, rng: np.random.Generator) -> None:
        """As `check_runs`, for the particles of one belief."""
        if self._model._is_legal is not None:
            rollouts.refuse_peeking(self._model._legal(states), None, "legal")
        if self._rule is not None and self._is_function:
            rollouts.refuse_peeking(self._rule(states, np.arange(len(states)), rng), None, "default_policy")

    def check_default_value(self, steps: int, rng: np.random.Generator) -> None:
        """Refuse values that clearly exceed what the default policy earns from the start."""
        if self._rule is None or self._lower is None:
            return
        states, left = self._model._start(_RUNS_TO_CHECK, rng), np.full(_RUNS_TO_CHECK, steps)
        promised, earned = self._lower(states, left)[:, 0], self.earned(states, left, rng)[:, 0]
        excess = Estimate.of(promised - earned)
        # The runs are cut short, and may miss a rare reward.
        allowance = 0.1 * np.abs(promised).max()
        if excess.mean > 5 * excess.standard_error + allowance:
            promise, truth = (self._model._sign * each.mean() for each in (promised, earned))
            raise InputError(
                f"`default_value` promises {promise:.3g} from the start, but `default_policy` gets {truth:.3g}; "
                "a value that assumes the state is seen belongs in `heuristic`"
            )

    def _roll_out(self, rule: rollouts.Rule, states: Array, steps: Ints, rng: np.random.Generator) -> Floats:
        return rollouts.roll_out(self._model, rule, states, self.within_reach(steps), rng, self.hear)


def from_function(model: GenerativeModel, function: ValueFunction, name: str, timed: bool) -> Bound:
    """A user's values as a bound. With a horizon they are `timed`, and take the steps left too."""

    def bound(states: Array, steps: Ints) -> Floats:
        given = checks.numbers(function(states, steps) if timed else function(states), name, copy=None)
        has_columns = given.ndim == 2 and len(given) == len(states) and given.size > 0
        count = given.size if has_columns else len(states)
        values = a_number_each(given.ravel() if has_columns else given, count, f"the values from `{name}`")
        values = values.reshape(len(states), -1)
        if timed:
            values = values * (steps > 0)[:, None]
        return kernel_array(-values if model.costs else values)

    return bound


def _given_rule(model: GenerativeModel, policy: DefaultPolicy) -> rollouts.Rule | None:
    if callable(policy):
        return rollouts.from_function(model, policy)
    return None if policy is None else rollouts.blind(model, model.actions.index(policy))


def _steps_until(weight: float, discount: float) -> int:
    if discount == 1:
        return _LONGEST_LOOK
    return 1 if discount == 0 else min(ceil(log(weight) / log(discount)), _LONGEST_LOOK)
