"""Let a user's agent play simulated runs, one percept at a time."""

from collections.abc import Iterator

import numpy as np

from trackdown.core.errors import InputError
from trackdown.grid import Point
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.coaching.blunders import Blunder
from trackdown.wumpus.coaching.losses import Judgement
from trackdown.wumpus.coaching.users_code import Caller
from trackdown.wumpus.percepts import Percept, action_text, read_action
from trackdown.wumpus.simulator import Runs

MOST_BLUNDERS = 5
# The value of waiting is an estimate, and a loss below this may be its error.
_LEAST_BLUNDER = 0.01


def play_run(cave: Cave, agent: Caller, runs: Runs, run: int, run_id: int) -> tuple[int, Point | None]:
    """How often the agent waits, and the portal that it then opens: None if it lets the last chance pass."""
    for chance in range(cave.chances):
        percept = Percept.of_run(cave, runs.readings[run], chance)
        answer = agent(percept, run_id)
        try:
            portal = read_action(cave, answer)
        except InputError:
            waiting, corner = (action_text(cave.wording, each) for each in (None, (cave.width - 1, cave.height - 1)))
            expected = f"the text {waiting!r}, or a square of the cave as in {corner!r}"
            raise agent.nonsense(percept, answer, expected) from None
        if portal is not None:
            break
    return chance, portal


def worst_decisions(
    cave: Cave, runs: Runs, waits: list[int], portals: list[Point | None], judged: Judgement
) -> Iterator[Blunder]:
    """The costliest decision of each of the runs that have the costliest."""
    losses = judged.moment_losses.copy()
    losses[waits, np.arange(len(waits))] += judged.square_losses
    for run in np.argsort(-losses.max(axis=0), kind="stable")[:MOST_BLUNDERS].tolist():
        chance = int(losses[:, run].argmax())
        if losses[chance, run] < _LEAST_BLUNDER:
            break
        should_wait = judged.waiting[chance, run] > judged.now[chance, run]
        yield Blunder(
            percept=Percept.of_run(cave, runs.readings[run].copy(), chance),
            action=action_text(cave.wording, portals[run] if chance == waits[run] else None),
            best_action=action_text(
                cave.wording, None if should_wait else cave.grid.point(judged.best_cells[chance, run])
            ),
            loss=float(losses[chance, run]),
            path=tuple(map(cave.grid.point, runs.cells[run, : cave.readings + chance + 1])),
        )
