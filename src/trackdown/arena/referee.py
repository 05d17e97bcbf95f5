"""The protocol's rules: take actions, score runs, and ask for more."""

import sys
from collections.abc import Sequence
from sqlite3 import Connection, DatabaseError, Row

from trackdown.aisysproj.wire import Action, ActionRequest, Message, Reply, Request
from trackdown.arena import accounts
from trackdown.arena.accounts import RefusedError
from trackdown.arena.database import row_id, savepoint, transaction
from trackdown.arena.truth import Dealer, Truth
from trackdown.core.errors import InputError
from trackdown.grid import Point
from trackdown.wumpus import RATED_RUNS, Cave, action_text, read_action

OPEN_RUNS = 5
MAX_ACTIONS = 100
WINDOW = RATED_RUNS


def ending(run: Row) -> str:
    """How a finished run ended. "no portal" is for one of schema version 1 that was abandoned or waited out."""
    if run["x"] is not None:
        return "captured" if run["outcome"] else "missed"
    return {1: "abandoned", 0: "waited out", None: "no portal"}[run["abandoned"]]


def score(cave: Cave, captured: int, waits: int, *, opened: bool) -> float:
    """A run's outcome as its agent is told it: 1 or 0, less what waiting cost."""
    return round(float(cave.score(captured, waits, opened=opened)), 12) if cave.waiting_cost else captured


def current_rating(agent: Row) -> float | None:
    """An agent's mean score over its latest window of runs, or over all while it has fewer."""
    return _mean_score(agent["recent"], agent["recent_cost"]) if agent["recent"] else None


def _mean_score(captures: bytes, cost: float) -> float:
    # Rounded, so that a rating that is exactly on a step of the points table does not fall below it.
    return round((captures.count(1) - cost) / len(captures), 12)


def _at_cap(cap: int, finished: int) -> str:
    return f"No runs are left: an agent may finish {cap:,} here, and yours has finished {finished:,}"


def _read_portal(cave: Cave, secret: bool, action: object) -> Point | None:
    if not secret:
        return read_action(cave, action)
    # A refusal would tell the cave's size, so a portal beyond its edge is a miss like one on a wall.
    try:
        return read_action(cave.model_copy(update={"width": 10_000, "height": 10_000}), action)
    except InputError:
        wait, portal = (action_text(cave.wording, each) for each in (None, (0, 0)))
        raise InputError(f"Invalid action {action!r:.60}: send {wait!r} or {portal!r}, or another square") from None


