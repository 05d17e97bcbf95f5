"""The probability of reaching a goal, and the expected cost until then. Both are total rewards.

The goal's states end the process. They pay 1 for the probability, and nothing for the cost. A policy that can miss
the goal has an infinite cost, and the graph alone tells where the best or the worst one does.

Source: Baier and Katoen, "Principles of Model Checking" (2008), section 10.6.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from trackdown.core.arrays import Bools, Floats, Ints, frozen
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel
from trackdown.core.reading import checks
from trackdown.core.reading.inputs import SubsetLike
from trackdown.mdp.model import structure, tables
from trackdown.mdp.model.pairs import EPSILON, Pairs
from trackdown.mdp.model.process import MDP, State, checked
from trackdown.mdp.solvers import total
from trackdown.mdp.solvers.answer import Answer
from trackdown.mdp.solvers.solution import ValuesAndPolicy, policy_frame
from trackdown.mdp.solvers.tolerance import Tolerance
from trackdown.mdp.solvers.topological import solver as topological
from trackdown.mdp.solvers.topological.solver import Known

if TYPE_CHECKING:
    from pandas import DataFrame

StatesLike: TypeAlias = SubsetLike | Callable[[State], bool]


@dataclass(frozen=True, eq=False, repr=False)
class ReachSolution(ValuesAndPolicy):
    """Probabilities or costs of reaching a goal, and a policy. Call it with a state to get the action by name.

    Attributes
    ----------
    values : (states,)
        The probability or the expected cost from each state. A cost is infinite where the goal can be missed.
    errors : (states,)
        No value is further than its own error from the true one, or from what `policy` achieves. An error is
        usually a tiny share of its value, so a probability of 1e-15 keeps its digits.
    error_bound
        The largest of `errors`.
    policy : (states,)
        Action indices; -1 in terminal states. Where the action no longer matters, as in the goal, it is the first.
    mdp, converged, iterations
        As in `Solution`.
    """

    errors: Floats
    _ceiling: float

    def to_frame(self) -> "DataFrame":
        """A row for each state, with its `value`, its `error` and its `action`."""
        return policy_frame(self.mdp, self.policy, value=self.values, error=self.errors)

    def _start_bounds(self) -> tuple[float, float]:
        possible = np.flatnonzero(self.mdp.start)
        weights, rounding = self.mdp.start[possible], EPSILON * (len(possible) + 2)
        mean, error = float(weights @ self.values[possible]), float(weights @ self.errors[possible])
        return max(mean * (1 - rounding) - error, 0.0), min((mean + error) * (1 + rounding), self._ceiling)


def reach_probability(
    mdp: MDP,
    goal: StatesLike,
    *,
    avoid: StatesLike = (),
    minimise: bool = False,
    tolerance: float | None = None,
    max_iterations: int = 10_000,
) -> ReachSolution:
    """The highest probability of ever reaching a goal, and a policy that achieves it.

    In the language of PRISM and Storm, this is ``Pmax=? [ !avoid U goal ]``, or ``Pmin``.

    Parameters
    ----------
    mdp
        Its rewards and its discount play no part. If it ends elsewhere, the goal is missed.
    goal
        A state, several, a mask, or a function that tells whether a state is one.
    avoid
        In the same forms, states that must not be visited first. A state that is in both counts as a goal.
    minimise
        Find the lowest probability instead: the worst case, or the best way to keep clear of a hazard.
    tolerance, max_iterations
        As for `solve`.

    Returns
    -------
    ReachSolution

    Examples
    --------
    >>> from trackdown.mdp import from_rules
    >>> ruin = from_rules(2, "b", lambda cash, _: {cash + 1: 0.5, cash - 1: 0.5}, terminal={0, 10})
    >>> round(reach_probability(ruin, goal=10).value(2), 9)
    0.2
    """
    precision = Tolerance.of(tolerance, max_iterations)
    goals = _goals(checked(mdp), goal)
    ended = goals | _states(mdp, avoid, "avoid")
    sign = -1.0 if checks.boolean(minimise, "minimise") else 1.0
    pairs = _arriving(mdp, goals).paying(np.zeros(len(mdp._pair_actions)))
    known = Known(ended, np.where(goals[ended], sign, 0.0))
    answer = topological.solve(pairs, topological.components(pairs, known), 1.0, max_iterations, known)
    if not (answer and total.suffices(answer, precision)):
        ending, kept = pairs.ending_in(ended, np.where(goals, sign, 0.0), np.ones(len(pairs.rewards), np.bool_))
        sure, choice = _where_sure(ending, goals, minimise)
        open_, still_kept = ending.ending_in(ended | sure, np.where(sure, sign, 0.0), np.ones(len(kept), np.bool_))
        answer = total.solve(open_, precision, max_iterations, mdp.states.describe)
        errors = np.where(ended | sure, 0.0, answer.bound if answer.errors is None else answer.errors)
        answer.values[ended | sure] = sign * sure[ended | sure]
        answer = answer._replace(choice=kept[np.where(sure, choice, still_kept[answer.choice])], errors=errors)
    return _solution(mdp, answer, precision, max_iterations, 1.0)


def reach_cost(
    mdp: MDP, goal: StatesLike, *, maximise: bool = False, tolerance: float | None = None, max_iterations: int = 10_000
) -> ReachSolution:
    """The least expected cost of reaching a goal, and a policy that achieves it.

    A policy that may miss the goal costs infinitely much, even if it circles for free. In the language of PRISM and
    Storm, this is ``Rmin=? [ F goal ]``, or ``Rmax``.

    Parameters
    ----------
    mdp
        A model of costs, or of rewards that are costs negated. No step outside the goal may have a negative cost.
        The discount plays no part, and neither does what a goal or a terminal state is worth.
    goal
        A state, several, a mask, or a function that tells whether a state is one.
    maximise
        Find the greatest expected cost instead: the worst case.
    tolerance, max_iterations
        As for `solve`.

    Returns
    -------
    ReachSolution

    Examples
    --------
    >>> from trackdown.mdp import from_rules
    >>> die = from_rules(1, ["roll"], lambda *_: dict.fromkeys(range(1, 7), 1 / 6), reward=lambda *_: 1, costs=True)
    >>> round(reach_cost(die, goal=6).value(1), 9)
    6.0
    """
    precision = Tolerance.of(tolerance, max_iterations)
    goals = _goals(checked(mdp), goal)
    pairs = _arriving(mdp, goals)
    _check_costs(mdp, goals)
    if checks.boolean(maximise, "maximise"):
        pairs = pairs.paying(-pairs.rewards, pairs.doubts)
    answer = None
    if not pairs.can_end or goals[pairs.owners[pairs.leaks > 0]].all():
        known, rest = Known(goals, np.zeros(np.count_nonzero(goals))), np.inf if maximise else -np.inf
        answer = topological.solve(pairs, topological.components(pairs, known), 1.0, max_iterations, known, rest)
    if not (answer and total.suffices(answer, precision)):
        infinite, usable, choice = (_where_some_miss if maximise else _where_all_miss)(pairs, goals)
        ending, kept = pairs.ending_in(goals | infinite, np.zeros(len(goals)), usable)
        answer = total.solve(ending, precision, max_iterations, mdp.states.describe, may_rest=False)
        answer.values[infinite] = np.inf
        answer = answer._replace(choice=np.where(infinite, choice, kept[answer.choice]))
    return _solution(mdp, answer, precision, max_iterations, np.inf)


def _states(mdp: MDP, given: StatesLike, name: str) -> Bools:
    if callable(given) and given not in mdp.states:
        answers = list(map(given, mdp.states))
        for state, answer in enumerate(answers):
            if not (isinstance(answer, int | float | np.bool_ | np.number) and answer in (0, 1)):
                raise InputError(f"{name} must return True or False, not {answer!r} for {mdp.states.describe(state)}")
        return np.array(answers, np.bool_)
    if isinstance(given, bool | np.bool_) and not any(isinstance(state, bool | np.bool_) for state in mdp.states):
        raise InputError(f"{name} is {given}, which is no state; a condition goes in a function of the state")
    return tables.state_mask(given, mdp.states, name)


def _goals(mdp: MDP, goal: StatesLike) -> Bools:
    goals = _states(mdp, goal, "goal")
    if not goals.any():
        raise InputError("no state of the model is a goal")
    return goals


def _arriving(mdp: MDP, goals: Bools) -> Pairs:
    """The model's pairs, in which an outcome that ends the process in a goal arrives there first."""
    pairs = mdp._pairs
    if not pairs.can_end or not pairs.leaks[mdp._pair_actions >= 0].any():
        return pairs
    outcomes = replace(mdp._outcomes, ends=mdp._outcomes.ends & ~goals[mdp._outcomes.successors])
    return outcomes.as_pairs(pairs.firsts, mdp._pair_actions < 0).paying(pairs.rewards, pairs.doubts)


