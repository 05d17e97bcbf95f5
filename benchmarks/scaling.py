"""Each feature at a small size, a usual one and ten times that, in a process of its own, with peak memory.

A job takes a size and returns either a call to time, or a command's arguments.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse

import trackdown as td
from benchmarks.measure import best_time, command, duration, header, process, row


def chain(states=12):
    rng = np.random.default_rng(0)
    return td.HMM(*(rng.dirichlet(np.ones(k), n) for k, n in ((states, None), (states, states), (9, states))))


def on_steps(call):
    def job(size, _):
        model = chain()
        return partial(call, model, model.sample(size, rng=0).observations)

    return job


def stream(follower, observations):
    for observation in observations:
        follower.update(observation)


def floor(cells):
    """A square with a fifth of its cells blocked, and an open rim."""
    is_open = np.random.default_rng(0).random((round(cells**0.5),) * 2) > 0.2
    is_open[[0, -1]] = is_open[:, [0, -1]] = True
    return is_open


def world(cells):
    return td.mdp.from_grid(td.Grid(floor(cells)), terminal={(0, 0): 1}, discount=0.95)


def ring(states):
    """Walk either way round a ring, see one of five colours, and earn in every seventh state."""
    rng, here = np.random.default_rng(0), np.arange(states)
    moves = [0.2 * sparse.eye_array(states) + 0.8 * sparse.eye_array(states).tocsr()[np.roll(here, k)] for k in (1, -1)]
    return td.POMDP(moves, [rng.dirichlet(np.full(5, 0.3), states)] * 2, np.outer(here % 7 == 0, [1, 0.5]), start=0)


def written(model, folder):
    td.pomdp.write(model, folder / "model.pomdp")
    return folder / "model.pomdp"


def trip(agent):
    def job(cells, _):
        is_open = floor(cells)
        space, corner = td.search.Map(td.Grid(is_open)), (len(is_open) - 1,) * 2
        return partial(agent, space, (0, 0), corner)

    return job


def search_command(cells, folder):
    lines = ["".join(line) for line in np.where(floor(cells), ".", "@")]
    side = len(lines)
    (folder / "a.map").write_text("\n".join(["type octile", f"height {side}", f"width {side}", "map", *lines]))
    return "search", folder / "a.map", "--start", "0,0", "--goal", f"{side - 1},{side - 1}"


def episodes(count):
    return td.mdp.simulate(model := world(16), td.mdp.solve(model), count, rng=0)


def counting(states):
    return td.mdp.from_rules(0, "ab", lambda n, _: [(n + 1, 1, 0.5), (n, 0, 0.5)], terminal=lambda n: n == states)


JOBS = {
    "`HMM.sample`, steps": (100_000, lambda n, _: partial(chain().sample, n, rng=0)),
    "`HMM.smooth`, steps": (100_000, on_steps(lambda model, seen: model.smooth(seen))),
    "`HMM.smooth(lag=10)`, steps": (100_000, on_steps(lambda model, seen: model.smooth(seen, lag=10))),
    "`HMM.viterbi`, steps": (100_000, on_steps(lambda model, seen: model.viterbi(seen))),
    "`HMM.sample_paths`, steps": (100_000, on_steps(lambda model, seen: model.sample_paths(seen, rng=0))),
    "`HMM.online`, steps": (5000, on_steps(lambda model, seen: stream(model.online(), seen))),
    "`hmm.em_step`, steps": (100_000, on_steps(lambda model, seen: td.hmm.em_step(model, seen))),
    "`ParticleFilter`, particles": (
        100_000,
        lambda n, _: partial(stream, td.particles.ParticleFilter(chain(), n, rng=0), range(9)),
    ),
    "`mdp.from_grid`, cells": (25_000, lambda n, _: partial(world, n)),
    "`mdp.from_rules`, states": (10_000, lambda n, _: partial(counting, n)),
    "`mdp.solve`, cells": (25_000, lambda n, _: partial(td.mdp.solve, world(n))),
    "`mdp.policy_iteration`, cells": (2500, lambda n, _: partial(td.mdp.policy_iteration, world(n))),
    "`mdp.solve_finite`, cells": (25_000, lambda n, _: partial(td.mdp.solve_finite, world(n), 50)),
    "`mdp.simulate`, episodes": (10_000, lambda n, _: partial(episodes, n)),
    "`mdp.monte_carlo`, episodes": (10_000, lambda n, _: partial(td.mdp.monte_carlo, episodes(n))),
    "`mdp.q_learning`, episodes": (10_000, lambda n, _: partial(td.mdp.q_learning, world(16), n, rng=0)),
    "`pomdp.read`, states": (2000, lambda n, folder: partial(td.pomdp.read, written(ring(n), folder))),
    "`pomdp.solve`, states": (2000, lambda n, _: partial(td.pomdp.solve, ring(n), gap=1)),
    "`pomdp.simulate`, runs": (
        2000,
        lambda n, _: partial(td.pomdp.simulate, td.pomdp.solve(ring(20), gap=1).policy, n),
    ),
    "`search.astar`, cells": (250_000, trip(lambda *task: td.search.astar(*task))),
    "`search.LSS`, cells": (250_000, trip(lambda *task: td.search.LSS(*task).run())),
    "`search.TBA`, cells": (250_000, trip(lambda *task: td.search.TBA(*task).run())),
    "`trackdown search`, cells": (250_000, search_command),
    "`trackdown solve`, an MDP's states": (10_000, lambda n, folder: ("solve", written(ring(n).mdp, folder))),
    "`trackdown solve`, a POMDP's states": (2000, lambda n, folder: ("solve", written(ring(n), folder), "--gap", 1)),
    "`trackdown ghosts evaluate`, games": (20, lambda n, _: ("ghosts", "evaluate", "manor", "--games", n)),
}


def measure(name, size):
    """Seconds and megabytes. A call's time leaves out its inputs and the imports; a command's counts everything."""
    if not name.startswith("`trackdown"):
        seconds, _, megabytes = process("-m", "benchmarks.scaling", name, size)
        return float(seconds), megabytes
    with TemporaryDirectory() as folder:
        return command(*JOBS[name][1](size, Path(folder)))[1:]


def run(options):
    header("Job, and what grows", "Usual size", "A tenth", "Usual", "Ten times", "Peak memory at ten times")
    for name, (usual, _) in JOBS.items():
        if options.only in name:
            measure(name, usual // 10)  # Compiles.
            figures = [measure(name, size) for size in (usual // 10, usual, usual * 10)]
            row(name, f"{usual:,}", *(duration(seconds) for seconds, _ in figures), f"{figures[-1][1]:.0f} MB")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print(best_time(JOBS[sys.argv[1]][1](int(sys.argv[2]), Path(scratch)), seconds=0.1)[1])