class Referee:
    """Each exchange is all or nothing, and committed before its reply: no run is scored twice, and none is lost."""

    def __init__(self, db: Connection, *, seed: int | None = None) -> None:
        self._db = db
        self._dealer = Dealer(seed, db.execute("SELECT coalesce(max(id), 0) FROM runs").fetchone()[0])

    def exchange(self, place: str, request: Request) -> Reply:
        """Answer one request in an environment."""
        with transaction(self._db):
            return self._answer(place, request)

    def exchange_all(self, requests: Sequence[tuple[str, Request]]) -> Sequence[Reply | Exception]:
        """Answer requests with one commit, and so one wait for the disk. One that fails does not harm the others."""
        answers: list[Reply | Exception] = []
        with transaction(self._db):
            for place, request in requests:
                try:
                    with savepoint(self._db):
                        answers.append(self._answer(place, request))
                except DatabaseError:
                    raise
                except Exception as error:
                    answers.append(error)
        return answers

    def _answer(self, place: str, request: Request) -> Reply:
        if len(request.actions) + len(request.to_abandon) > MAX_ACTIONS:
            raise RefusedError(400, f"A request can hold at most {MAX_ACTIONS} actions")
        reply = Reply(action_requests=[])
        hosted = accounts.hosted(self._db, place)
        cave, cap = accounts.cave_from(hosted["cave"]), hosted["max_runs"]
        agent = accounts.authenticate(self._db, place, request.agent, request.pwd.get_secret_value())
        runs_left = sys.maxsize if cap is None else cap - agent["finished"]
        if runs_left <= 0:
            raise RefusedError(410, _at_cap(cap, agent["finished"]))
        for name, action in [*((run, None) for run in request.to_abandon), *((a.run, a) for a in request.actions)]:
            try:
                self._take(cave, hosted["secret"], self._own_run(agent["id"], name), action, reply)
            except InputError as error:
                reply.messages.append(Message(type="error", content=str(error), run=name[:40]))
            if len(reply.finished_runs) == runs_left:
                reply.messages.append(Message(type="info", content=_at_cap(cap, cap)))
                return reply
        most = min(OPEN_RUNS if request.parallel_runs else 1, runs_left - len(reply.finished_runs))
        self._ask(cave, agent["id"], most, reply)
        return reply

    def _own_run(self, agent: int, name: str) -> Row:
        run: Row | None = self._db.execute("SELECT * FROM runs WHERE id = ?", (row_id(name),)).fetchone()
        if run is None:
            raise InputError("Invalid run id")
        if run["agent"] != agent:
            raise InputError("This run does not belong to your agent")
        return run

    def _take(self, cave: Cave, secret: bool, run: Row, action: Action | None, reply: Reply) -> None:
        """Take an action, or with None abandon the run."""
        if action is not None and (run["ordinal"] or action.act_no != run["waits"]):
            raise InputError(f"Wrong action number {action.act_no} (was it meant for an earlier request?)")
        if run["ordinal"]:
            raise InputError("This run is over")
        portal = None if action is None else _read_portal(cave, secret, action.action)
        if action is None:
            reply.messages.append(Message(type="warning", content="Run abandoned, and lost", run=str(run["id"])))
        elif portal is None and run["waits"] + 1 < cave.chances:
            self._db.execute("UPDATE runs SET waits = waits + 1, asked = 0 WHERE id = ?", (run["id"],))
            return
        outcome = int(portal == Truth.unpack(cave, run["truth"]).next_square(run["waits"]))
        ordinal = self._rate(cave, run["agent"], outcome, run["waits"] + (portal is None))
        self._db.execute(
            "UPDATE runs SET ordinal = ?, x = ?, y = ?, outcome = ?, abandoned = ? WHERE id = ?",
            (ordinal, *(portal or (None, None)), outcome, action is None, run["id"]),
        )
        reply.finished_runs[str(run["id"])] = score(cave, outcome, run["waits"], opened=portal is not None)

    def _rate(self, cave: Cave, agent: int, captured: int, chances_waited: int) -> int:
        """Move an agent's window on by one run. Returns how many it has now finished."""
        query = "SELECT finished, recent, recent_waits, rating FROM agents WHERE id = ?"
        finished, recent, waits, rating = self._db.execute(query, (agent,)).fetchone()
        recent = (recent + bytes([captured]))[-WINDOW:]
        if cave.waiting_cost:
            waits = (waits + bytes([chances_waited]))[-WINDOW:]
        cost = cave.waiting_cost * sum(waits)
        if len(recent) == WINDOW:
            current = _mean_score(recent, cost)
            rating = current if rating is None else max(rating, current)
        self._db.execute(
            "UPDATE agents SET finished = ?, recent = ?, recent_waits = ?, recent_cost = ?, rating = ? WHERE id = ?",
            (finished + 1, recent, waits, cost, rating, agent),
        )
        return int(finished + 1)

    def _ask(self, cave: Cave, agent: int, most: int, reply: Reply) -> None:
        """While any request is unanswered, only such ones are repeated, and no run starts."""
        query = "SELECT id, truth, waits, asked FROM runs WHERE agent = ? AND ordinal IS NULL ORDER BY id"
        runs = self._db.execute(query, (agent,)).fetchall()
        unanswered = [run for run in runs if run["asked"]]
        if not unanswered and len(runs) < most:
            fresh = [(agent, self._dealer.deal(cave).pack()) for _ in range(most - len(runs))]
            self._db.executemany("INSERT INTO runs (agent, truth) VALUES (?, ?)", fresh)
            runs = self._db.execute(query, (agent,)).fetchall()
        reply.active_runs = [str(run["id"]) for run in runs]
        for run in (unanswered or runs)[:most]:
            self._db.execute("UPDATE runs SET asked = 1 WHERE id = ?", (run["id"],))
            percept = Truth.unpack(cave, run["truth"]).percept(run["waits"]).to_json()
            reply.action_requests.append(ActionRequest(run=str(run["id"]), act_no=run["waits"], percept=percept))
