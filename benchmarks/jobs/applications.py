"""The games, tracking, environments and pictures, from Python."""

import io
from collections import deque
from functools import partial

import numpy as np

import trackdown as td
from benchmarks.jobs.inputs import cave, chain, floor, hall, percept, ring, site_and_walk, world
from trackdown import ghosts, wumpus


def rounds(cells, hunter="planner", **options):
    """Four games of at most fifty rounds."""
    side = round(cells**0.5)
    rules = ghosts.Rules(ghosts.Maze.generate(side, side, ghosts=8, rng=0), max_rounds=50)
    return partial(ghosts.evaluate, rules, hunter, games=4, rng=0, **options)


def steps(build):
    def job(count):
        env = build()

        def play():
            env.reset(seed=0)
            for _ in range(count):
                if any(env.step(0)[2:4]):
                    env.reset()

        return play

    return job


def followed(seconds):
    site, walk = site_and_walk(seconds=seconds)
    text = walk.to_csv(index=False).encode()
    return lambda: deque(td.tracking.follow(site, io.BytesIO(text)), 0)


def streamed(seconds=20, targets=1):
    """One reading at a time, from each target in turn."""
    site, walk = site_and_walk(seconds=seconds)
    readings = list(walk[["time", "sensor", "rssi"]].itertuples(index=False))

    def stream():
        tracker = td.tracking.Tracker(site)
        for reading in readings:
            for target in range(targets):
                tracker.add(*reading, target=f"tag {target}")
        tracker.advance(seconds)

    return stream


def drawn(draw):
    """`draw` takes a size, and returns a call that makes the axes."""

    def job(size):
        picture = draw(size)
        return lambda: td.plot.save(picture(), "picture.png")

    return job


def sampled(steps):
    return chain(states=4).sample(steps, rng=0).observations


def lss_path(cells):
    space = td.search.Map(floor(cells))
    return partial(td.plot.grid_path, space, td.search.LSS(space, (0, 0), (space.grid.width - 1,) * 2).run().path)


def tracked(seconds):
    site, walk = site_and_walk(seconds=seconds)
    return site, td.tracking.track(site, walk)


def animated(seconds):
    site, rows = tracked(seconds)
    return lambda: td.plot.save_gif(td.plot.track_frames(site, rows), "track.gif")


def present_square(document):
    """A forecast with a mistake to find."""
    return wumpus.believed_squares(wumpus.Percept.from_json(document))[0]


def recorded(runs):
    rules = wumpus.Cave(width=10, height=6, walls=[(3, 2), (4, 2)], motion={"stay": 0.7})
    return [wumpus.Percept.of_run(rules, rows, 2).to_json() for rows in wumpus.simulate(rules, runs, rng=0).readings]


JOBS = {
    "`wumpus.simulate`, runs": (20_000, lambda n: partial(wumpus.simulate, "ss26-2.2.5", n, rng=0)),
    "`wumpus.evaluate`, runs": (20_000, lambda n: partial(wumpus.evaluate, "ss26-2.2.2", runs=n, rng=0)),
    "`wumpus.evaluate` of an agent, runs": (
        2000,
        lambda n: partial(wumpus.evaluate, "ss26-2.2.2", agent=wumpus.act, runs=n, rng=0),
    ),
    "`wumpus.check`, runs": (40, lambda n: partial(wumpus.check, "ss26-2.2.5", present_square, runs=n)),
    "`wumpus.learn`, runs": (1000, lambda n: partial(wumpus.learn, recorded(n))),
    "`wumpus.act`, readings": (20, lambda n: partial(wumpus.act, percept(n))),
    "`pomdp.solve_stopping`, a cave's squares": (
        40,
        lambda n: partial(td.pomdp.solve_stopping, wumpus.stopping_problem(cave(n))),
    ),
    "`pomdp.as_pomdp`, a cave's squares": (
        40,
        lambda n: partial(
            td.pomdp.as_pomdp, wumpus.stopping_problem(cave(n, sensors=["tracker"], readings=1, chances=2))
        ),
    ),
    "`Maze.generate`, cells": (2500, lambda n: partial(ghosts.Maze.generate, *[round(n**0.5)] * 2, rng=0)),
    "`ghosts.evaluate`, greedy, cells": (1000, lambda n: rounds(n, "greedy")),
    "`ghosts.evaluate`, planner, cells": (1000, rounds),
    "`ghosts.evaluate`, particles": (1000, lambda n: rounds(1000, "greedy", filter="particles", particles=n)),
    "`ghosts.evaluate`, joint particles": (1000, lambda n: rounds(1000, "greedy", filter="joint", particles=n)),
    "`tracking.fit`, surveyed readings": (20_000, lambda n: partial(td.tracking.fit, *hall(surveyed=n)[:3])),
    "`tracking.fit`, cells": (2000, lambda n: partial(td.tracking.fit, *hall(n)[:3])),
    "`tracking.fit_motion`, seconds": (60, lambda n: partial(td.tracking.fit_motion, *site_and_walk(seconds=n))),
    "`tracking.track`, seconds": (300, lambda n: partial(td.tracking.track, *site_and_walk(seconds=n))),
    "`tracking.track`, cells": (1000, lambda n: partial(td.tracking.track, *site_and_walk(n))),
    "`tracking.follow`, seconds": (300, followed),
    "`Tracker.add`, seconds": (100, streamed),
    "`Tracker.add`, targets": (10, lambda n: streamed(10, n)),
    "`MDPEnv.step`, steps": (2000, steps(lambda: td.gym.MDPEnv(world(2500)))),
    "`POMDPEnv.step`, steps": (2000, steps(lambda: td.gym.POMDPEnv(ring(200)))),
    "`GhostsEnv.step`, steps": (2000, steps(lambda: td.gym.GhostsEnv(observation="belief"))),
    "`WumpusEnv.step`, steps": (200, steps(lambda: td.gym.WumpusEnv(observation="belief"))),
    "`plot.beliefs`, steps": (10_000, drawn(lambda n: partial(td.plot.beliefs, chain(states=4).smooth(sampled(n))))),
    "`plot.decoded`, steps": (
        10_000,
        drawn(lambda n: partial(td.plot.decoded, sampled(n), chain(states=4).viterbi(sampled(n)))),
    ),
    "`plot.grid_policy`, cells": (
        10_000,
        drawn(
            lambda n: partial(td.plot.grid_policy, floor(n), td.solve(td.mdp.from_grid(floor(n), terminal={(0, 0): 1})))
        ),
    ),
    "`plot.grid_path`, cells": (250_000, drawn(lss_path)),
    "`plot.trial_costs`, trials": (10_000, drawn(lambda n: partial(td.plot.trial_costs, 1 + np.arange(n)[::-1] % 97))),
    "`plot.track_on_plan`, seconds": (300, drawn(lambda n: partial(td.plot.track_on_plan, *tracked(n)))),
    "`plot.track_frames`, seconds": (300, animated),
}
