"""Stopping solutions in version 2 of their format, and the answers that they give.

`python tests/stored/stopping_samples.py FOLDER` writes both. It wrote stopping-version-2/; never write over that.
"""

import json
import sys
from pathlib import Path

from trackdown import HMM, hmm, pomdp

BELIEFS = [[0.99, 0.01], [0.8, 0.2], [0.65, 0.35], [0.5, 0.5], [0.1, 0.9]]


def problems():
    payoffs, wear = [[110, 98, 0], [80, 104, -1e12]], [[0.95, 0.05], [0, 1]]
    sensors = {"listed": [[0.8, 0.2], [0.3, 0.7]], "sampled": hmm.Poisson([0.5, 2])}
    for name, sensor in sensors.items():
        model = HMM([0.5, 0.5], wear, sensor, states=["sound", ("worn", 1)])
        yield name, pomdp.StoppingProblem(model, payoffs, chances=3, actions=["ship", "scrap", "boast"])


def answers(folder):
    found = {}
    for name, problem in problems():
        solution = pomdp.StoppingSolution.load(folder / f"{name}.npz", problem)
        found[name] = {
            "upper": solution.upper,
            "exact": solution.bound.exact,
            "actions": [[solution(belief, left) for belief in BELIEFS] for left in (3, 2, 1)],
            "waiting": [solution.policy.waiting(BELIEFS, left).tolist() for left in (3, 2)],
        }
    return found


if __name__ == "__main__":
    target = Path(sys.argv[1])
    for name, problem in problems():
        pomdp.solve_stopping(problem, effort=0.1).save(target / f"{name}.npz")
    lines = [f"{json.dumps(name)}: {json.dumps(found)}" for name, found in answers(target).items()]
    (target / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
