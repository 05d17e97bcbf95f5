"""The values within one component: Gauss-Seidel while it gains digits quickly, and policy iteration otherwise.

Both improve by the same sweep. Policy iteration evaluates the policy between sweeps, by `elimination`.
The result needs no guarantee, since `certificate` bounds its error.

Where two ways of leaving compete, as on a walk with two drifts, each policy moves the border between them by only a
few states. So a search that drags on tries the action that is gaining ground in all states at once.
"""

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.jit import part
from trackdown.core.jit.loops import larger
from trackdown.mdp.model.backups import Rows, sparse_mean, unsigned
from trackdown.mdp.solvers.ordering import outward
from trackdown.mdp.solvers.policy_rows import Limits
from trackdown.mdp.solvers.topological.component import Component
from trackdown.mdp.solvers.topological.elimination import Chain, eliminate, room_for_chain

# How the work on a component ends. One that is `TANGLED` has too many links for elimination.
SETTLED, TANGLED, FAILED = range(3)

# A change below this share of a value is taken for rounding.
_NEGLIGIBLE = 1e-13
_FIRST_SWEEPS = 3
# Sweeps go on while each changes less than this share of the last: at first, and where elimination has failed.
_QUICK, _STEADY = 0.3, 0.8
_MOST_POLICIES = 200
# One switch often calls for the next, and a sweep finds that for a sixth of the price of an evaluation.
_MORE_SWEEPS = 3
# A first policy that seems to take more steps than this is no place to start from.
_MOST_STEPS = 1e9
# An action is tried everywhere after so many policies, and again whenever their number has doubled.
_FIRST_TRIAL = 8


@part(inline=False, allocates=True)
def settle(component: Component, slack: Floats, limits: Limits, values: Floats, choice: Ints) -> tuple[int, int]:
    """Improve `values` and `choice` until no value moves by more than its `slack`. Returns how, and the sweeps."""
    is_settled, done = _sweep_while(component.rows, _QUICK, slack, limits, values, choice)
    if is_settled:
        return SETTLED, done

    chain, next_trial = room_for_chain(component), _FIRST_TRIAL
    for policies in range(min(limits.rounds - done, _MOST_POLICIES)):
        if limits.stop[0]:
            break
        if not eliminate(component, choice, chain, values):
            is_settled, sweeps = _sweep_while(component.rows, _STEADY, slack, limits, values, choice)
            return SETTLED if is_settled else TANGLED, done + sweeps
        done += 1
        size = _largest(values)
        if policies == 0 and not size <= _MOST_STEPS * _largest(component.rows.rewards):
            _head_for_exits(component, choice)
        elif not size < np.inf:
            break
        elif policies == next_trial:
            _try_everywhere(component, slack, chain, values, choice)
            next_trial *= 2
        elif not _improve(component.rows, slack, values, choice)[2]:
            return SETTLED, done
        else:
            for _ in range(_MORE_SWEEPS):
                if not _improve(component.rows, slack, values, choice)[2]:
                    break
    return FAILED, done


@part(inline=False)
def _sweep_while(
    rows: Rows, share: float, slack: Floats, limits: Limits, values: Floats, choice: Ints
) -> tuple[bool, int]:
    """Gauss-Seidel, while the change shrinks to this `share`. Returns whether it has settled, and the sweeps."""
    change = np.inf
    done = 0
    while done < limits.rounds and not limits.stop[0]:
        previous = change
        change, moved, _ = _improve(rows, slack, values, choice)
        done += 1
        if not moved:
            return True, done
        if done >= _FIRST_SWEEPS and not change < share * previous:
            break
    return False, done


@part(inline=False)
def _improve(rows: Rows, slack: Floats, values: Floats, choice: Ints) -> tuple[float, int, int]:
    """A Gauss-Seidel sweep. A state switches only to a clearly better pair, so that ties cannot close a loop.

    Returns the total change, how many values moved by more than their slack, and how many states switched.
    """
    change = 0.0
    moved = switches = 0
    for state in range(len(values)):
        best, own, chosen = -np.inf, 0.0, 0
        for pair in range(rows.firsts[state], rows.firsts[state + 1]):
            value = rows.rewards[unsigned(pair)] + sparse_mean(rows.transitions, pair, values)
            own = value if pair == choice[state] else own
            chosen = max(chosen, pair * (value > best))  # Pairs only go up, so this is `if` without a branch.
            best = larger(value, best)
        negligible = slack[state] + _NEGLIGIBLE * abs(own)
        if best > own + negligible:
            own, choice[state] = best, chosen
            switches += 1
        change += abs(own - values[state])
        moved += not abs(own - values[state]) <= negligible
        values[state] = own
    return change, moved, switches


@part(inline=False, allocates=True)
def _try_everywhere(component: Component, slack: Floats, chain: Chain, values: Floats, choice: Ints) -> None:
    """Policy switching: each state follows the better of two policies, and the result is no worse than either.

    The rival takes, in every state that has it, the action to which a sweep switches most often.
    """
    firsts = component.rows.firsts
    rival = choice.copy()
    _improve(component.rows, slack, values, choice)
    votes, action = np.zeros(len(component.exits), np.intp), 0
    for state in range(len(values)):
        if choice[state] != rival[state]:
            own = choice[state] - firsts[state]
            votes[own] += 1
            action = own if votes[own] > votes[action] else action
    for state in range(len(values)):
        rival[state] = firsts[state] + action if firsts[state] + action < firsts[state + 1] else choice[state]
    theirs = np.empty(len(values))
    if votes[action] and eliminate(component, rival, chain, theirs):
        for state in range(len(values)):
            if values[state] + slack[state] + _NEGLIGIBLE * abs(values[state]) < theirs[state] < np.inf:
                choice[state] = rival[state]


@part(inline=False, allocates=True)
def _head_for_exits(component: Component, choice: Ints) -> None:
    """Give each state the pair that is likeliest to leave the component, or to come closer to leaving it."""
    rows = component.rows
    closer = np.zeros(len(choice))
    for state in outward(rows, closer):
        likeliest = -1.0
        for pair in range(rows.firsts[state], rows.firsts[state + 1]):
            probability = component.exits[pair] + sparse_mean(rows.transitions, pair, closer)
            if probability > likeliest:
                likeliest, choice[state] = probability, pair
        closer[state] = 1


@part
def _largest(numbers: Floats) -> float:
    """The maximum norm, or NaN if there is one."""
    size = total = 0.0
    for number in numbers:
        size = larger(abs(number), size)
        total += abs(number)
    return size if total == total else np.nan
