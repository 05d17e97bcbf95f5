"""From a percept to an action."""

import logging
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from trackdown.core.arrays import Bools, Floats
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.errors import ImpossibleEvidenceError, InputError
from trackdown.core.running.progress import Progress, silent
from trackdown.grid import Point
from trackdown.hmm import HMM
from trackdown.pomdp import StoppingPolicy, ThresholdPolicy
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.environments import cave_of
from trackdown.wumpus.model import next_square, present_square, stopping_problem
from trackdown.wumpus.percepts import Percept, PerceptLike, action_text
from trackdown.wumpus.policies import PolicyName, check_choice, policy_for

if TYPE_CHECKING:
    from pandas import DataFrame

_log = logging.getLogger(__name__)
_LAYOUT = "width", "height", "walls", "motion", "gps_radius", "noise", "waiting_cost"


@dataclass(frozen=True, eq=False)
class Decision(Tabular):
    """What the agent does, and why.

    Attributes
    ----------
    action
        The text to send to the server.
    square, portal_chance
        The best square for a portal now, and its exact chance.
    waiting_value
        The policy's estimate of what waiting is worth: the chance of a capture, less the cost of the waits that are
        still to come. At the last chance there is no capture left.
    waiting_chance
        The same where waiting is free, and so the chance of a capture. Elsewhere it is None.
    cost_so_far
        What the run's earlier waits have cost. It is no part of the other figures.
    next_square : (height, width)
        The exact distribution of the Wumpus's next square.
    ignored_steps
        The steps, from 0, whose readings had to be set aside because the rules call them impossible.
    """

    action: str
    opens_portal: bool
    square: Point
    portal_chance: float
    waiting_value: float
    waiting_chance: float | None
    cost_so_far: float
    next_square: Floats
    ignored_steps: tuple[int, ...] = ()

    def to_frame(self) -> "DataFrame":
        """`next_square`, with a row for each y and a column for each x."""
        return frame(dict(enumerate(self.next_square.T)), range(len(self.next_square)), "y").rename_axis(columns="x")

    def __repr__(self) -> str:
        return f"Decision({self.action!r}, now={self.portal_chance:.4f}, waiting={self.waiting_value:.4f})"


class Agent:
    """A callable from a percept of either edition to its action.

    The first percept with a new set of sensors loads or computes their policy. An agent can be pickled.

    Parameters
    ----------
    cave
        The rules, where they are not the edition's. The sensors and the microphones' squares come from the percept.
    policy, threshold
        When to open the portal, as for `policy_for`.
    """

    def __init__(
        self,
        cave: Cave | None = None,
        policy: PolicyName = "optimal",
        *,
        threshold: float | None = None,
        progress: Progress = silent,
    ) -> None:
        check_choice(policy, threshold)
        self.cave = None if cave is None else cave_of(cave)
        self._choice = policy, threshold
        self._policy = _policies(policy, threshold, progress)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_policy"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pool sends the agent again with each task, and its copies must not each load the policy.
        vars(self).update(state, _policy=_shared_policies(*state["_choice"], silent))

    def __call__(self, percept: PerceptLike, request_info: object = None) -> str:
        return self.decide(percept).action

    def decide(self, percept: PerceptLike) -> Decision:
        """The action for a percept, with the numbers behind it."""
        percept = self._read(percept)
        cave = percept.cave
        problem = stopping_problem(cave)
        belief, ignored = believe(problem.hmm, percept.readings)
        if ignored:
            self._report_impossible(cave, ignored)
        policy = self._policy_for(cave) if percept.chances_left > 1 else ThresholdPolicy(problem)
        decisions = policy.decide(belief[None], percept.chances_left)
        square = cave.grid.point(decisions.actions[0])
        opens = bool(decisions.stops[0])
        waiting = float(decisions.waiting[0].clip(cave.score(0, 1), 1))
        return Decision(
            action=action_text(cave.wording, square if opens else None),
            opens_portal=opens,
            square=square,
            portal_chance=float(decisions.now[0]),
            waiting_value=waiting,
            waiting_chance=None if cave.waiting_cost else waiting,
            cost_so_far=cave.waiting_cost * max(cave.chances - percept.chances_left, 0),
            next_square=next_square(cave, belief),
            ignored_steps=ignored,
        )

    def _read(self, percept: PerceptLike) -> Percept:
        if not isinstance(percept, Percept):
            return Percept.from_json(percept, self.cave)
        if self.cave is not None and any(getattr(self.cave, key) != getattr(percept.cave, key) for key in _LAYOUT):
            raise InputError("the percept was read for another cave than the agent's; pass its JSON, or the same cave")
        return percept

    def _policy_for(self, cave: Cave) -> StoppingPolicy:
        return self._policy(cave)

    def _report_impossible(self, cave: Cave, steps: tuple[int, ...]) -> None:
        _log.warning(
            "In a cave of %d x %d the rules call these readings impossible; ignoring steps %s",
            cave.width,
            cave.height,
            ", ".join(map(str, steps)),
        )


def _policies(name: PolicyName, threshold: float | None, progress: Progress) -> Callable[[Cave], StoppingPolicy]:
    return lru_cache(8)(lambda cave: policy_for(cave, name, threshold=threshold, progress=progress))


_shared_policies = lru_cache(4)(_policies)


def believed_squares(percept: Percept) -> tuple[Floats, Floats]:
    """Where the Wumpus is after a percept's readings, and where it goes next. Both are (height, width).

    Readings that the rules call impossible are set aside, as an `Agent` does.
    """
    belief, _ = believe(stopping_problem(percept.cave).hmm, percept.readings)
    return present_square(percept.cave, belief), next_square(percept.cave, belief)


def believe(hmm: HMM, readings: Floats) -> tuple[Floats, tuple[int, ...]]:
    """The belief after the most recent readings that are consistent, and the steps left out for that."""
    try:
        return hmm.filter(readings).beliefs[-1], ()
    except ImpossibleEvidenceError:
        absurd = ~hmm.emission.evidence(readings).relative().any(axis=1)

    def left_out(first: int) -> Bools:
        return np.logical_or(absurd, np.arange(len(readings)) < first)

    def kept(first: int) -> Floats:
        return np.where(left_out(first)[:, None], np.nan, readings)

    first = bisect_left(range(len(readings)), True, key=lambda first: hmm.log_likelihood(kept(first)) > -np.inf)
    return hmm.filter(kept(first)).beliefs[-1], tuple(np.flatnonzero(left_out(first)).tolist())


@cache
def _default_agent() -> Agent:
    return Agent()


def act(percept: PerceptLike, request_info: object = None) -> str:
    """The best action for a percept. Pass this function to the course's own client as the agent."""
    return _default_agent()(percept)
