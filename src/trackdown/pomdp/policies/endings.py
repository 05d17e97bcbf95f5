"""The states in which a run is over."""

import numpy as np

from trackdown.core.arrays import Bools
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.policies.reach import can_lead_to


def unpaid_states(model: POMDP) -> Bools:
    """The states from which nothing is ever paid again."""
    return ~can_lead_to(model, np.asarray(model._rewards.any(axis=1)))


def final_states(model: POMDP) -> Bools:
    """Enough of the `unpaid_states` for every run to end."""
    if model.discount == 1:
        return unpaid_states(model)
    # Discounting ends the runs anyway, so the states that nothing leaves will do.
    pairs = np.arange(model._rewards.size)
    stays = np.asarray(model._transitions[pairs, pairs // model.n_actions]).reshape(model._rewards.shape) == 1
    return np.asarray((stays | ~model.mdp.available).all(axis=1) & ~model._rewards.any(axis=1))


def settled_states(model: POMDP) -> Bools:
    """The states with nothing left to decide. A terminal one may still pay its own reward."""
    return final_states(model) | model.terminal
