"""The planner beside the greedy hunter, and beside itself when it sees the ghosts, on the same seeds."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.measure import command, duration, header, row
from trackdown.ghosts import Maze, Rules, evaluate, hunter_for

CASES = [(maze, "random", 1000) for maze in ("cellar", "hall", "manor", "random:24x12:1", "random:40x20:2")]
# Greedy's games against fleeing ghosts are long, and the difference is plain from fewer.
GAMES = {"stationary": 200, "directional": 200, "fleeing": 100, "dispersing": 200}
CASES += [(maze, kind, games) for kind, games in GAMES.items() for maze in ("cellar", "manor")]


def measure(case):
    """One row of the table. Its times are CPU times, so that two rows can be measured at once."""
    maze, kind, games = case
    rules, results, seconds = Rules(Maze.load(maze), kind), [], []
    for name in "greedy", "planner":
        hunter = hunter_for(rules, name)
        evaluate(rules, hunter, games=1)
        began = time.process_time()
        results.append(evaluate(rules, hunter, games=games, rng=2))
        seconds.append((time.process_time() - began) / games)
    (greedy, planner), saved = results, results[1].rounds_saved(results[0])
    share = f"{saved.mean / greedy.rounds.mean:.1%} ± {saved.margin / greedy.rounds.mean:.1%}"
    rounds = (f"{each.rounds.mean:.1f}" + (f" ({each.capped} capped)" if each.capped else "") for each in results)
    seeing = evaluate(rules, hunter, sees=True, games=games // 4, rng=2).rounds
    times = f"{1 / seconds[0]:.0f}", duration(seconds[1] / planner.rounds.mean)
    return maze, kind, *rounds, share, f"{seeing.mean:.1f} ± {seeing.margin:.1f}", *times


def run(options):
    rounds = "Greedy, rounds", "Planner, rounds", "Saved", "Planner that sees, rounds"
    header("Maze", "Ghosts", *rounds, "Greedy games a second", "Planner's round")
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for cells in pool.map(measure, [case for case in CASES if options.only in f"{case[0]} {case[1]}"]):
            row(*cells)
    _, seconds, peak = command("ghosts", "evaluate", "random:100x100", "--games", 3)
    print(f"\nThree games of each hunter on a 100 x 100 maze: {duration(seconds)}, {peak:.0f} MB")
