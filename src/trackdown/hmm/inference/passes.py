"""Run `forward_backward` over a stretch of observations.

A long sequence passes through in windows, so that only its beliefs grow with it, and Ctrl-C is heard in between.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.running.interrupts import checkpoint, paced
from trackdown.hmm.chains.layout import Layout, aligned_empty
from trackdown.hmm.emissions.base import evidence_of
from trackdown.hmm.emissions.evidence import Evidence
from trackdown.hmm.inference import forward_backward
from trackdown.hmm.inference.arguments import KEEP_ALPHAS, KEEP_FILTERED, KEEP_NOTHING, Sequences, Stretch, origins
from trackdown.hmm.inference.counts import NO_COUNTS, Counts
from trackdown.hmm.inference.forward_backward import Ends
from trackdown.hmm.inference.unrolling import unrolling

NO_BELIEFS = np.empty((0, 0))
_PAGE = 4096
_FEW_STEPS = 500


class Forward(NamedTuple):
    """What a forward pass found. `windows` has the evidence of each window, if the alphas were kept."""

    log_likelihoods: Floats
    last_alpha: Floats
    windows: list[Evidence]


def log_likelihoods(stretch: Stretch) -> Floats:
    """Of each sequence. That of an impossible one is -inf."""
    return _forward(stretch, KEEP_NOTHING, NO_BELIEFS, _scratch(2, len(stretch.prior), len(stretch.observations)), [])


def filtered(stretch: Stretch, beliefs: Floats) -> Floats:
    """Fill `beliefs` with filtered ones. Returns the log-likelihood of each sequence."""
    return _forward(stretch, KEEP_FILTERED, beliefs, _scratch(2, len(stretch.prior), len(stretch.observations)), [])


def smoothed(stretch: Stretch, beliefs: Floats, *, count: bool = False) -> tuple[Floats, Floats]:
    """Fill `beliefs` with smoothed ones. Returns the log-likelihoods, and the `backward` pass's counts."""
    windows: list[Evidence] = []
    totals = _forward(
        stretch, KEEP_ALPHAS, beliefs, _scratch(2, len(stretch.prior), len(stretch.observations)), windows
    )
    chain, bounds = stretch.chain, stretch.batch.bounds
    _, counts = backward(chain, windows, bounds, origins(chain, bounds, 0), beliefs, chain.ones, count=count)
    return totals, counts


def forward(stretch: Stretch, alphas: Floats | None) -> Forward:
    """The forward pass, for callers that go on from it. It fills `alphas`, if they are wanted, with packed ones."""
    scratch = _scratch(2, len(stretch.prior), len(stretch.observations))
    windows: list[Evidence] = []
    keep, beliefs = (KEEP_NOTHING, NO_BELIEFS) if alphas is None else (KEEP_ALPHAS, alphas)
    return Forward(_forward(stretch, keep, beliefs, scratch, windows), scratch[0], windows)


def _forward(stretch: Stretch, keep: int, beliefs: Floats, scratch: Floats, windows: list[Evidence]) -> Floats:
    chain, steps = stretch.chain, len(stretch.observations)
    unrolled = unrolling(chain, steps)
    if steps <= chain.window:
        return _forward_window(unrolled, stretch, keep, beliefs, scratch, windows)
    total = np.zeros(1)
    for window in paced(steps, chain.window):
        origin = stretch.origin + window.start
        prior = predict(chain, origin - 1, scratch[0]) if window.start else stretch.prior
        piece = Stretch(prior, chain, stretch.emission, stretch.observations[window], stretch.batch, origin)
        total += _forward_window(unrolled, piece, keep, beliefs[window], scratch, windows)
    return total


def _forward_window(
    unrolled: tuple[int, ...], stretch: Stretch, keep: int, beliefs: Floats, scratch: Floats, windows: list[Evidence]
) -> Floats:
    chain, batch = stretch.chain, stretch.batch
    evidence = evidence_of(stretch.emission, stretch.observations)
    if keep == KEEP_ALPHAS:
        windows.append(evidence)
    steps = len(evidence._rows)
    is_whole_batch = steps == batch.steps.stop - batch.steps.start
    bounds = batch.bounds if is_whole_batch else np.array([0, steps])
    sequences = Sequences(evidence._table, evidence._rows, bounds, origins(chain, bounds, stretch.origin))
    totals = np.empty(len(bounds) - 1)
    impossible = forward_backward.forward(
        unrolled, chain.forward, sequences, stretch.prior, keep, beliefs, scratch, totals
    )
    if impossible >= 0 and keep != KEEP_NOTHING:
        raise batch.impossible(stretch.origin + impossible)
    if evidence._log_scales is not None:
        totals += np.add.reduceat(evidence._log_scales, bounds[:-1])
    return totals


def backward(
    chain: Layout,
    windows: list[Evidence],
    bounds: Ints,
    origins: Ints,
    beliefs: Floats,
    last_beta: Floats,
    *,
    count: bool = False,
) -> tuple[Floats, Floats]:
    """Turn the alphas in `beliefs` into smoothed beliefs. Only a single sequence can have several `windows`.

    Returns the first step's beta, and with `count` the expected transitions, in the order of ``chain.backward``.
    """
    transposed = chain.backward
    unrolled = unrolling(chain, len(beliefs))
    scratch = _scratch(3, chain.n_states, len(beliefs))
    counts = Counts.zeros(transposed, chain.n_states) if count else NO_COUNTS
    if len(windows) == 1:
        sequences = Sequences(windows[0]._table, windows[0]._rows, bounds, origins)
        ends = Ends(last_beta, False, False)
        forward_backward.backward(unrolled, transposed, sequences, ends, beliefs, scratch, counts)
    else:
        stop = len(beliefs)
        for window in reversed(windows):
            checkpoint()
            first = stop - len(window._rows)
            sequences = Sequences(window._table, window._rows, np.array([0, stop - first]), origins + first)
            ends = Ends(last_beta, resumes=stop < len(beliefs), continues=first > 0)
            forward_backward.backward(unrolled, transposed, sequences, ends, beliefs[first:stop], scratch, counts)
            stop, last_beta = first, scratch[0]
    return scratch[0], counts.totals(transposed) if count else counts.products


def _scratch(rows: int, n_states: int, steps: int) -> Floats:
    """The vectors that a pass rewrites at each step.

    Those of a long pass get pages to themselves: a vector that straddles two is much slower, and cores that write next
    to each other take turns.
    """
    if steps < _FEW_STEPS:
        return np.empty((rows, n_states))
    return aligned_empty(rows * n_states + _PAGE // 8, _PAGE)[: rows * n_states].reshape(rows, n_states)


def predict(chain: Layout, step: int, alpha: Floats) -> Floats:
    """Move a packed belief from `step` to the next."""
    predicted = np.empty(len(alpha))
    forward_backward.predict(chain.for_predicting, chain.matrix_after(step), int(step), alpha, predicted)
    return predicted
