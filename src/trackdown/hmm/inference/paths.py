"""Drive the kernels that trace paths: the likeliest one, and draws from the posterior."""

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.running.interrupts import checkpoint, paced
from trackdown.hmm.chains.chain import WINDOW_WORK, Chain
from trackdown.hmm.emissions.base import Emission, logs_of
from trackdown.hmm.emissions.evidence import unpacked_logs
from trackdown.hmm.inference import passes
from trackdown.hmm.inference import viterbi as kernels
from trackdown.hmm.reading.sequences import Batch

_NO_CHOICES = np.empty((0, 0), np.uint8)


def viterbi(
    log_start: Floats, chain: Chain, emission: Emission, observations: Array, batch: Batch, path: Ints
) -> Floats:
    """Fill the batch's `path`, and return the log-probability of each sequence's part."""
    if len(path) > chain.window:
        return np.array([decode_stretch(log_start, chain, emission, observations, batch, path)[0]])
    n = chain.n_states
    totals = np.empty(len(batch.bounds) - 1)
    longest = len(path) if len(totals) == 1 else np.diff(batch.bounds).max()
    unrolled = passes.unrolling(chain.onward, n, len(path))
    best = np.empty((2 if unrolled else longest, n))
    choices = np.empty((longest, n), np.uint8) if unrolled else _NO_CHOICES
    table, rows, log_scales = logs_of(emission, observations)
    impossible = kernels.viterbi(
        unrolled, *chain.log_onward, 0 if chain.varying else -1, log_start, False, True, True, -1,
        table, rows, batch.bounds, best, choices, np.empty(n), path, totals,
    )  # fmt: skip
    if impossible >= 0:
        raise batch.impossible(impossible)
    return totals if log_scales is None else totals + np.add.reduceat(log_scales, batch.bounds[:-1])


def decode_stretch(
    scores: Floats,
    chain: Chain,
    emission: Emission,
    observations: Array,
    batch: Batch,
    path: Ints | None,
    *,
    origin: int = 0,
    finish: int = -1,
) -> tuple[float, Floats]:
    """`viterbi` by windows, for the steps of one sequence from `origin` on. Windows share their end steps.

    After an `origin` of 0, `scores` hold the first step's evidence already. The path, if one is wanted, ends in the
    state `finish`, unless that is -1. Returns its log-probability, and the last step's scores.
    """
    n, steps, size = chain.n_states, len(observations), chain.window
    unrolled = passes.unrolling(chain.onward, n, steps)
    best = np.empty((2 if unrolled else steps, n))
    choices = np.empty((steps, n), np.uint8) if unrolled else _NO_CHOICES
    traced = np.empty(0, np.intp) if path is None else path
    windows = [slice(first, min(first + size + 1, steps)) for first in range(0, max(steps - 1, 1), size)]
    gained = np.empty(1)

    def run(window: slice, *, scoring: bool, tracing: bool, end: int) -> None:
        first = origin + window.start
        impossible = kernels.viterbi(
            unrolled, *chain.log_onward, first if chain.varying else -1, scores, first > 0, scoring, tracing, end,
            table, rows, np.array([0, window.stop - window.start]), best if unrolled else best[window],
            choices[window], np.empty(n), traced[window], gained,
        )  # fmt: skip
        if impossible >= 0:
            raise batch.impossible(first + impossible)

    total = 0.0
    for window in windows:
        checkpoint()
        table, rows, log_scales = logs_of(emission, observations[window])
        run(window, scoring=True, tracing=path is not None and window is windows[-1], end=finish)
        total += gained[0] + (0 if log_scales is None else log_scales[int(origin + window.start > 0) :].sum())
        scores = best[(window.stop - window.start - 1) % 2 if unrolled else window.stop - 1].copy()
    for window in [] if path is None else windows[-2::-1]:
        checkpoint()
        run(window, scoring=False, tracing=True, end=int(traced[window.stop - 1]))
    return float(total), scores


def sample_paths(chain: Chain, packed: Floats, bounds: Ints, uniforms: Floats) -> Ints:
    """One posterior path for each row of `uniforms`, from packed filtered beliefs, which are used up."""
    n, steps = chain.n_states, len(packed)
    paths, scratch = np.empty(uniforms.shape, np.intp), np.empty(n)
    # Each way into a state costs an exponential, which is worth several products.
    size = max(WINDOW_WORK // 8 // n, 1)
    for window in paced(steps, size):
        packed[window] = unpacked_logs(packed[window])
    for draws in paced(len(paths), size // steps):
        for stop in range(steps, 0, -size):
            checkpoint()
            kernels.sample_backwards(
                *chain.log_onward, chain.varying, packed, bounds, max(stop - size, 0), stop,
                uniforms[draws], scratch, paths[draws],
            )  # fmt: skip
    return paths