def _check_costs(mdp: MDP, goals: Bools) -> None:
    pairs = mdp._pairs
    if pairs.rewards.max() <= 0:
        return
    gaining = (pairs.rewards > 0) & ~goals[pairs.owners] & (mdp._pair_actions >= 0)
    if gaining.any():
        pair = int(gaining.argmax())
        place, amount = mdp._describe(pairs.owners[pair], mdp._pair_actions[pair]), pairs.rewards[pair]
        if mdp.costs:
            raise InputError(f"{place} has the negative cost {-amount:g}; `solve` takes such a model, with `terminal=`")
        raise InputError(
            f"{place} has the reward {amount:g}; if the model's numbers are costs, build it with costs=True"
        )


def _where_sure(pairs: Pairs, goals: Bools, minimise: bool) -> tuple[Bools, Ints]:
    """The states whose probability is 1, however many steps that takes, and a choice that achieves it."""
    if minimise:
        return ~_where_some_miss(pairs, goals)[0], pairs.firsts[:-1]
    missing, usable, _ = _where_all_miss(pairs, goals)
    return ~missing, structure.homing(pairs, usable, structure.distances(pairs, usable, goals))


def _where_all_miss(pairs: Pairs, goals: Bools) -> tuple[Bools, Bools, Ints]:
    """The states from which every policy may miss the goal, the pairs that keep clear of them, and any choice."""
    in_goal = goals[pairs.owners]
    ending, kept = pairs.ending_in(goals, np.zeros(len(goals)), np.ones(len(in_goal), np.bool_))
    usable = structure.marked(pairs, kept[structure.surely_ending(ending, in_goal[kept] | (ending.leaks == 0))])
    return ~structure.owning(pairs, usable), usable, pairs.firsts[:-1]


