"""The planner beside the greedy hunter, on the same seeds."""

import time

from benchmarks.measure import command, duration, header, row
from trackdown.ghosts import Maze, Rules, evaluate

CASES = [(maze, "random", 1000) for maze in ("cellar", "hall", "manor", "random:24x12:1", "random:40x20:2")]
CASES += [
    (maze, kind, 200) for kind in ("stationary", "directional", "fleeing", "dispersing") for maze in ("cellar", "manor")
]


def run(options):
    header("Maze", "Ghosts", "Greedy, rounds", "Planner, rounds", "Saved", "Greedy games a second", "Planner's round")
    for maze, kind, games in CASES:
        if options.only not in f"{maze} {kind}":
            continue
        rules, results, seconds = Rules(Maze.load(maze), kind), [], []
        for hunter in "greedy", "planner":
            evaluate(rules, hunter, games=1)
            began = time.perf_counter()
            results.append(evaluate(rules, hunter, games=games, rng=2))
            seconds.append((time.perf_counter() - began) / games)
        (greedy, planner), saved = results, results[1].rounds_saved(results[0])
        share = f"{saved.mean / greedy.rounds.mean:.0%} ± {saved.margin / greedy.rounds.mean:.0%}"
        rounds = (f"{each.rounds.mean:.1f}" + (f" ({each.capped} capped)" if each.capped else "") for each in results)
        row(maze, kind, *rounds, share, f"{1 / seconds[0]:.0f}", duration(seconds[1] / planner.rounds.mean))
    _, seconds, peak = command("ghosts", "evaluate", "random:100x100", "--games", 3)
    print(f"\nThree games of each hunter on a 100 x 100 maze: {duration(seconds)}, {peak:.0f} MB")
