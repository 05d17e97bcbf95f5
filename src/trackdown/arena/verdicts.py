"""What each decision of a finished run was worth, beside the best one."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from sqlite3 import Row
from typing import NamedTuple

import numpy as np

from trackdown import wumpus
from trackdown.arena.explanations import square_text
from trackdown.arena.referee import ending
from trackdown.arena.truth import Truth
from trackdown.grid import Point
from trackdown.pomdp import StoppingPolicy
from trackdown.wumpus import Cave

SLIGHT = 0.0005  # A loss up to this is no mistake: it would be shown as zero.
_WITHOUT_PORTAL = {"waited out": "Wait", "abandoned": "Abandon", "no portal": "No portal"}


class Verdict(NamedTuple):
    """At one chance: the best square for a portal, its probability, and the value of waiting."""

    x: int
    y: int
    now: float
    waiting: float


@dataclass(frozen=True)
class Finished:
    """A finished run of an agent or a person. `result` is as from `referee.ending`.

    The rest comes from `judge`: the portal's probability, the losses, and a verdict for each decision.
    """

    truth: Truth
    waits: int
    portal: Point | None
    result: str
    chance: float = 0.0
    square_loss: float = 0.0
    moment_loss: float = 0.0
    verdicts: tuple[Verdict, ...] = ()

    @classmethod
    def of(cls, cave: Cave, row: Row) -> "Finished":
        """From a row of `runs`."""
        portal = None if row["x"] is None else (row["x"], row["y"])
        run = cls(Truth.unpack(cave, row["truth"]), row["waits"], portal, ending(row))
        if row["verdicts"] is None:
            return run
        verdicts = tuple(Verdict(*each) for each in json.loads(row["verdicts"]))
        losses = {name: row[name] for name in ("square_loss", "moment_loss")}
        return replace(run, chance=row["chance"], verdicts=verdicts, **losses)

    def score(self, caught: float) -> float:
        """The run's score, given whether it was a capture; or its expected score, given the probability of one."""
        return self.truth.cave.score(caught, self.waits, opened=self.portal is not None)


@dataclass(frozen=True)
class Decision:
    """What was done at a step. The rest is known once the run is judged; `options` gives each action's worth."""

    step: int
    did: str
    best: str | None = None
    square: Point | None = None
    cost: float = 0.0
    options: tuple[tuple[str, float], ...] = ()


def judge(cave: Cave, policy: StoppingPolicy, runs: Sequence[Finished]) -> Iterator[Finished]:
    """The same runs, judged against a policy."""
    beliefs = wumpus.stopping_problem(cave).beliefs(np.concatenate([run.truth.readings for run in runs]))
    judged = wumpus.judge(cave, policy, beliefs, [run.waits for run in runs], [run.portal for run in runs])
    for index, run in enumerate(runs):
        verdicts = tuple(
            Verdict(*cave.grid.point(judged.best_cells[at]), float(judged.now[at]), float(judged.waiting[at]))
            for at in ((chance, index) for chance in range(run.waits + 1))
        )
        yield replace(
            run,
            chance=float(judged.portal_chances[index]),
            square_loss=float(judged.square_losses[index]),
            moment_loss=float(judged.moment_losses[:, index].sum()),
            verdicts=verdicts,
        )


def decisions(run: Finished) -> list[Decision]:
    """Each has the number of the last step that had been read when it was made. The costs add up to the losses."""
    last = _portal_text(run.portal) if run.portal else _WITHOUT_PORTAL[run.result]
    made = [Decision(run.truth.cave.readings + chance, did) for chance, did in enumerate(["Wait"] * run.waits + [last])]
    if not run.verdicts:
        return made
    return [_weigh(run, decision, verdict) for decision, verdict in zip(made, run.verdicts, strict=True)]


def costliest(made: Sequence[Decision]) -> Decision | None:
    """The decision that lost most, if any was a mistake."""
    return max((each for each in made if each.cost), key=lambda each: each.cost, default=None)


def worth_text(cave: Cave, value: float) -> str:
    """A probability in percent; but where waiting has a cost, values are scores."""
    return f"{value:z.3f}" if cave.waiting_cost else f"{value:z.1%}"


def _weigh(run: Finished, decision: Decision, verdict: Verdict) -> Decision:
    cave, square = run.truth.cave, (verdict.x, verdict.y)
    if decision.step == cave.readings + run.waits and run.portal and run.chance >= verdict.now - SLIGHT:
        square = run.portal  # Of squares that tie, the chosen one is the best.
    forfeit = -cave.waiting_cost
    options = {_portal_text(square): verdict.now, "Wait": verdict.waiting if decision.step < cave.steps else forfeit}
    options.setdefault(decision.did, run.chance if run.portal else forfeit)
    ranked = sorted(options.items(), key=lambda option: -option[1])
    best, cost = ranked[0][0], ranked[0][1] - options[decision.did]
    if cost <= SLIGHT:
        best, cost = decision.did, 0.0
    return replace(decision, best=best, square=square, cost=cost, options=tuple(ranked))


def _portal_text(square: Point) -> str:
    return f"Portal on {square_text(square)}"
