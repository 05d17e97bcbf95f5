"""Judge finished runs against the best policy. It has a process of its own, so agents never wait for it."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from sqlite3 import Connection, OperationalError, Row

import numpy as np

from trackdown import wumpus
from trackdown.arena.accounts import cave_from
from trackdown.arena.database import connect, transaction
from trackdown.arena.truth import Truth
from trackdown.core.storage.files import PathLike
from trackdown.pomdp import StoppingPolicy, StoppingSolution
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
        runs = db.execute(
            """SELECT * FROM runs INDEXED BY runs_to_analyse
               WHERE agent = ? AND ordinal IS NOT NULL AND chance IS NULL LIMIT ?""",
            (agent["id"], min(_BATCH, wumpus.stopping_problem(cave).batch_size)),
        ).fetchall()
        results = list(_judge(cave, solution.policy, runs)) if runs else []
        with transaction(db):
            db.execute(
                "UPDATE environments SET optimum = ? WHERE name = ?", (solution.bound.value, agent["environment"])
            )
            for run, result in zip(runs, results, strict=True):
                _record(db, run, *result)
        done += len(runs)
    return done


def _judge(cave: Cave, policy: StoppingPolicy, runs: list[Row]) -> Iterator[tuple[float, float, float, str]]:
    """The portal's chance, what the wrong square and the wrong moments lost, and the verdict on each decision."""
    beliefs = wumpus.stopping_problem(cave).beliefs(
        np.concatenate([Truth.unpack(cave, run["truth"]).readings for run in runs])
    )
    portals = [None if run["x"] is None else (run["x"], run["y"]) for run in runs]
    judged = wumpus.judge(cave, policy, beliefs, [run["waits"] for run in runs], portals)
    for index, run in enumerate(runs):
        verdicts = [
            (
                *cave.grid.point(judged.best_cells[chance, index]),
                judged.now[chance, index],
                judged.waiting[chance, index],
            )
            for chance in range(run["waits"] + 1)
        ]
        losses = judged.square_losses[index], judged.moment_losses[:, index].sum()
        yield judged.portal_chances[index], *losses, json.dumps(verdicts)


def _record(db: Connection, run: Row, chance: float, square_loss: float, moment_loss: float, verdicts: str) -> None:
    fresh = db.execute(
        "UPDATE runs SET chance = ?, square_loss = ?, moment_loss = ?, verdicts = ? WHERE id = ? AND chance IS NULL",
        (chance, square_loss, moment_loss, verdicts, run["id"]),
    ).rowcount
    if not fresh:  # The analyst of another server on this file was quicker.
        return
    db.execute(
        """UPDATE agents SET analysed = analysed + 1, chances = chances + ?, squared_chances = squared_chances + ?,
           square_loss = square_loss + ?, moment_loss = moment_loss + ? WHERE id = ?""",
        (chance, chance**2, square_loss, moment_loss, run["agent"]),
    )
    db.execute(
        """INSERT INTO blocks VALUES (?, ?, 1, ?, ?) ON CONFLICT (agent, block)
           DO UPDATE SET runs = runs + 1, wins = wins + excluded.wins, chances = chances + excluded.chances""",
        (run["agent"], (run["ordinal"] - 1) // BLOCK, run["outcome"], chance),
    )


@contextmanager
def in_background(path: PathLike) -> Iterator[None]:
    """Keep an analyst at work on an arena."""
    # On Windows, Ctrl-C reaches every process of the console.
    program = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "
        "from trackdown.arena.analyst import work; work(sys.argv[1])"
    )
    line = [sys.executable, "-P", "-c", program, os.fspath(path)]
    with subprocess.Popen(line, stdin=subprocess.PIPE, start_new_session=True) as process:
        try:
            yield
        finally:
            process.kill()  # It may be too busy to notice its input. What it had not committed, it does again.


def work(path: str) -> None:
    """Analyse until standard input closes, which it does however the server ends."""
    # On Windows, loading SciPy's BLAS hangs while another thread waits on standard input (NumPy's issue 24290).
    import scipy.linalg  # noqa: F401

    def leave() -> None:
        sys.stdin.read()
        os._exit(0)

    threading.Thread(target=leave, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(19)
    solve = lru_cache(8)(wumpus.solve)
    # What a power cut takes of this work is done again.
    with closing(connect(path, durable=False)) as db:
        while True:
            try:
                time.sleep(0.01 if analyse(db, solve) >= _BATCH else 0.5)
            except OperationalError:  # Locked for long, or the disk is full: the runs will still be there later.
                time.sleep(5)
