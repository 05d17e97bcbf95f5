"""The command line. A job returns a command's arguments."""

import json
from pathlib import Path

from benchmarks.jobs.inputs import floor_file, hall, herd, model_file, percept, ring, site_and_walk
from benchmarks.jobs.served import PLACE, arena
from benchmarks.measure import command


def decide(steps):
    Path("percept.json").write_text(json.dumps(percept(steps)))
    return "wumpus", "decide", "percept.json"


def cave_file(readings=3):
    Path("cave.toml").write_text(f"width = 4\nheight = 3\nmicrophones = [[0, 0]]\nreadings = {readings}\nchances = 3")
    return "cave.toml"


def one_query(cells):
    last = round(cells**0.5) - 1
    return "search", floor_file(cells), "--start", "0,0", "--goal", f"{last},{last}"


def scenarios(count):
    Path("all.scen").write_text("".join(f"0 a 200 200 {k % 200} 0 {k * 7 % 200} 199 0\n" for k in range(count)))
    return "search", floor_file(200**2), "all.scen", "--agent", "tba"


def fit(readings):
    plan, sensors, survey, _ = hall(surveyed=readings)
    Path("floor.txt").write_text(("." * plan.grid.width + "\n") * plan.grid.height)
    sensors.to_csv("sensors.csv", index=False)
    survey.to_csv("survey.csv", index=False)
    return (
        "track",
        "fit",
        "--floor=floor.txt",
        "--cell=0.5",
        "--sensors=sensors.csv",
        "--survey=survey.csv",
        "-o",
        "site",
    )


def run(seconds, *options):
    site, walk = site_and_walk(seconds=seconds)
    site.save("site")
    walk.to_csv("walk.csv", index=False)
    return "track", "run", "site", "walk.csv", "-o", "track.csv", *options


def hmm_fit(rows):
    herd(rows).to_csv("herd.csv", index=False)
    return "hmm", "fit", "herd.csv", "--states", 2, "--emission", "step=gamma", "--by", "animal"


def hmm_decode(rows):
    command(*hmm_fit(500), "-o", "herd.hmm")
    herd(rows).to_csv("herd.csv", index=False)
    return "hmm", "decode", "herd.hmm", "herd.csv", "--by", "animal", "-o", "states.csv"


def add_class(students):
    rows = (f"Student {k},{k},s{k}@example.org\n" for k in range(students))
    Path("roster.csv").write_text("name,student ID,email\n" + "".join(rows))
    return "arena", "add-class", "roster.csv", PLACE, "--url", "https://arena.example.org"


def grades(students):
    command(*add_class(students))
    return "arena", "grades"


def hunt(verb, rounds, *options):
    return "ghosts", verb, "random:60x40", "--ghosts", 20, "--seed", 0, "--max-rounds", rounds, *options


JOBS = {
    "`wumpus evaluate`, runs": (20_000, lambda n: ("wumpus", "evaluate", "ss26-2.2.2", "--runs", n)),
    "`wumpus decide`, readings": (20, decide),
    "`wumpus watch`, readings": (20, lambda n: ("wumpus", "watch", cave_file(n), "--seed", 0)),
    "`wumpus design`, runs": (20_000, lambda n: ("wumpus", "design", cave_file(), "--runs", n)),
    "`wumpus grades`, runs": (10_000, lambda n: ("wumpus", "grades", cave_file(), "--runs", n)),
    "`ghosts evaluate`, games": (20, lambda n: ("ghosts", "evaluate", "manor", "--games", n)),
    "`ghosts watch`, rounds": (30, lambda n: hunt("watch", n)),
    "`ghosts watch --gif`, rounds": (30, lambda n: hunt("watch", n, "--gif", "game.gif")),
    "`hmm fit`, rows": (5000, hmm_fit),
    "`hmm decode`, rows": (50_000, hmm_decode),
    "`solve`, an MDP's states": (10_000, lambda n: ("solve", model_file(ring(n).mdp))),
    "`solve`, a POMDP's states": (2000, lambda n: ("solve", model_file(ring(n)), "--gap", 1)),
    "`search`, cells": (250_000, one_query),
    "`search`, problems": (500, scenarios),
    "`track fit`, surveyed readings": (20_000, fit),
    "`track run`, seconds": (300, run),
    "`track run --live`, seconds": (300, lambda n: run(n, "--live")),
    "`arena agents`, stored runs": (100_000, lambda n: ("arena", "agents", "--db", arena(n))),
    "`arena new-password`, stored runs": (
        100_000,
        lambda n: ("arena", "new-password", "ss26-2.2.1", "at-once", "--db", arena(n)),
    ),
    "`arena add-class`, students": (200, add_class),
    "`arena grades`, students": (200, grades),
    "`arena backup`, stored runs": (100_000, lambda n: ("arena", "backup", "copy.db", "--db", arena(n))),
    "`arena export --runs`, stored runs": (100_000, lambda n: ("arena", "export", "--runs", "--db", arena(n))),
}
