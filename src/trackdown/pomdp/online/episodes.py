"""Play one episode of a generative model."""

import numpy as np

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.pomdp.online.controller import OnlineController
from trackdown.pomdp.online.model import GenerativeModel

_NEGLIGIBLE_WEIGHT = 1e-3
_MOST_STEPS = 100_000


def play(
    model: GenerativeModel, state: Array, controller: OnlineController, horizon: int | None, rng: np.random.Generator
) -> float:
    """The discounted return, or cost, from a first state."""
    earned = 0.0
    for step in range(horizon or _MOST_STEPS):
        state, observation, reward, has_ended = model.step(state, controller.action, rng)
        earned += model.discount**step * reward
        if has_ended or step + 1 == horizon or (not horizon and model.discount ** (step + 1) < _NEGLIGIBLE_WEIGHT):
            return earned
        controller.observe(observation)
    raise InputError(f"a run has not ended after {_MOST_STEPS:,} steps; give a `horizon`")
