"""The tables of a saved POMDP. They are checked where they lie, since a large model has no room for copies."""

from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Sparse, frozen
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks
from trackdown.mdp import MDP
from trackdown.mdp.model.arrays import rescale
from trackdown.mdp.model.layout import Layout
from trackdown.mdp.model.outcomes import Outcomes, check_layout
from trackdown.mdp.model.pairs import Pairs


def stored_mdp(contents: dict[str, Any]) -> MDP:
    """The process whose `contents` were saved. They are used up."""
    mdp, firsts, chosen = MDP.__new__(MDP), contents["firsts"], contents["chosen"]
    states = Labels("state", len(contents["start"]), contents["states"])
    mdp._name(
        states, Labels("action", contents["n_actions"], contents["actions"]), contents["discount"], contents["costs"]
    )
    outcomes = Outcomes.from_contents(contents["outcomes"])
    check_layout(mdp.n_states, mdp.n_actions, firsts, chosen, outcomes, contents["terminal_values"])
    if outcomes.ends.any() or not np.diff(outcomes.starts).all():
        raise InputError("its process has rows that lead nowhere")
    rewards = outcomes.rewards[outcomes.starts[:-1]].astype(np.float64, copy=False)
    if not np.array_equal(rewards.repeat(np.diff(outcomes.starts)), outcomes.rewards):
        return MDP._from_contents(**contents)  # Each outcome keeps its own reward.
    if not np.isfinite(rewards).all():
        raise InputError("its rewards must be finite")

    index = np.int32 if len(outcomes.successors) < 2**31 else np.int64
    entries: Any = outcomes.probabilities, outcomes.successors.astype(index), outcomes.starts.astype(index)
    moves: Sparse = sparse.csr_array(entries, (len(chosen), mdp.n_states), dtype=np.float64)
    if not (moves.has_canonical_format and moves.data.all()):
        return MDP._from_contents(**contents)  # It allows for the rounding where outcomes are merged.
    del outcomes, contents["outcomes"]
    checks.normalise_rows(
        moves, lambda row: f"the row of {mdp._describe(firsts.searchsorted(row, 'right') - 1, chosen[row])}"
    )
    rescale(moves)
    rewards *= mdp._sign
    pairs = Pairs.of(firsts, rewards, moves, None)
    mdp._adopt(Layout(pairs, frozen(chosen.astype(np.intp, copy=False)), None), contents["start"])
    return mdp


def stored_emissions(table: Sparse, mdp: MDP) -> Sparse:
    """The actions' emissions, one above the other."""
    n = mdp.n_states
    if table.shape[0] != n * mdp.n_actions:
        raise InputError("its emissions do not fit its states and actions")
    table.data = table.data.astype(np.float64, copy=False)
    table.sum_duplicates()
    table.eliminate_zeros()
    checks.normalise_rows(table, lambda row: f"the observations' row of {mdp._describe(row % n, row // n)}")
    return table
