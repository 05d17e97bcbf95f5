"""From a percept to an action."""

import logging
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.errors import ImpossibleEvidenceError
from trackdown.core.progress import Progress, silent
from trackdown.grid import Point
from trackdown.hmm import HMM
from trackdown.pomdp import ThresholdPolicy
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.model import stopping_problem
from trackdown.wumpus.percepts import Percept, action_text
from trackdown.wumpus.policies import PolicyName, policy_for

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Decision:
    """What the agent does, and why.

    Attributes
    ----------
    action
        The text to send to the server.
    square, portal_chance
        The best square for a portal now, and its exact chance.
    waiting_chance
        The policy's estimate of the chance of a capture if it waits; 0 at the last chance.
    next_square : (height, width)
        The exact distribution of the Wumpus's next square.
    ignored_steps
        The steps, from 0, whose readings had to be set aside because the rules call them impossible.
    """

    action: str
    opens_portal: bool
    square: Point
    portal_chance: float
    waiting_chance: float
    next_square: Floats
    ignored_steps: tuple[int, ...] = ()

    def __repr__(self) -> str:
        return f"Decision({self.action!r}, now={self.portal_chance:.4f}, waiting={self.waiting_chance:.4f})"


class Agent:
    """A callable from a percept of either edition to its action.

    The first percept with a new set of sensors loads or computes their policy.

    Parameters
    ----------
    cave
        The size, walls and motion, where they are not the edition's.
    """

    def __init__(
        self,
        cave: Cave | None = None,
        policy: PolicyName = "optimal",
        *,
        threshold: float | None = None,
        progress: Progress = silent,
    ) -> None:
        self.cave = cave
        self._policy = lru_cache(8)(lambda rules: policy_for(rules, policy, threshold=threshold, progress=progress))

    def __call__(self, percept: Any, request_info: object = None) -> str:
        return self.decide(percept).action

    def decide(self, percept: Percept | dict[str, Any]) -> Decision:
        """The action for a percept, with the numbers behind it."""
        if not isinstance(percept, Percept):
            percept = Percept.from_json(percept, self.cave)
        cave = percept.cave
        problem = stopping_problem(cave)
        belief, ignored = believe(problem.hmm, percept.readings)
        if ignored:
            _log.warning(
                "In a cave of %d x %d the rules call these readings impossible; ignoring steps %s",
                cave.width,
                cave.height,
                ", ".join(map(str, ignored)),
            )
        policy = self._policy(cave) if percept.chances_left > 1 else ThresholdPolicy(problem)
        decisions = policy.decide(belief[None], percept.chances_left)
        square = cave.grid.point(decisions.actions[0])
        opens = bool(decisions.stops[0])
        return Decision(
            action=action_text(cave.wording, square if opens else None),
            opens_portal=opens,
            square=square,
            portal_chance=float(decisions.now[0]),
            waiting_chance=float(decisions.waiting[0].clip(0, 1)),
            next_square=cave.grid.spread(belief @ problem.rewards),
            ignored_steps=ignored,
        )


def believe(hmm: HMM, readings: Floats) -> tuple[Floats, tuple[int, ...]]:
    """The belief after the most recent readings that are consistent, and the steps left out for that."""
    try:
        return hmm.filter(readings).beliefs[-1], ()
    except ImpossibleEvidenceError:
        absurd = ~hmm.emission.evidence(readings).relative().any(axis=1)

    def left_out(first: int) -> Any:
        return absurd | (np.arange(len(readings)) < first)

    def kept(first: int) -> Floats:
        return np.where(left_out(first)[:, None], np.nan, readings)

    first = bisect_left(range(len(readings)), True, key=lambda first: hmm.log_likelihood(kept(first)) > -np.inf)
    return hmm.filter(kept(first)).beliefs[-1], tuple(np.flatnonzero(left_out(first)).tolist())


@cache
def _default_agent() -> Agent:
    return Agent()


def act(percept: Any, request_info: object = None) -> str:
    """The best action for a percept. Pass this function to the course's own client as the agent."""
    return _default_agent()(percept)
