"""What a simulation's interval must allow for, beyond the returns that its runs have shown."""

from collections.abc import Callable

import numpy as np

from trackdown.core.arrays import Bools, Ints
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.pointbased.mdp_bounds import most_paid_steps


def unmet_returns(
    model: POMDP, horizon: int | None, actions: Ints, find_reachable: Callable[[], Bools], met: Bools, steps: int
) -> tuple[float, float] | None:
    """The least and the most that a run can return, if it can meet a state or a size of reward that none has met.

    The policy takes only `actions`. The masks are (states, actions), and `steps` is the length of the longest run.
    """
    rewards = model.mdp._sign * model._rewards
    paid = rewards[met]
    is_new = ~met.any(axis=1, keepdims=True) | (rewards < paid.min()) | (rewards > paid.max())
    if not is_new[:, actions].any():
        return None
    reachable = find_reachable()
    if not (is_new & reachable).any():
        return None

    least, most = float(rewards[reachable].min()), float(rewards[reachable].max())
    if model.discount < 1:
        length = (1 - model.discount ** (horizon or np.inf)) / (1 - model.discount)
    elif horizon is not None:
        length = horizon
    else:
        length = steps + most_paid_steps(model, reachable)
        least, most = min(least, 0), max(most, 0)
    return length * least, length * most
