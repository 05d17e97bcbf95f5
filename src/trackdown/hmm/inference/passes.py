"""Drive the compiled recursions over one batch of sequences."""

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import checkpoint, paced
from trackdown.hmm.chains.chain import Chain, Layout
from trackdown.hmm.emissions.base import Emission, evidence_of
from trackdown.hmm.emissions.evidence import Evidence
from trackdown.hmm.inference import forward_backward
from trackdown.hmm.reading.sequences import Batch

NO_BELIEFS = np.empty((0, 0))
_NO_COUNTS = np.empty((0, 0))
_NO_STEPS = np.empty(0, np.intp)


def unrolling(layout: Layout, n_states: int, steps: int) -> tuple[int, ...]:
    """Small dense models get loops of fixed length, where the job is long enough to repay compiling them."""
    return (0,) * n_states if n_states <= 8 and steps >= 10_000 and not len(layout.starts) else ()


def predict(chain: Chain, step: int, packed: Floats) -> Floats:
    """Move a packed belief from `step` to the next."""
    if chain.varying:
        chain.check_reaches(checks.whole_number(step, "step", least=0) + 1)
    weights, starts, sources, _ = chain.onward
    predicted = np.empty(len(packed))
    forward_backward.predict(weights, starts, sources, step if chain.varying else 0, step, packed, predicted)
    return predicted


def forward(
    prior: Floats,
    chain: Chain,
    emission: Emission,
    observations: Array,
    batch: Batch,
    beliefs: Floats,
    scratch: Floats | None = None,
    kept: list[Evidence] | None = None,
    origin: int = 0,
) -> Floats:
    """Fill the batch's `beliefs`, unless they are empty, and return the log-likelihood of each sequence.

    A long sequence passes through in windows, so that only `beliefs` grows with it. The first of the two rows
    of `scratch` is left with the last packed belief. For `backward`, pass a list as `kept`: it gains each window's
    evidence, and `beliefs` stay packed. `origin` is the step of its sequence at which a stretch begins.
    """
    scratch = np.empty((2, chain.n_states)) if scratch is None else scratch
    steps, size = len(observations), chain.window
    unrolled = unrolling(chain.onward, chain.n_states, steps)
    if steps <= size:
        return _sweep(unrolled, prior, chain, emission, observations, batch, origin, beliefs, scratch, kept)
    total = np.zeros(1)
    for window in paced(steps, size):
        first = origin + window.start
        if window.start:
            prior = predict(chain, first - 1, scratch[0])
        total += _sweep(
            unrolled, prior, chain, emission, observations[window], batch, first, beliefs[window], scratch, kept
        )
    return total


def _sweep(
    unrolled: tuple[int, ...],
    prior: Floats,
    chain: Chain,
    emission: Emission,
    observations: Array,
    batch: Batch,
    first: int,
    beliefs: Floats,
    scratch: Floats,
    kept: list[Evidence] | None,
) -> Floats:
    table, rows, log_scales = evidence = evidence_of(emission, observations)
    if kept is not None:
        kept.append(evidence)
    bounds = batch.bounds if len(rows) == batch.steps.stop - batch.steps.start else np.array([0, len(rows)])
    totals = np.empty(len(bounds) - 1)
    impossible = forward_backward.forward(
        unrolled, *chain.onward, first if chain.varying else -1,
        prior, table, rows, bounds, kept is not None, beliefs, scratch, totals,
    )  # fmt: skip
    if impossible >= 0 and len(beliefs):
        raise batch.impossible(first + impossible)
    return totals if log_scales is None else totals + np.add.reduceat(log_scales, bounds[:-1])


def backward(
    chain: Chain,
    windows: list[Evidence],
    bounds: Ints,
    beliefs: Floats,
    *,
    offsets: Ints | None = None,
    final: Floats | None = None,
    count: bool = False,
) -> Floats:
    """Smooth packed `beliefs` in place. With `count`, returns the expected moves as ``chain.back`` lays them out.

    Only a single stretch can have several `windows` of evidence.
    `offsets` has the step at which each stretch begins within its sequence, where that is not 0.
    Without `count` it returns the likelihood of all after the first step, which is the `final` of the stretch before.
    """
    n, layout = chain.n_states, chain.back
    positions = _NO_STEPS
    if chain.varying:
        positions = np.zeros(len(bounds) - 1, np.intp) if offsets is None else offsets
    scratch = np.empty((3, n))
    moves = np.zeros((2, len(layout.weights))) if count else _NO_COUNTS
    block = np.empty((2, n * forward_backward.BLOCK)) if count and not len(layout.starts) else _NO_COUNTS
    unrolled = unrolling(layout, n, len(beliefs))
    final = chain.ones if final is None else final
    if len(windows) == 1:
        table, rows, _ = windows[0]
        forward_backward.backward(
            unrolled, *layout, positions, table, rows, bounds, final, False, False, beliefs, scratch, block, moves
        )
    else:
        stop = len(beliefs)
        for table, rows, _ in reversed(windows):
            checkpoint()
            first = stop - len(rows)
            forward_backward.backward(
                unrolled, *layout, positions + first, table, rows, np.array([0, len(rows)]), final,
                stop < len(beliefs), first > 0, beliefs[first:stop], scratch, block, moves,
            )  # fmt: skip
            stop, final = first, scratch[0]
    return np.asarray(moves[0] * layout.weights + moves[1]) if count else scratch[0]


def smooth(
    prior: Floats, chain: Chain, emission: Emission, observations: Array, batch: Batch, beliefs: Floats, *, count: bool
) -> tuple[Floats, Floats]:
    """Fill `beliefs` with smoothed ones. Returns the log-likelihoods, and what `backward` does."""
    windows: list[Evidence] = []
    totals = forward(prior, chain, emission, observations, batch, beliefs, None, windows)
    return totals, backward(chain, windows, batch.bounds, beliefs, count=count)


def backward_lagged(
    chain: Chain, emission: Emission, observations: Array, bounds: Ints, beliefs: Floats, lag: int
) -> None:
    """Smooth packed `beliefs` in place, each by at most `lag` later steps."""
    size = chain.window
    for block in paced(len(beliefs), max(size, lag)):
        table, rows, _ = evidence_of(emission, observations[block.start : block.stop + lag])
        for span in paced(block.stop - block.start, size // (lag + 1)):
            steps = block.start + np.arange(span.start, span.stop)
            sequences = np.searchsorted(bounds, steps, "right") - 1
            # Each step heads a stretch of its own, which reaches `lag` ahead or to the end of its sequence.
            sizes = np.minimum(lag + 1, bounds[sequences + 1] - steps)
            edges = np.concatenate([[0], np.cumsum(sizes)])
            members = np.arange(edges[-1]) + np.repeat(steps - block.start - edges[:-1], sizes)
            stretches = beliefs[block.start :][members]
            windows = [Evidence(table, rows[members[window]]) for window in paced(len(members), size)]
            backward(chain, windows, edges, stretches, offsets=steps - bounds[sequences])
            beliefs[block][span] = stretches[edges[:-1]]