def _where_some_miss(pairs: Pairs, goals: Bools) -> tuple[Bools, Bools, Ints]:
    """The states from which some policy may miss the goal, the pairs outside the goal, and a choice that does."""
    outside = ~goals[pairs.owners]
    missing = structure.safe_pairs(pairs, outside) | (outside & (pairs.leaks > 0))
    steps = structure.distances(pairs, outside, structure.owning(pairs, missing))
    choice = np.where(steps == 0, pairs.best(missing.astype(np.float64)), structure.homing(pairs, outside, steps))
    return steps >= 0, outside, choice


def _solution(mdp: MDP, answer: Answer, tolerance: Tolerance, budget: int, ceiling: float) -> ReachSolution:
    values = answer.values
    errors = np.full(len(values), answer.bound) if answer.errors is None else answer.errors
    policy = answer.choice
    bound = _tidy(values, errors, ceiling, policy, mdp._pair_actions)
    converged = tolerance.is_met(bound, values, answer.iterations >= budget, stacklevel=4)
    return ReachSolution(
        mdp, frozen(values), frozen(policy), bound, converged, answer.iterations, frozen(errors), ceiling
    )


@kernel
def _tidy(values: Floats, errors: Floats, ceiling: float, choice: Ints, pair_actions: Ints) -> float:
    """Take off the solver's sign, give the `ceiling` for what rounding cannot tell from it, and turn pairs to actions.

    All is done in place, since new memory takes longer than solving a model without loops. Returns the bound.
    """
    bound = 0.0
    for state in range(len(values)):
        value, error = abs(values[state]), errors[state]
        if value == np.inf:
            error = 0.0
        elif abs(ceiling - value) <= min(error, 1e-12) or value > ceiling:
            value, error = ceiling, error + abs(ceiling - value)
        values[state], errors[state] = value, error
        choice[state] = pair_actions[choice[state]]
        bound = max(bound, error)
    return bound
