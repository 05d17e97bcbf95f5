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
        state, reward, ended, cut, _ = super()._advance(action)
        return self.model._emitter.draw_one(action * self.mdp.n_states + state, self.np_random), reward, ended, cut, {}
