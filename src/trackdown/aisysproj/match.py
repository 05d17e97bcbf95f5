"""Play a number of runs on a server, and keep the score."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import sqrt

from trackdown.aisysproj.connection import Connection, ServerError
from trackdown.aisysproj.wire import Action, Reply, Standing
from trackdown.core.errors import InputError
from trackdown.core.storage.documents import JSON

_log = logging.getLogger(__name__)
_USUAL_BATCH = 5
_REJECTIONS = 3
_SECONDS_CACHED = 10
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Move:
    """An agent's answer. The older dialects never say that a run is over, so `ends_run` must.

    `chance` is the agent's own probability that the run is won, if this move ends it. `cost` is what the game then
    takes from the run's outcome, which is otherwise 1 or 0.
    """

    action: JSON
    ends_run: bool
    chance: float = 0.0
    cost: float = 0.0


@dataclass(frozen=True)
class FinishedRun:
    """`outcome` is None if the dialect hides it, or if the reply that held it was lost."""

    run: str
    chance: float
    outcome: float | None
    cost: float = 0.0

    @property
    def won(self) -> bool | None:
        """Whether the run was won, whatever was taken from its outcome."""
        if self.outcome is None:
            return None
        return self.outcome > _ROUNDING or abs(self.outcome + self.cost - 1) < _ROUNDING


def play(connection: Connection, agent: Callable[[JSON], Move], runs: int) -> Iterator[FinishedRun]:
    """Finish exactly `runs` runs, and yield each as it ends.

    Runs that an earlier match left open come first. None is ever abandoned.

    Parameters
    ----------
    agent
        Takes a percept as the server wrote it, and returns a `Move`.

    Yields
    ------
    FinishedRun
    """
    left, batch = runs, _USUAL_BATCH
    actions: list[Action] = []
    moves: dict[str, Move] = {}
    rejections: Counter[tuple[str, int]] = Counter()
    while left > 0:
        # Near the end, ask for one run at a time, so that the server starts none that we would leave.
        reply = connection.exchange(actions, parallel=left - sum(m.ends_run for m in moves.values()) >= batch)
        rejections = _count_rejections(connection, reply, actions, rejections)
        for finished in _finished(reply, moves):
            left -= 1
            yield finished
        batch = max(batch, len(reply.action_requests))
        # An answer ends at most one run. The server repeats the requests that get none.
        asked = reply.action_requests[:left]
        moves = {request.run: _ask(connection, agent, request.percept) for request in asked}
        actions = [Action(run=each.run, act_no=each.act_no, action=moves[each.run].action) for each in asked]
        if left and not asked:
            connection.sleep(1.0)


def fresh_standing(connection: Connection, least_runs: int) -> Standing | None:
    """The agent's standing. One that counts fewer than `least_runs` came from the server's cache, and is waited out."""
    standing = connection.standing()
    if standing is not None and standing.runs < least_runs:
        _log.info("Waiting %d s for the server's results to catch up", _SECONDS_CACHED)
        connection.sleep(_SECONDS_CACHED + 0.5)
        return connection.standing()
    return standing


def _ask(connection: Connection, agent: Callable[[JSON], Move], percept: JSON) -> Move:
    try:
        return agent(percept)
    except InputError as error:
        problem = connection.printable(error)
    raise InputError(f"the server's percept: {problem}")


def _finished(reply: Reply, moves: dict[str, Move]) -> Iterator[FinishedRun]:
    still_open = {request.run for request in reply.action_requests} | set(reply.active_runs)
    for run, move in moves.items():
        if run in reply.finished_runs or (move.ends_run and run not in still_open):
            outcome = reply.finished_runs.get(run)
            known = isinstance(outcome, int | float)
            yield FinishedRun(run, move.chance if move.ends_run else 0.0, outcome if known else None, move.cost)


def _count_rejections(
    connection: Connection, reply: Reply, sent: list[Action], before: Counter[tuple[str, int]]
) -> Counter[tuple[str, int]]:
    """An action was rejected if its request comes back. Other errors are echoes of a repeated exchange."""
    asked = {(request.run, request.act_no) for request in reply.action_requests}
    rejections: Counter[tuple[str, int]] = Counter()
    for message in reply.messages:
        _log.log(logging.WARNING if message.type == "warning" else logging.DEBUG, connection.printable(message.content))
    for action in sent:
        if (ticket := (action.run, action.act_no)) in asked:
            rejections[ticket] = before[ticket] + 1
            if rejections[ticket] >= _REJECTIONS:
                errors = [m.content for m in reply.messages if m.type == "error" and m.run in (None, action.run)]
                reason = connection.printable(errors[0] if errors else "no reason given")
                raise ServerError(f"the server keeps rejecting the action {action.action!r}: {reason}")
    return rejections


@dataclass
class Scorecard:
    """Totals over finished runs, of which `scored` have a known outcome.

    `surprises` counts the outcomes that were not 1 or 0 less the cost that the agent knew of.
    """

    runs: int = 0
    scored: int = 0
    wins: float = 0.0
    surprises: int = 0
    _outcomes: float = 0.0
    _costs: float = 0.0
    _chances: float = 0.0
    _scored_chances: float = 0.0
    _variance: float = 0.0

    def add(self, finished: FinishedRun) -> None:
        """Count one run."""
        self.runs += 1
        self._chances += finished.chance
        self._costs += finished.cost
        if finished.outcome is not None:
            self.scored += 1
            self.wins += bool(finished.won)
            self.surprises += abs(finished.outcome + finished.cost - bool(finished.won)) > _ROUNDING
            self._outcomes += finished.outcome
            self._scored_chances += finished.chance
            self._variance += finished.chance * (1 - finished.chance)

    @property
    def expected_rate(self) -> float | None:
        """The mean of the agent's own chances."""
        return self._chances / self.runs if self.runs else None

    @property
    def win_rate(self) -> float | None:
        """The share of wins among the known outcomes."""
        return self.wins / self.scored if self.scored else None

    @property
    def expected_outcome(self) -> float | None:
        """`expected_rate` less the mean cost; None if the outcomes show that the agent does not know the costs."""
        return (self._chances - self._costs) / self.runs if self.runs and not self.surprises else None

    @property
    def mean_outcome(self) -> float | None:
        """The mean of the known outcomes."""
        return self._outcomes / self.scored if self.scored else None

    @property
    def far_below_expected(self) -> bool:
        """Whether wins fall over three standard deviations short, which luck does about once in 1,000."""
        return self._scored_chances - self.wins - 0.5 > 3 * sqrt(max(self._variance, 0))
