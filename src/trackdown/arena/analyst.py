"""Judge finished runs against the best policy. It has a process of its own, so agents never wait for it."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from sqlite3 import Connection, OperationalError, Row

from trackdown import wumpus
from trackdown.arena import accounts
from trackdown.arena.accounts import cave_from
from trackdown.arena.database import connect, transaction
from trackdown.arena.verdicts import Finished, judge
from trackdown.core.storage.files import PathLike
from trackdown.pomdp import StoppingSolution
from trackdown.wumpus import Cave

BLOCK = 25  # Runs in one row of `blocks`.
_BATCH = 200


def analyse(db: Connection, solve: Callable[[Cave], StoppingSolution]) -> int:
    """Judge one batch of each agent's waiting runs. Returns how many that was."""
    done = 0
    query = """SELECT id, environment, cave FROM agents JOIN environments ON environments.name = environment
               WHERE analysed < finished ORDER BY environment"""
    for agent in db.execute(query).fetchall():
        cave = cave_from(agent["cave"])
        solution = solve(cave)
        rows = db.execute(
            """SELECT * FROM runs INDEXED BY runs_to_analyse
               WHERE agent = ? AND ordinal IS NOT NULL AND chance IS NULL LIMIT ?""",
            (agent["id"], min(_BATCH, wumpus.stopping_problem(cave).batch_size)),
        ).fetchall()
        runs = list(judge(cave, solution.policy, [Finished.of(cave, row) for row in rows])) if rows else []
        with transaction(db):
            _record_optimum(db, agent["environment"], solution)
            for row, run in zip(rows, runs, strict=True):
                _record(db, row, run)
        done += len(rows)
    return done


def _record_optimum(db: Connection, place: str, solution: StoppingSolution) -> None:
    db.execute("UPDATE environments SET optimum = ? WHERE name = ?", (solution.bound.value, place))


def _record(db: Connection, row: Row, run: Finished) -> None:
    fresh = db.execute(
        "UPDATE runs SET chance = ?, square_loss = ?, moment_loss = ?, verdicts = ? WHERE id = ? AND chance IS NULL",
        (run.chance, run.square_loss, run.moment_loss, json.dumps(run.verdicts), row["id"]),
    ).rowcount
    if not fresh:  # The analyst of another server on this file was quicker.
        return
    # The totals are of scores, which are the captures and their probabilities unless waiting has a cost.
    expected, loss = run.score(run.chance), run.square_loss + run.moment_loss
    db.execute(
        """UPDATE agents SET analysed = analysed + 1, chances = chances + ?, squared_chances = squared_chances + ?,
           square_loss = square_loss + ?, moment_loss = moment_loss + ?, squared_losses = squared_losses + ?
           WHERE id = ?""",
        (expected, expected**2, run.square_loss, run.moment_loss, loss**2, row["agent"]),
    )
    db.execute(
        """INSERT INTO blocks VALUES (?, ?, 1, ?, ?) ON CONFLICT (agent, block)
           DO UPDATE SET runs = runs + 1, wins = wins + excluded.wins, chances = chances + excluded.chances""",
        (row["agent"], (row["ordinal"] - 1) // BLOCK, run.score(row["outcome"]), expected),
    )


class Analyst:
    """The server's handle on the analyst's process."""

    def __init__(self, path: PathLike) -> None:
        self._path = path
        self._process: subprocess.Popen[bytes] | None = None
        self._asked: set[str] = set()

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Keep the process running."""
        # On Windows, Ctrl-C reaches every process of the console.
        program = (
            "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "
            "from trackdown.arena.analyst import work; work(sys.argv[1])"
        )
        line = [sys.executable, "-P", "-c", program, os.fspath(self._path)]
        with subprocess.Popen(line, bufsize=0, stdin=subprocess.PIPE, start_new_session=True) as self._process:
            try:
                yield
            finally:
                # It may be too busy to notice its input. What it had not committed, it does again.
                self._process.kill()

    def ask(self, place: str) -> None:
        """Have an environment's policy computed, although no agent may have played there."""
        if self._process and self._process.stdin and place not in self._asked:
            self._asked.add(place)
            with suppress(OSError):  # Games go on without an analyst.
                self._process.stdin.write(f"{place}\n".encode())


def work(path: str) -> None:
    """Analyse until standard input closes, which it does however the server ends. Its lines name environments."""
    # On Windows, loading SciPy's BLAS hangs while another thread waits on standard input (NumPy's issue 24290).
    import scipy.linalg  # noqa: F401

    asked: list[str] = []

    def listen() -> None:
        for line in sys.stdin:
            asked.append(line.strip())
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(19)
    solve = lru_cache(8)(wumpus.solve)
    # What a power cut takes of this work is done again.
    with closing(connect(path, durable=False)) as db:
        while True:
            try:
                if asked:
                    _record_optimum(db, asked[0], solve(accounts.environment(db, asked[0])))
                    del asked[0]
                time.sleep(0.01 if analyse(db, solve) >= _BATCH else 0.5)
            except OperationalError:  # Locked for long, or the disk is full: the runs will still be there later.
                time.sleep(5)
