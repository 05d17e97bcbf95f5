"""Hidden Markov models by listing every path."""

from itertools import product

import numpy as np
from scipy.special import logsumexp


def log(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


def path_logs(start, transitions, log_likelihoods):
    """Every path, and the log of its joint probability. `transitions` has one matrix a step."""
    steps, states = log_likelihoods.shape
    paths = np.array(list(product(range(states), repeat=steps)))
    logs = log(start)[paths[:, 0]] + log_likelihoods[np.arange(steps), paths].sum(axis=1)
    for step in range(steps - 1):
        logs = logs + log(transitions[step])[paths[:, step], paths[:, step + 1]]
    return paths, logs


def marginals(start, transitions, log_likelihoods):
    paths, logs = path_logs(start, transitions, log_likelihoods)
    weights = np.exp(logs - logsumexp(logs))
    return np.array([np.bincount(column, weights, len(start)) for column in paths.T])


def random_rows(rng, *shape, extreme=False):
    """Distributions along the last axis; extreme ones have zeros, and entries down to 1e-300."""
    rows = rng.random(shape) + 0.01
    if extreme:
        rows *= rng.choice([0, 1e-300, 1e-160, 1e-140, 1e-70, 1e-20, 1, 1, 1], shape)
        np.put_along_axis(rows, rng.integers(shape[-1], size=(*shape[:-1], 1)), 1.0, axis=-1)
    return rows / rows.sum(axis=-1, keepdims=True)
