"""Lay a model out as its solvers see it, from the user's tables or from a builder's outcomes."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Bools, Floats, Ints, frozen
from trackdown.core.errors import InputError
from trackdown.mdp.model import arrays
from trackdown.mdp.model.arrays import Describe
from trackdown.mdp.model.outcomes import Outcomes
from trackdown.mdp.model.pairs import Pairs
from trackdown.mdp.model.tables import Tables


class Layout(NamedTuple):
    """The `pairs`; the action of each, or -1 in a terminal state; and the outcomes, if they have their own rewards."""

    pairs: Pairs
    pair_actions: Ints
    outcomes: Outcomes | None


def of_tables(given: Tables, terminal: Bools, sign: float, describe: Describe) -> Layout:
    """`sign` turns the user's numbers into rewards to maximise, and `describe` names a pair in an error."""
    allowed, paid = given.available, given.rewards
    if given.reward_axes == 2:
        allowed &= paid != -sign * np.inf
    firsts, owners, chosen = _list_pairs(allowed, terminal, describe)
    rows = arrays.pair_rows(given.transitions, owners, chosen, describe)
    endings = (chosen < 0).astype(np.float64) if np.count_nonzero(terminal) else None

    if given.reward_axes == 3:
        pairs = Pairs.of(firsts, np.zeros(len(owners)), rows, endings)
        outcomes = Outcomes.of(pairs.entries, arrays.entry_rewards(paid, pairs.entries, owners, chosen))
        expected, doubts = outcomes.mean_rewards()
        check_rewards(expected, owners, chosen, describe)
        return Layout(pairs.paying(sign * expected, doubts), frozen(chosen), outcomes)

    expected = paid[owners] if given.reward_axes == 1 else paid[owners, chosen]
    if given.reward_axes == 2 and endings is not None:
        expected[chosen < 0] = 0
    check_rewards(expected, owners, chosen, describe)
    return Layout(Pairs.of(firsts, sign * expected, rows, endings), frozen(chosen), None)


def of_outcomes(
    firsts: Ints, chosen: Ints, given: Outcomes, terminal_values: Floats, sign: float, describe: Describe
) -> Layout:
    """State s owns the pairs `firsts[s]:firsts[s + 1]`, which take the actions `chosen`."""
    n = len(terminal_values)
    owners = np.repeat(np.arange(n), np.diff(firsts))
    entries = given.probabilities, given.successors, given.starts
    listed = sparse.csr_array(entries, (len(chosen), n), dtype=np.float64, copy=True)
    arrays.normalise(listed, owners, chosen, describe)
    outcomes = Outcomes.of(listed, given.rewards, given.ends)
    expected, doubts = outcomes.mean_rewards()
    expected = np.where(chosen < 0, terminal_values[owners], expected)
    check_rewards(expected, owners, chosen, describe)
    pairs = outcomes.as_pairs(firsts, chosen < 0).paying(sign * expected, doubts)
    return Layout(pairs, frozen(chosen.astype(np.intp, copy=False)), outcomes)


def _list_pairs(allowed: Bools, terminal: Bools, describe: Describe) -> tuple[Ints, Ints, Ints]:
    """Where each state's pairs begin, and the state and the action of each."""
    n, width = allowed.shape
    if np.count_nonzero(allowed) == allowed.size and not np.count_nonzero(terminal):
        owners = np.arange(n).repeat(width)
        return np.arange(0, n * width + 1, width), owners, np.arange(n * width) - owners * width
    counts = np.where(terminal, 1, width if allowed.all() else allowed.sum(axis=1))
    allowed[terminal] = np.arange(width) == 0
    if not counts.all():
        raise InputError(f"{describe(int(counts.argmin()), -1)} has no action; is it terminal?")
    firsts = np.concatenate([[0], np.cumsum(counts)])
    owners = np.repeat(np.arange(n), counts)
    chosen = np.flatnonzero(allowed) - owners * width
    chosen[firsts[:-1][terminal]] = -1
    return firsts, owners, chosen


def check_rewards(expected: Array, owners: Ints, chosen: Ints, describe: Describe) -> None:
    """Refuse a pair whose `expected` reward is not finite."""
    finite = np.isfinite(expected)
    if np.count_nonzero(finite) < len(finite):
        pair = finite.argmin()
        raise InputError(f"the reward of {describe(owners[pair], chosen[pair])} is {expected[pair]}")
