"""The protocol's rules: take actions, score runs, and ask for more."""

from collections.abc import Sequence
from sqlite3 import Connection, DatabaseError, Row

from trackdown.aisysproj.wire import Action, ActionRequest, Message, Reply, Request
from trackdown.arena import accounts
from trackdown.arena.accounts import RefusedError
from trackdown.arena.database import row_id, savepoint, transaction
from trackdown.arena.truth import Dealer, Truth
from trackdown.core.errors import InputError
from trackdown.grid import Point
from trackdown.wumpus import RATED_RUNS, Cave, read_action

OPEN_RUNS = 5
MAX_ACTIONS = 100
WINDOW = RATED_RUNS


def ending(run: Row) -> str:
    """How a finished run ended. "no portal" is for one of schema version 1 that was abandoned or waited out."""
    if run["x"] is not None:
        return "captured" if run["outcome"] else "missed"
    return {1: "abandoned", 0: "waited out", None: "no portal"}[run["abandoned"]]


def current_rating(agent: Row) -> float | None:
    """An agent's mean score over its latest window of runs, or over all while it has fewer."""
    return _mean_score(agent["recent"], agent["recent_cost"]) if agent["recent"] else None


def _mean_score(captures: bytes, cost: float) -> float:
    # Rounded, so that a rating that is exactly on a step of the points table does not fall below it.
    return round((captures.count(1) - cost) / len(captures), 12)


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
        cave = accounts.environment(self._db, place)
        agent = accounts.authenticate(self._db, place, request.agent, request.pwd.get_secret_value())["id"]
        for name, action in [*((run, None) for run in request.to_abandon), *((a.run, a) for a in request.actions)]:
            try:
                self._take(cave, self._own_run(agent, name), action, reply)
            except InputError as error:
                reply.messages.append(Message(type="error", content=str(error), run=name[:40]))
        self._ask(cave, agent, OPEN_RUNS if request.parallel_runs else 1, reply)
        return reply

    def _own_run(self, agent: int, name: str) -> Row:
        run: Row | None = self._db.execute("SELECT * FROM runs WHERE id = ?", (row_id(name),)).fetchone()
        if run is None:
            raise InputError("Invalid run id")
        if run["agent"] != agent:
            raise InputError("This run does not belong to your agent")
        return run

    def _take(self, cave: Cave, run: Row, action: Action | None, reply: Reply) -> None:
        """Take an action, or with None abandon the run."""
        if action is not None and (run["ordinal"] or action.act_no != run["waits"]):
            raise InputError(f"Wrong action number {action.act_no} (was it meant for an earlier request?)")
        if run["ordinal"]:
            raise InputError("This run is over")
        portal = None if action is None else read_action(cave, action.action)
        if action is None:
            reply.messages.append(Message(type="warning", content="Run abandoned, and lost", run=str(run["id"])))
        elif portal is None and run["waits"] + 1 < cave.chances:
            self._db.execute("UPDATE runs SET waits = waits + 1, asked = 0 WHERE id = ?", (run["id"],))
            return
        outcome = int(portal == Truth.unpack(cave, run["truth"]).next_square(run["waits"]))
        self._finish(run, portal, outcome, abandoned=action is None)
        reply.finished_runs[str(run["id"])] = outcome

    def _finish(self, run: Row, portal: Point | None, outcome: int, *, abandoned: bool) -> None:
        agent = self._db.execute("SELECT finished, recent, rating FROM agents WHERE id = ?", (run["agent"],)).fetchone()
        recent = (agent["recent"] + bytes([outcome]))[-WINDOW:]
        rating = max(agent["rating"] or 0.0, recent.count(1) / WINDOW) if len(recent) == WINDOW else None
        self._db.execute(
            "UPDATE agents SET finished = finished + 1, recent = ?, rating = ? WHERE id = ?",
            (recent, rating, run["agent"]),
        )
        self._db.execute(
            "UPDATE runs SET ordinal = ?, x = ?, y = ?, outcome = ?, abandoned = ? WHERE id = ?",
            (agent["finished"] + 1, *(portal or (None, None)), outcome, abandoned, run["id"]),
        )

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
