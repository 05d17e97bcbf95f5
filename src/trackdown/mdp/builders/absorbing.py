"""A model whose end is one more state."""

from dataclasses import replace

import numpy as np

from trackdown.mdp.model.process import MDP, checked


def never_ending(mdp: MDP) -> MDP:
    """A model with the same values and no terminal states, for tools that know none.

    Parameters
    ----------
    mdp
        Any model.

    Returns
    -------
    MDP
        If `mdp` can end, it gains a last state, "end", that pays nothing for ever. In a terminal state every action
        pays that state's value, and leads there.
    """
    if not checked(mdp)._pairs.can_end:
        return mdp
    pairs = mdp._pairs.never_ending()
    last = len(mdp._pair_actions)
    rows = np.vstack([mdp._by_action(np.arange(last), -1), np.full(mdp.n_actions, last)])
    rows[:-1][mdp.terminal] = mdp._pairs.firsts[:-1][mdp.terminal, None]
    endless = MDP(
        [pairs.entries[own] for own in rows.T],
        mdp._sign * pairs.rewards[rows],
        mdp.discount,
        available=rows >= 0,
        costs=mdp.costs,
        start=np.append(mdp.start, 0),
        states=mdp.states.and_one_more("end"),
        actions=mdp.actions,
    )
    doubts = None if pairs.doubts is None else pairs.doubts[rows[rows >= 0]]
    endless._pairs = replace(endless._pairs, doubts=doubts, merged=pairs.merged)
    return endless
