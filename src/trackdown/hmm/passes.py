"""Drive the compiled recursions over one batch of sequences."""

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.threads import spans
from trackdown.hmm import _recursions
from trackdown.hmm.chain import Chain, Layout
from trackdown.hmm.emissions.base import Emission
from trackdown.hmm.sequences import Batch, window_size

NO_BELIEFS = np.empty((0, 0))


def unrolling(layout: Layout, n_states: int, steps: int) -> tuple[int, ...]:
    """Small dense models get loops of fixed length, where the job is long enough to repay compiling them."""
    return (0,) * n_states if n_states <= 8 and steps >= 10_000 and not len(layout.starts) else ()


def predict(chain: Chain, step: int, packed: Floats) -> Floats:
    """Move a packed belief from `step` to the next."""
    chain.check_reaches(step + 1)
    weights, starts, sources, _ = chain.onward
    predicted = np.empty(len(packed))
    _recursions.propagate((), weights, starts, sources, True, step if chain.varying else 0, packed, predicted)
    return predicted


def forward(
    prior: Floats,
    chain: Chain,
    emission: Emission,
    observations: Array,
    batch: Batch,
    beliefs: Floats = NO_BELIEFS,
    *,
    keep_packed: bool = False,
) -> Floats:
    """Fill the batch's `beliefs`, if given, and return the log-likelihood of each sequence.

    A long sequence passes through in windows, so that only `beliefs` grows with it.
    """
    n, steps = chain.n_states, len(observations)
    unrolled = unrolling(chain.onward, n, steps)
    scratch = np.empty((2, n))
    totals, parts = np.zeros((2, len(batch.bounds) - 1))
    for window in spans(steps, window_size(n)):
        if window.start:
            prior = predict(chain, window.start - 1, scratch[0])
        table, rows, log_scales = emission.evidence(observations[window])
        bounds = batch.bounds if len(rows) == steps else np.array([0, len(rows)])
        position = window.start if chain.varying else -1
        impossible = _recursions.forward(
            unrolled, *chain.onward, position, prior, table, rows, bounds,
            keep_packed, beliefs[window], scratch, parts,
        )  # fmt: skip
        if impossible >= 0 and len(beliefs):
            raise batch.impossible(window.start + impossible)
        totals += parts if log_scales is None else parts + np.add.reduceat(log_scales, bounds[:-1])
    return totals
