"""Writes arena-version-1/, when run with the release that had schema version 1: custom caves, every way to end a run,
a rating, runs that are not analysed yet, and open runs."""

import json
import lzma
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from trackdown import wumpus
from trackdown.aisysproj.wire import Action, Request
from trackdown.arena import accounts, analyst
from trackdown.arena.database import connect
from trackdown.arena.referee import Referee

CAVES = {
    "nook": "width = 3\nheight = 1\nsensors = ['tracker']\nreadings = 2\nchances = 2",
    "hall": """width = 4\nheight = 3\nwalls = [[1, 1]]\nmicrophones = [[1, 1], [3, 0]]\nchances = 3
               sensors = ['microphones', 'gps', 'noise']\nmotion.stay = 0.3""",
}


def exchange(referee, place, login, action=None):
    """Answer the one open request."""
    request = Request(**login, parallel_runs=False)
    (ask,) = referee.exchange(place, request).action_requests
    actions = [Action(run=ask.run, act_no=ask.act_no, action=action)] if action else []
    request = Request(**login, parallel_runs=False, actions=actions, to_abandon=[] if action else [ask.run])
    return ask.run, referee.exchange(place, request)


def play(db):
    referee, logins, endings = Referee(db, seed=1), {}, {}
    for place, name in ("nook", "Zoë"), ("hall", "=1+1"), ("ss26-2.2.1", "a/b"), ("ss22-light", "idle"):
        logins[place] = {"agent": name, "pwd": accounts.add_agent(db, place, name)}
    accounts.set_blocked(db, "ss22-light", "idle", True)
    for _ in range(1010):
        exchange(referee, "nook", logins["nook"], "PORTAL 1,0")
    for place in "nook", "hall", "ss26-2.2.1":
        for waits in range(accounts.environment(db, place).chances):
            for last in None, "PORTAL 0,0":
                for action in ["WAIT"] * waits + [last]:
                    run, reply = exchange(referee, place, logins[place], action)
                ending = ("captured" if reply.finished_runs[run] else "missed") if last else "abandoned"
                endings[run] = [ending, accounts.environment(db, place).chances - waits]
        for _ in range(accounts.environment(db, place).chances):
            run, _ = exchange(referee, place, logins[place], "WAIT")
        endings[run] = ["waited out", 1]
    while analyst.analyse(db, wumpus.solve):
        pass
    for place in "nook", "hall", "ss26-2.2.1":
        exchange(referee, place, logins[place], "PORTAL 2,0")
        exchange(referee, place, logins[place], "WAIT")
    asked = {place: referee.exchange(place, Request(**logins[place])) for place in ("nook", "hall", "ss26-2.2.1")}
    return {"logins": logins, "endings": endings, "open": {place: each.model_dump() for place, each in asked.items()}}


def write(folder):
    with TemporaryDirectory() as scratch:
        with closing(connect(path := Path(scratch, "arena.db"), create=True)) as db:
            accounts.host_built_ins(db)
            for name, text in CAVES.items():
                (cave := Path(scratch, f"{name}.toml")).write_text(text)
                accounts.host_cave(db, cave)
            answers = play(db)
        export = [sys.executable, "-m", "trackdown", "arena", "export", "--json", "--db", path]
        answers["export"] = json.loads(subprocess.check_output(export))
        (folder / "arena.db.xz").write_bytes(lzma.compress(path.read_bytes()))
    (folder / "answers.json").write_text(json.dumps(answers | {"caves": CAVES}) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
