"""The engines, from Python."""

from collections import deque
from functools import partial
from pathlib import Path

import numpy as np

import trackdown as td
from benchmarks.jobs.inputs import chain, each, floor, floor_file, model_file, repeat, ring, rng, world
from trackdown import hmm, mdp, particles, pomdp, search


def on_steps(call, emission=None, **options):
    def job(steps):
        model = chain(emission)
        return partial(call, model, model.sample(steps, rng=0).observations, **options)

    return job


def gaussians():
    return hmm.Gaussian(rng().normal(0, 3, (12, 3)), 1)


def counts():
    return hmm.Poisson(rng().uniform(1, 30, (12, 3)))


def on_chain(call):
    """With the walk of a large grid world as the hidden chain."""

    def job(states):
        moves = mdp.from_grid(np.ones((round(states**0.5),) * 2), slip=0.5).transitions
        n = moves[0].shape[0]
        return partial(call, td.HMM(np.full(n, 1 / n), sum(moves) / 4, rng().dirichlet([1] * 9, n)))

    return job


def kept(model):
    model.save("saved")
    type(model).load("saved")


def on_world(call, discount=0.95, **options):
    return lambda cells: partial(call, world(cells, discount), **options)


def episodes(count):
    return mdp.simulate(model := world(16), mdp.solve(model), count, rng=0)


def episodes_file(count):
    rows = (f"{k},{state},a,1\n" for k in range(count) for state in range(5))
    Path("episodes.csv").write_text("episode,state,action,reward\n" + "".join(rows))
    return "episodes.csv"


def counting(states):
    return mdp.from_rules(0, "ab", lambda n, _: [(n + 1, 1, 0.5), (n, 0, 0.5)], terminal=[states])


def nim(stones):
    def takes(left):
        return {take: left - take for take in (1, 2, 3) if take <= left}

    return mdp.MarkovGame(stones, takes, takes, lambda left: left % 5, discount=0.9).solve("minimiser")


def trip(agent, **options):
    def job(cells):
        space = search.Map(floor(cells))
        corner = space.grid.width - 1, space.grid.height - 1
        return lambda: agent(space, (0, 0), corner, **options).run(keep_path=False)

    return job


def roads(nodes):
    return [(k, other, 1 + k % 3) for k in range(nodes) for other in ((k + 1) % nodes, k * 7 % nodes)]


def ring_policy(states=20):
    return pomdp.solve(ring(states), gap=1).policy


def bootstrap(count):
    start, move = lambda n, rng: rng.normal(size=n), lambda x, rng: x + rng.normal(size=len(x))
    return particles.BootstrapFilter(start, move, lambda x, seen: -((x - seen) ** 2), count, rng=0)


