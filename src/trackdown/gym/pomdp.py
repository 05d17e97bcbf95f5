"""Any POMDP as an environment."""

import os
from collections.abc import Hashable
from typing import Any

from gymnasium import spaces

from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike
from trackdown.gym.base import Info
from trackdown.gym.mdp import MDPEnv
from trackdown.pomdp import POMDP, read


class POMDPEnv(MDPEnv):
    """Observations are indices. After the last of them come those for `reset`: one for each of `model.openings`.

    `model` can also be the path of a .pomdp or .pomdpx file. Action masks and the end of an episode are as in `MDPEnv`.
    """

    def __init__(
        self, model: POMDP | PathLike, *, max_steps: int | None = None, render_mode: str | None = None
    ) -> None:
        loaded = read(model) if isinstance(model, str | os.PathLike) else model
        if not isinstance(loaded, POMDP):
            raise InputError(f"POMDPEnv needs a POMDP, not {loaded!r:.60}; MDPEnv takes a model without observations")
        self.model = model = loaded
        super().__init__(model.mdp, max_steps=max_steps, render_mode=render_mode)
        self._last_rewards = model.mdp.rewards[:, 0].copy()  # In a terminal state, every action pays its value.
        self.observation_space = spaces.Discrete(len(model.observations) + len(model.openings))

    def _begin(self) -> tuple[Any, Info]:
        super()._begin()
        openings = self.model.openings
        seen = openings.seen_in(self.model.states[self._state])
        return len(self.model.observations) + openings.names.index(seen), self._info()

    def _act(self, action: Hashable) -> tuple[int, float, bool]:
        model = self.model
        state, observation, reward = model.step(model.states[self._state], action, self.np_random)
        self._state = model.states.index(state)
        if ended := model.terminal[self._state]:
            reward += self.mdp.discount * self._last_rewards[self._state]
        return model.observations.index(observation), reward, ended
