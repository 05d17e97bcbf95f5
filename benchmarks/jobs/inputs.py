"""Inputs of any size, which nothing was tuned to."""

from pathlib import Path

import numpy as np
from scipy import sparse

import trackdown as td


def rng():
    return np.random.default_rng(0)


def repeat(count, function, *arguments):
    """A call that calls `function` so many times."""

    def calls():
        for _ in range(count):
            function(*arguments)

    return calls


def each(function, items):
    """A call that calls `function` on every item."""
    return lambda: [function(item) for item in items]


def chain(emission=None, states=12):
    draw = rng().dirichlet
    return td.HMM(draw([1] * states), draw([1] * states, states), emission or draw([1] * 9, states))


def herd(steps, animals=4):
    """Animals that rest or roam, and rest more in the heat."""
    import pandas as pd

    draw = rng()
    heat, roams = draw.normal(size=steps), np.zeros(steps, bool)
    for step, luck in enumerate(draw.logistic(size=steps)):
        roams[step] = luck + heat[step] < (2 if roams[step - 1] else -2)
    lengths = draw.gamma(3, np.where(roams, 2, 0.3))
    return pd.DataFrame({"animal": np.arange(steps) * animals // steps, "heat": heat, "step": lengths})


def floor(cells):
    """A square with a fifth of its cells blocked, and an open rim."""
    is_open = rng().random((round(cells**0.5),) * 2) > 0.2
    is_open[[0, -1]] = is_open[:, [0, -1]] = True
    return is_open


def floor_file(cells, path="floor.map"):
    Path(path).write_text("\n".join(map("".join, np.where(floor(cells), ".", "@"))))
    return path


def world(cells, discount=0.95):
    is_open = floor(cells)
    reachable = td.Grid(is_open).spread(td.grid.steps_from(td.Grid(is_open), 0) >= 0)
    return td.mdp.from_grid(reachable, terminal={(0, 0): 1}, discount=discount)


def ring(states):
    """Walk either way round a ring, see one of five colours, and earn in every seventh state."""
    here = np.arange(states)
    moves = [0.2 * sparse.eye_array(states) + 0.8 * sparse.eye_array(states).tocsr()[np.roll(here, k)] for k in (1, -1)]
    colours = rng().dirichlet(np.full(5, 0.3), states)
    return td.POMDP(moves, [colours] * 2, np.outer(here % 7 == 0, [1, 0.5]), start=0)


def model_file(model):
    td.pomdp.write(model, "model.pomdp")
    return "model.pomdp"


def cave(squares, **rules):
    side = round(squares**0.5)
    return td.wumpus.Cave(width=side, height=side, microphones=[(0, 0), (side - 1, side // 2)], **rules)


def percept(steps):
    rules = td.wumpus.Cave(sensors=["gps"], readings=steps)
    return td.wumpus.Percept.of_run(rules, td.wumpus.simulate(rules, rng=0).readings[0], 0).to_json()


def hall(cells=800, *, seconds=60, surveyed=2000):
    """An open plan, eight receivers, a survey, and a walk with ten readings a second."""
    import pandas as pd

    side, draw = round(cells**0.5), rng()
    places = draw.uniform(0, side / 2, (8, 2))

    def hear(points):
        which = draw.integers(8, size=len(points))
        level = -50 - 20 * np.log10(np.hypot(np.linalg.norm(points - places[which], axis=1), 1))
        rssi = np.rint(draw.normal(level, 5))
        return pd.DataFrame(
            {"sensor": np.char.add("s", which.astype(str)), "rssi": rssi, "x": points[:, 0], "y": points[:, 1]}
        )

    sensors = pd.DataFrame({"sensor": [f"s{k}" for k in range(8)], "x": places[:, 0], "y": places[:, 1]})
    survey = hear(draw.uniform(0, (side - 1) / 2, (100, 2))[draw.integers(100, size=surveyed)])
    times = np.arange(10 * seconds) / 10
    walk = hear(side / 4 + side / 6 * np.column_stack([np.sin(4 * times / side), np.cos(3 * times / side)]))
    return td.tracking.Plan(td.Grid(np.ones((side, side))), 0.5), sensors, survey, walk.assign(time=times)


def site_and_walk(cells=800, seconds=60):
    *parts, walk = hall(cells, seconds=seconds)
    return td.tracking.fit(*parts), walk
