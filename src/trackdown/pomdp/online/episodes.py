"""Play one episode of a generative model."""

import numpy as np

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.pomdp.online.controller import OnlineController
from trackdown.pomdp.online.model import GenerativeModel

_SMALL_WEIGHT = 1e-3
_MOST_STEPS = 100_000


def play(
    model: GenerativeModel, state: Array, controller: OnlineController, horizon: int | None, rng: np.random.Generator
) -> tuple[float, list[tuple[Array, int]]]:
    """The discounted return, or cost, from a first state; and each step's state and action."""
    earned, weight, path = 0.0, 1.0, []
    for step in range(horizon or _MOST_STEPS):
        path.append((state, model.actions.index(controller.action)))
        state, observation, reward, has_ended = model.step(state, controller.action, rng)
        earned += weight * reward
        if has_ended or step + 1 == horizon:
            return earned, path
        if horizon or weight * model.discount >= _SMALL_WEIGHT:
            weight *= model.discount
        elif rng.random() >= model.discount:  # To go on with this probability is the same on average as to discount.
            return earned, path
        controller.observe(observation)
    raise InputError(f"a run has not ended after {_MOST_STEPS:,} steps; give a `horizon`")
