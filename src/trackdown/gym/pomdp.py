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
    """Observations are indices. After the last of them come those for `reset`: one for each of `model.openings`.

    `model` can also be the path of a .pomdp or .pomdpx file. Action masks and the end of an episode are as in `MDPEnv`.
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
        self._last_rewards = model.mdp.rewards[:, 0].copy()  # In a terminal state, every action pays its value.
        self.observation_space = spaces.Discrete(len(model.observations) + len(model.openings))

    def _begin(self) -> tuple[Any, Info]:
        super()._begin()
        openings = self.model.openings
        seen = openings.seen_in(self.model.states[self._state])
        return len(self.model.observations) + openings.names.index(seen), self._info()

    def _advance(self, action: int) -> tuple[Any, float, bool, bool, Info]:
        model, mdp = self.model, self.mdp
        offered = mdp.available[self._state]
        taken = action if offered[action] else offered.argmax()
        state, observation, reward = model.step(mdp.states[self._state], mdp.actions[taken], self.np_random)
        self._state = mdp.states.index(state)
        self._steps += 1
        ended = model.terminal[self._state]
        if ended:
            reward += mdp.discount * self._last_rewards[self._state]
        reward = -reward if mdp.costs else reward
        truncated = not ended and self._steps == self.max_steps
        info = self._info(replaced=not offered[action])
        return model.observations.index(observation), reward, ended, truncated, info
