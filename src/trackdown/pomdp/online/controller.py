"""Act through one episode: keep the belief, and plan afresh at each step."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.online.beliefs import ParticleBelief
from trackdown.pomdp.online.plan import Plan

if TYPE_CHECKING:
    from trackdown.pomdp.online.planner import OnlinePlanner


class OnlineController:
    """Holds the belief and the next `action` of one episode. `OnlinePlanner.controller` makes one."""

    def __init__(self, planner: "OnlinePlanner", belief: ParticleBelief | Floats, rng: np.random.Generator) -> None:
        self._planner, self._belief, self._rng = planner, belief, rng
        self._step = 0
        self._plan: Plan | None = planner.plan(belief, rng=rng)

    @property
    def step(self) -> int:
        """How many observations have been taken."""
        return self._step

    @property
    def belief(self) -> ParticleBelief | Floats:
        """Particles; or for a `POMDP`, the exact probabilities."""
        return self._belief

    @property
    def plan(self) -> Plan | None:
        """The search behind `action`, with each action's value; None once the horizon is reached."""
        return self._plan

    @property
    def action(self) -> Hashable:
        """By name; None once the horizon is reached."""
        return None if self._plan is None else self._plan.action

    def observe(self, observation: Hashable | ArrayLike, *, action: Hashable = None) -> Hashable:
        """Take the observation that followed `action`, in an episode that goes on, and return the next action.

        Parameters
        ----------
        observation
            By name.
        action
            The action that was taken, if it was not the one proposed.

        Returns
        -------
        action
            By name; None once the horizon is reached.

        Raises
        ------
        ImpossibleEvidenceError
            If a `POMDP`'s observation cannot follow those before it. Nothing changes then.
        """
        if self._plan is None:
            raise InputError("the horizon is reached")
        planner, taken, step = self._planner, self.action if action is None else action, self._step + 1
        belief = self._belief
        if isinstance(belief, ParticleBelief):
            belief = belief.update(taken, observation, self._rng)
        elif isinstance(planner.model, POMDP):
            belief = planner.model.update(belief, taken, observation)  # type: ignore[arg-type]
        self._plan = None if step == planner.horizon else planner.plan(belief, step, rng=self._rng)
        self._belief, self._step = belief, step
        return self.action

    def __repr__(self) -> str:
        return f"OnlineController(step={self._step}, action={self.action!r})"
