"""Any POMDP as an environment."""

import os
from typing import Any

from gymnasium import spaces

from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike
from trackdown.gym.base import Info
from trackdown.gym.mdp import MDPEnv
from trackdown.pomdp import POMDP, read


class POMDPEnv(MDPEnv):
    """Observations are indices. The one after the last of them is for `reset`, when nothing was seen yet.

    `model` can also be the path of a .pomdp file.
    """

    def __init__(
        self, model: POMDP | PathLike, *, max_steps: int | None = None, render_mode: str | None = None
    ) -> None:
        loaded = read(model) if isinstance(model, str | os.PathLike) else model
        if not isinstance(loaded, POMDP):
            raise InputError(f"POMDPEnv needs a POMDP, not {loaded!r:.60}; MDPEnv takes a model without observations")
        model = loaded
        super().__init__(model.mdp, max_steps=max_steps, render_mode=render_mode)
        self.model = model
        self.observation_space = spaces.Discrete(len(model.observations) + 1)

    def _begin(self) -> tuple[Any, Info]:
        super()._begin()
        return len(self.model.observations), {}

    def _advance(self, action: int) -> tuple[Any, float, bool, bool, Info]:
        model, states = self.model, self.mdp.states
        state, observation, reward = model.step(states[self._state], self.mdp.actions[action], self.np_random)
        self._state = states.index(state)
        self._steps += 1
        reward = -reward if self.mdp.costs else reward
        # A POMDP has no terminal states: one that can end stays in a last state that pays nothing.
        return model.observations.index(observation), reward, False, self._steps == self.max_steps, {}
