"""Topological solving: each strongly connected component once, after all that it leads to.

A single state takes one backup, which carries its successors' errors along. A larger component takes Gauss-Seidel or
policy iteration (`settling`), or Gauss-Seidel with BiCGSTAB if it is as closely linked as a grid. Without a discount,
it then gets a `certificate`. With one, MacQueen's bounds are cheaper, and are left to the caller.

Source: Dai, Mausam, Weld and Goldsmith, "Topological value iteration algorithms" (2011).
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import larger
from trackdown.core.running.interrupts import stop_flag, stoppable
from trackdown.mdp.model import structure
from trackdown.mdp.model.backups import signed, sweep_steps, unsigned
from trackdown.mdp.model.pairs import Pairs, read_only
from trackdown.mdp.solvers.answer import Answer
from trackdown.mdp.solvers.gauss_seidel import gauss_seidel
from trackdown.mdp.solvers.policy_rows import Limits
from trackdown.mdp.solvers.topological.certificate import advantages_over, holds
from trackdown.mdp.solvers.topological.component import Component, Problem, Solved, look_ahead, paying, restrict
from trackdown.mdp.solvers.topological.decomposition import Decomposition, decompose
from trackdown.mdp.solvers.topological.settling import FAILED, SETTLED, settle

# What the model for W pays on top of A, in units of A's noise. A larger margin is easier to verify, and less tight.
_MARGINS = 1.0, 100.0
# BiCGSTAB needs far fewer, unless some value is not finite.
_MOST_ROUNDS = 300

_restrict = kernel(allocates=True, fixed_types=True)(restrict)
_advantages_over = kernel(allocates=True, fixed_types=True)(advantages_over)
_holds = kernel(fixed_types=True)(holds)


class Known(NamedTuple):
    """Which `states` have given values, and those values in their order."""

    states: Bools
    values: Floats


def components(pairs: Pairs, known: Known | None = None) -> Decomposition:
    """The components of the states that are not `known`."""
    return decompose(pairs.sparse_rows, np.zeros(pairs.n_states, np.bool_) if known is None else known.states)


def solve(
    pairs: Pairs,
    parts: Decomposition,
    discount: float,
    budget: int,
    known: Known | None = None,
    rest: float = 0.0,
    *,
    certify: bool = True,
) -> Answer | None:
    """Values as exact as rounding allows, or None if some component defeats these methods.

    A loop through several states that loses nothing does, and so does a value that is not finite.
    Staying in one state for free for ever is worth `rest`. Without `certify`, or with a discount, the errors mean
    nothing.
    """
    certify = certify and bool(discount == 1)
    n = pairs.n_states
    doubts = read_only(np.empty(0) if pairs.doubts is None else pairs.doubts)
    problem = Problem(pairs.sparse_rows, read_only(pairs.leaks), doubts, len(doubts) > 0, pairs.merged, discount, rest)
    solved = Solved(np.zeros(n), np.zeros(n), pairs.firsts[:-1].copy())
    if known is not None:
        solved.values[known.states] = known.values
    places = np.zeros(n, np.int32)

    def run() -> Answer | None:
        limits = Limits(0.0, int(budget), stop_flag())
        index = most = 0
        while True:
            ending, index, done = _solve_from(problem, parts, index, limits, certify, solved, places)
            most = max(most, done)
            if ending == SETTLED:
                return Answer(solved.values, solved.choice, float(solved.errors.max()), most, solved.errors)
            if ending == FAILED or limits.stop[0]:
                return None
            members = parts.order[parts.starts[index] : parts.starts[index + 1]]
            with np.errstate(all="ignore"):
                component = _restrict(problem, solved, members, places)
                done = _solve_tangled(component, members, discount, budget, certify, solved)
            if not done:
                return None
            index, most = index + 1, max(most, done)

    return stoppable(run, brief=pairs.quick_to_sweep)


def _steps(problem: Problem, parts: Decomposition, *_: object) -> float:
    share_in_loops = 1 - (len(parts.starts) - 1) / max(len(parts.order), 1)
    return sweep_steps(problem.rows) * (3 + 200 * share_in_loops)


@kernel(allocates=True, fixed_types=True, work=_steps)
def _solve_from(
    problem: Problem, parts: Decomposition, index: int, limits: Limits, certify: bool, solved: Solved, places: Array
) -> tuple[int, int, int]:
    """Solve components from this `index` on. Returns how that ended, at which one, and the most iterations."""
    most = 1
    while True:
        index = _solve_single_states(problem, parts, index, solved)
        if index == len(parts.starts) - 1:
            return SETTLED, index, most
        members = parts.order[parts.starts[index] : parts.starts[index + 1]]
        if len(members) == 1:
            return FAILED, index, most
        component = restrict(problem, solved, members, places)
        ending, done = _solve_component(component, members, limits, certify, solved)
        most = max(most, done)
        if ending != SETTLED:
            return ending, index, most
        index += 1


@part(inline=False)
def _solve_single_states(problem: Problem, parts: Decomposition, index: int, solved: Solved) -> int:
    """Go on up to the next component that has several states, or a value that is not finite. Returns its index."""
    firsts = problem.rows.firsts
    while index < len(parts.starts) - 1 and parts.starts[unsigned(index + 1)] - parts.starts[unsigned(index)] == 1:
        state = signed(parts.order[parts.starts[unsigned(index)]])
        best, highest, own_error, chosen = -np.inf, -np.inf, 0.0, 0
        for pair in range(firsts[unsigned(state)], firsts[unsigned(state + 1)]):
            value, error, _ = look_ahead(problem, solved, state, pair)
            if value > best:
                best, own_error, chosen = value, error, pair
            highest = larger(value + error, highest)
        if not abs(highest) < np.inf:
            break
        solved.values[unsigned(state)], solved.choice[unsigned(state)] = best, chosen
        solved.errors[unsigned(state)] = larger(highest - best, own_error)
        index += 1
    return index


@part(inline=False, allocates=True)
def _solve_component(
    component: Component, members: Array, limits: Limits, certify: bool, solved: Solved
) -> tuple[int, int]:
    n = len(members)
    values, errors, slack, choice = np.zeros(n), np.zeros(n), np.zeros(n), component.rows.firsts[:n].copy()
    ending, done = settle(component, slack, limits, values, choice)
    if ending == SETTLED and certify:
        advantages = advantages_over(component, values, choice)
        payments, slowest = np.empty(len(advantages.limits)), choice.copy()
        for margin in _MARGINS:
            for pair in range(len(payments)):
                payments[pair] = advantages.limits[pair] + margin * advantages.noise[pair]
            for k in range(n):
                slack[k] = margin / 2 * advantages.noise[choice[k]]
            ending = settle(paying(component, payments), slack, limits, errors, slowest)[0]
            if ending != SETTLED or holds(component, advantages, errors):
                break
        else:
            ending = FAILED
    if ending == SETTLED:
        for k in range(n):
            solved.values[members[k]], solved.errors[members[k]] = values[k], errors[k]
            solved.choice[members[k]] = component.origins[choice[k]]
    return ending, done


def _solve_tangled(
    component: Component, members: Array, discount: float, budget: int, certify: bool, solved: Solved
) -> int:
    """As `_solve_component`, by Gauss-Seidel with BiCGSTAB. Returns the rounds that it took, or 0 if it failed."""
    rows = component.rows
    pairs = Pairs.of(rows.firsts, rows.rewards, rows.transitions, component.exits)
    if not np.isfinite(rows.rewards).all() or not component.exits.any():
        return 0
    if discount == 1 and structure.end_components(pairs, rows.rewards >= 0)[1].any():
        return 0
    budget = min(budget, _MOST_ROUNDS)
    # From below, a sweep in the right order carries good news all the way at once.
    hints = rows.rewards[pairs.best(rows.rewards)]
    values = np.full(len(members), min(hints.min(), 0.0) * min(len(members), 1 / max(1 - discount, 1e-300)))
    values, done = gauss_seidel(pairs, 1.0, values, hints, 0.0, budget)
    if done >= budget or not np.isfinite(values).all():
        return 0
    choice = pairs.backup(1.0, values)[1]
    if certify:
        advantages = _advantages_over(component, values, choice)
        margin = 4 * float(advantages.noise[choice].max())
        payments = pairs.paying(advantages.limits + margin)
        errors = gauss_seidel(payments, 1.0, np.zeros(len(members)), hints, margin / 2, budget)[0]
        if not _holds(component, advantages, errors):
            return 0
        solved.errors[members] = errors
    solved.values[members], solved.choice[members] = values, component.origins[choice]
    return done
