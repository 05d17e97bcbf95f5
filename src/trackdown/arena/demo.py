"""Fill an arena with our three policies."""

from sqlite3 import Connection
from typing import get_args

from pydantic import SecretStr

from trackdown import wumpus
from trackdown.aisysproj.wire import Action, Request
from trackdown.arena import accounts, analyst
from trackdown.arena.referee import WINDOW, Referee
from trackdown.core.running.progress import Progress, silent


def fill(
    db: Connection, place: str, *, runs: int = WINDOW, seed: int | None = None, progress: Progress = silent
) -> None:
    """Let each policy finish at least `runs` runs in an environment, and analyse them."""
    cave = accounts.environment(db, place)
    referee = Referee(db, seed=seed)
    solution = wumpus.solve(cave, progress=progress)
    for policy in get_args(wumpus.PolicyName):
        request = Request(agent=policy, pwd=SecretStr(accounts.add_agent(db, place, policy)))
        agent, finished = wumpus.Agent(cave, policy), 0
        while finished < runs:
            reply = referee.exchange(place, request)
            request.actions = [
                Action(run=ask.run, act_no=ask.act_no, action=agent(ask.percept)) for ask in reply.action_requests
            ]
            finished += len(reply.finished_runs)
            progress(f"Playing as {policy}", finished, runs)
    while analyst.analyse(db, lambda _: solution):
        pass
