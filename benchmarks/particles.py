"""The bootstrap filter beside `particles`, which needs NumPy 1 and so runs in an environment of its own."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.hmm import grid_model
from benchmarks.measure import against, best_time, duration, header, row
from trackdown.particles import BootstrapFilter, ParticleFilter

COUNT, STEPS = 100_000, 100

PEER = """
import sys, time, numpy as np, particles
tables = dict(np.load(sys.argv[1]))
rng, edges, targets, logs = np.random.default_rng(0), tables["edges"], tables["targets"], tables["logs"]

class Tabular(particles.FeynmanKac):
    def M0(self, n):
        return np.arange(n) % len(targets)
    def M(self, t, x):
        draws, slot = rng.random(len(x)), x * targets.shape[1]
        for edge in edges:
            slot += draws >= edge.take(x)
        return targets.take(slot)
    def logG(self, t, previous, x):
        return logs[t].take(x)

class Linear(particles.FeynmanKac):
    def M0(self, n):
        return rng.standard_normal(n)
    def M(self, t, x):
        return 0.9 * x + rng.standard_normal(len(x))
    def logG(self, t, previous, x):
        return -0.5 * (tables["y"][t] - x) ** 2

for model in Tabular, Linear:
    times = []
    for _ in range(5):
        began = time.perf_counter()
        run = particles.SMC(fk=model(len(logs)), N=int(sys.argv[2]))
        run.run()
        times.append(time.perf_counter() - began)
    print(run.logLt, min(times))
"""


def run(options):
    model = grid_model(50, np.random.default_rng(0))
    symbols, y = model.sample(STEPS, rng=1).observations, np.random.default_rng(2).normal(size=STEPS)

    def follow(cloud, readings):
        for reading in readings:
            cloud.update(reading)
        return cloud.log_likelihood

    linear = (
        lambda count, rng: rng.standard_normal(count),
        lambda x, rng: 0.9 * x + rng.standard_normal(len(x)),
        lambda x, reading: -0.5 * (reading - x) ** 2,
    )
    ours = {
        "tabular, 2,500 states": best_time(lambda: follow(ParticleFilter(model, COUNT, rng=0), symbols)),
        "own NumPy functions": best_time(lambda: follow(BootstrapFilter(*linear, COUNT, rng=0), y)),
    }
    theirs = _peer(options.particles_python, model, symbols, y) if options.particles_python else [None] * 2
    header("1e5 particles, 100 steps", "trackdown", "particles", "Lead")
    for (name, (estimate, seconds)), peer, target in zip(ours.items(), theirs, (4, 1), strict=True):
        if peer and abs(peer[0] - estimate) > 1:
            raise AssertionError(f"the log-likelihoods differ: {estimate} and {peer[0]}")
        row(name, duration(seconds), *((duration(peer[1]), against(peer[1] / seconds, target)) if peer else "--"))


def _peer(python, model, symbols, y):
    matrix = model.transition
    slots = matrix.indptr[:-1, None] + np.arange(5)
    real, slots = slots < matrix.indptr[1:, None], np.minimum(slots, matrix.indptr[1:, None] - 1)
    with TemporaryDirectory() as folder:
        path = Path(folder, "tables.npz")
        edges = np.cumsum(matrix.data[slots] * real, axis=1).T[:-1].copy()
        np.savez(
            path,
            edges=edges,
            targets=matrix.indices[slots].astype(np.intp),
            logs=model.emission.log_likelihoods(symbols),
            y=y,
        )
        lines = subprocess.check_output([python, "-c", PEER, path, str(COUNT)], text=True, cwd=folder).splitlines()
    return [tuple(map(float, line.split())) for line in lines]
