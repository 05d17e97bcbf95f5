"""What all our environments share."""

from abc import abstractmethod
from typing import Any

import gymnasium

from trackdown.core.errors import InputError

Info = dict[str, Any]


class Env(gymnasium.Env[Any, Any]):
    """Checks actions and render modes, and refuses a step outside an episode."""

    metadata: dict[str, Any] = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012
    action_space: gymnasium.spaces.Discrete[Any]

    def __init__(self, render_mode: str | None) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode must be one of {self.metadata['render_modes']}, not {render_mode!r}")
        self.render_mode = render_mode
        self._running = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self._running = True
        return self._begin()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        if not self._running:
            raise gymnasium.error.ResetNeeded("call reset() to begin an episode")
        # Gymnasium's own check takes as long as a small model's step.
        is_plain = type(action) is int and 0 <= action < self.action_space.n
        if not (is_plain or self.action_space.contains(action)):
            raise InputError(f"the action {action!r} is not in {self.action_space}")
        observation, reward, terminated, truncated, info = self._advance(int(action))
        self._running = not (terminated or truncated)
        return observation, float(reward), bool(terminated), bool(truncated), info

    def render(self) -> Any:
        return None if self.render_mode is None else self._text() if self.render_mode == "ansi" else self._picture()

    @abstractmethod
    def _begin(self) -> tuple[Any, Info]: ...

    @abstractmethod
    def _advance(self, action: int) -> tuple[Any, float, bool, bool, Info]: ...

    @abstractmethod
    def _text(self) -> str: ...

    def _picture(self) -> Any:
        raise InputError(f"{type(self).__name__} has no pictures")
