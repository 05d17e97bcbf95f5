"""Filters, smoothers and direct fits over a series, from Python."""

from functools import partial

import numpy as np

from benchmarks.jobs.engines import bootstrap
from benchmarks.jobs.inputs import herd, rng
from trackdown import histogram, hmm, kalman


def wandering(steps):
    return rng().normal(size=steps).cumsum()


def on_line(call):
    """A position and a velocity, with the position measured at each step."""

    def job(steps):
        motion = kalman.Dynamics(steps, [[1, 1], [0, 1]], 0.1 * np.eye(2))
        seen = kalman.Measurements(np.arange(steps), wandering(steps), 1.0, [1, 0])
        return partial(call, kalman.Mixture([0, 0], np.eye(2)), motion, seen)

    return job


def components(count, steps=200):
    start = kalman.Mixture(rng().normal(0, 30, (count, 2)), np.eye(2))
    seen = kalman.Measurements(np.arange(steps), wandering(steps), 1e4, [1, 0])
    return partial(kalman.smooth, start, kalman.Dynamics(steps, np.eye(2), 0.1 * np.eye(2)), seen)


def on_square(call, cells=900, steps=100):
    """Four headings on an open square, and evidence that rules out no cell."""
    side = round(cells**0.5)
    numbers = np.pad(np.arange(side**2).reshape(side, side), 1, constant_values=-1)
    around = numbers[1:-1, 2:], numbers[2:, 1:-1], numbers[1:-1, :-2], numbers[:-2, 1:-1]
    square = histogram.Cells(np.stack(around, axis=-1).reshape(-1, 4), groups=rng().integers(50, size=side**2))
    headings = histogram.Modes([0.25] * 4, 0.8 * np.eye(4) + 0.05, mirrors=[[2, 1, 0, 3], [0, 3, 2, 1]])
    likelihoods = rng().uniform(0.5, 1, (steps, square.n_groups))
    return partial(call, square, headings, likelihoods, [[0.6, 0], [0, 0.6], [-0.6, 0], [0, -0.6]])


def direct_fit(table, **options):
    return partial(hmm.learn, table, n_states=2, emission={"step": hmm.Gamma}, by="animal", **options)


def smoothed(count=1000, steps=50, paths=200):
    def log_transition(before, after):
        return -0.5 * (after - before) ** 2

    return lambda: bootstrap(count).smooth(wandering(steps), log_transition, paths=paths)


JOBS = {
    "`kalman.filter`, steps": (50_000, on_line(kalman.filter)),
    "`kalman.smooth`, steps": (50_000, on_line(kalman.smooth)),
    "`kalman.smooth`, components": (50, components),
    "`histogram.filter`, steps": (500, lambda n: on_square(histogram.filter, steps=n)),
    "`histogram.smooth`, steps": (500, lambda n: on_square(histogram.smooth, steps=n)),
    "`histogram.smooth`, cells": (5000, lambda n: on_square(histogram.smooth, cells=n)),
    "`hmm.learn` with a covariate, steps": (2000, lambda n: direct_fit(herd(n), covariates=["heat"])),
    "`hmm.learn` with a covariate, sequences": (100, lambda n: direct_fit(herd(20 * n, n), covariates=["heat"])),
    "`hmm.learn` with autoregression, steps": (
        2000,
        lambda n: partial(hmm.learn, np.log(herd(n)["step"]), n_states=2, emission=hmm.Gaussian, order=2),
    ),
    "`BootstrapFilter.smooth`, steps": (100, lambda n: smoothed(steps=n)),
    "`BootstrapFilter.smooth`, particles and paths": (2000, lambda n: smoothed(count=n, paths=n)),
}