JOBS = {
    "For comparison: filling a new array, rows of 12": (100_000, lambda n: partial(np.ones, (n, 12))),
    "`HMM.sample`, steps": (100_000, lambda n: partial(chain().sample, n, rng=0)),
    "`HMM.log_likelihood`, steps": (100_000, on_steps(td.HMM.log_likelihood)),
    "`HMM.filter`, steps": (100_000, on_steps(td.HMM.filter)),
    "`HMM.smooth`, steps": (100_000, on_steps(td.HMM.smooth)),
    "`HMM.smooth`, sparse states": (10_000, on_chain(lambda model: model.smooth(np.arange(100) % 9))),
    "`HMM.smooth(lag=10)`, steps": (100_000, on_steps(td.HMM.smooth, lag=10)),
    "`HMM.viterbi`, steps": (100_000, on_steps(td.HMM.viterbi)),
    "`HMM.sample_paths`, steps": (100_000, on_steps(td.HMM.sample_paths, rng=0)),
    "`HMM.online`, steps": (5000, on_steps(lambda model, seen: deque(map(model.online().update, seen), 0))),
    "`HMM.forecast`, steps": (5000, lambda n: partial(chain().forecast, np.eye(12)[0], n)),
    "`HMM.stationary`, sparse states": (10_000, on_chain(td.HMM.stationary)),
    "`HMM.save` and `load`, sparse states": (10_000, on_chain(kept)),
    "`hmm.smooth_in_pieces`, steps": (1_000_000, on_steps(lambda *job: deque(hmm.smooth_in_pieces(*job), 0))),
    "`hmm.viterbi_in_pieces`, steps": (1_000_000, on_steps(hmm.viterbi_in_pieces)),
    "`hmm.em_step`, `Categorical` steps": (100_000, on_steps(hmm.em_step)),
    "`hmm.em_step`, `Gaussian` steps": (100_000, on_steps(hmm.em_step, gaussians())),
    "`hmm.em_step`, `FullGaussian` steps": (
        100_000,
        on_steps(hmm.em_step, hmm.FullGaussian(gaussians().means, [np.eye(3)] * 12)),
    ),
    "`hmm.em_step`, `Poisson` steps": (100_000, on_steps(hmm.em_step, counts())),
    "`hmm.em_step`, `Sensors` steps": (100_000, on_steps(hmm.em_step, hmm.Sensors(a=gaussians(), b=counts()))),
    "`hmm.learn` and `fit`, steps": (
        5000,
        on_steps(lambda _, seen: hmm.learn(seen, n_states=3, emission=hmm.Gaussian), gaussians()),
    ),
    "`ParticleFilter`, particles": (
        100_000,
        lambda n: each(particles.ParticleFilter(chain(), n, rng=0).update, range(9)),
    ),
    "`BootstrapFilter`, particles": (100_000, lambda n: each(bootstrap(n).update, [0.0] * 9)),
    "`JointFilter`, particles": (
        30_000,
        lambda n: each(particles.JointFilter(chain(), 3, n, rng=0).update, [[0, 1, 2]] * 9),
    ),
    "`mdp.from_grid`, cells": (25_000, lambda n: partial(mdp.from_grid, floor(n), terminal={(0, 0): 1})),
    "`mdp.from_rules`, states": (10_000, lambda n: partial(counting, n)),
    "`MDP.save` and `load`, cells": (25_000, on_world(kept)),
    "`mdp.solve`, cells": (25_000, on_world(mdp.solve)),
    "`mdp.solve` at discount 1, cells": (10_000, on_world(mdp.solve, 1, tolerance=1e-3)),
    "`mdp.value_iteration`, cells": (10_000, on_world(mdp.value_iteration)),
    "`mdp.policy_iteration`, cells": (2500, on_world(mdp.policy_iteration)),
    "`mdp.evaluate`, cells": (25_000, on_world(mdp.evaluate, policy="uniform")),
    "`mdp.solve_finite`, cells": (25_000, on_world(mdp.solve_finite, horizon=50)),
    "`mdp.solve_average`, states": (2000, lambda n: partial(mdp.solve_average, ring(n).mdp)),
    "`mdp.bellman_q`, cells": (25_000, lambda n: partial(mdp.bellman_q, model := world(n), mdp.solve(model).q)),
    "`mdp.discount_regimes`, states": (200, lambda n: partial(mdp.discount_regimes, ring(n).mdp)),
    "`mdp.solve_exact`, cells": (40, on_world(mdp.solve_exact)),
    "`mdp.symbolic_values`, states": (10, lambda n: partial(mdp.symbolic_values, counting(n), "uniform")),
    "`MarkovGame.solve`, states": (5000, lambda n: partial(nim, n)),
    "`mdp.simulate`, episodes": (10_000, lambda n: partial(episodes, n)),
    "`Episodes.read_csv`, episodes": (10_000, lambda n: partial(mdp.Episodes.read_csv, episodes_file(n))),
    "`mdp.monte_carlo`, episodes": (10_000, lambda n: partial(mdp.monte_carlo, episodes(n))),
    "`mdp.td_zero`, episodes": (10_000, lambda n: partial(mdp.td_zero, episodes(n))),
    "`mdp.q_learning`, episodes": (10_000, lambda n: partial(mdp.q_learning, world(16), n, rng=0)),
    "`mdp.monte_carlo_control`, episodes": (10_000, lambda n: partial(mdp.monte_carlo_control, world(16), n, rng=0)),
    "`pomdp.write`, states": (2000, lambda n: partial(model_file, ring(n))),
    "`pomdp.read`, states": (2000, lambda n: partial(pomdp.read, model_file(ring(n)))),
    "`pomdp.solve`, states": (2000, lambda n: partial(pomdp.solve, ring(n), gap=1)),
    "`pomdp.qmdp`, states": (2000, lambda n: partial(pomdp.qmdp, ring(n))),
    "`POMDP.update`, states": (2000, lambda n: partial((model := ring(n)).update, model.start, 0, 0)),
    "`Policy` on a belief, states": (500, lambda n: partial(ring_policy(n), np.full(n, 1 / n))),
    "`Controller.observe`, steps": (1000, lambda n: repeat(n, ring_policy().controller().observe, 0)),
    "`pomdp.simulate`, runs": (2000, lambda n: partial(pomdp.simulate, ring_policy(), n, rng=0)),
    "`Map.load`, cells": (250_000, lambda n: partial(search.Map.load, floor_file(n))),
    "`Graph`, nodes": (25_000, lambda n: partial(search.Graph, roads(n))),
    "`search.astar`, nodes": (25_000, lambda n: partial(search.astar, search.Graph(roads(n)), 0, n // 2 + 1)),
    "`search.Agent`, cells": (250_000, trip(search.Agent)),
    "`search.LRTA`, cells": (250_000, trip(search.LRTA)),
    "`search.LSS`, cells": (250_000, trip(search.LSS)),
    "`search.LSS` on an unknown map, cells": (250_000, trip(search.LSS, sight=5)),
    "`search.DStarLite`, cells": (250_000, trip(search.DStarLite)),
    "`search.TBA`, cells": (250_000, trip(search.TBA)),
}
