"""Any MDP as an environment."""

import os
from collections.abc import Hashable
from typing import Any, cast

import numpy as np
from gymnasium import spaces

from trackdown.core.errors import InputError
from trackdown.core.numerics.sampling import RowSampler
from trackdown.core.reading import checks
from trackdown.core.storage.files import PathLike
from trackdown.gym.base import Env, Info
from trackdown.mdp import MDP
from trackdown.pomdp import read


class MDPEnv(Env):
    """Observations and actions are indices. Costs arrive as negative rewards. `mdp` can be an .mdp file's path.

    ``info["action_mask"]`` shows the available actions. Gymnasium's tools send others too, so those are
    replaced by the first available one, and ``info["replaced"]`` says so. A terminal state's own value,
    discounted, is part of the reward for reaching it, which makes returns equal the model's values.
    """

    def __init__(self, mdp: MDP | PathLike, *, max_steps: int | None = None, render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        mdp = cast("MDP", read(mdp)) if isinstance(mdp, str | os.PathLike) else mdp
        if not isinstance(mdp, MDP):
            raise InputError(f"this takes an MDP, not a {type(mdp).__name__}")
        self.mdp = mdp
        self.max_steps = None if max_steps is None else checks.whole_number(max_steps, "max_steps")
        self.observation_space = spaces.Discrete(mdp.n_states)
        self.action_space = spaces.Discrete(mdp.n_actions)
        self._starts = RowSampler(mdp.start[None])
        self._state = self._steps = 0

    def _begin(self) -> tuple[Any, Info]:
        self._state = self._starts.draw_one(0, self.np_random)
        self._steps = 0
        return self._state, self._info()

    def _advance(self, action: int) -> tuple[Any, float, bool, bool, Info]:
        mdp = self.mdp
        offered = mdp.available[self._state]
        taken = action if offered[action] else offered.argmax()
        observation, reward, ended = self._act(mdp.actions[taken])
        self._steps += 1
        truncated = not ended and self._steps == self.max_steps
        return observation, -reward if mdp.costs else reward, ended, truncated, self._info(replaced=not offered[action])

    def _act(self, action: Hashable) -> tuple[int, float, bool]:
        """Go on to the next state. Returns the observation, the reward or cost, and whether the episode has ended."""
        mdp = self.mdp
        if mdp.terminal[self._state]:
            return self._state, mdp.terminal_values[self._state], True
        state, reward, ended = mdp.step(mdp.states[self._state], action, self.np_random)
        self._state = mdp.states.index(state)
        if ended:
            reward += mdp.discount * mdp.terminal_values[self._state]
        return self._state, reward, ended

    def _info(self, **more: bool) -> Info:
        return {"action_mask": self.mdp.available[self._state].astype(np.int8), **more}

    def _text(self) -> str:
        return f"step {self._steps}: {self.mdp.states.describe(self._state)}"
