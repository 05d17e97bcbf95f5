"""Drive the compiled recursions over one batch of sequences."""

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.threads import spans
from trackdown.hmm import _paths, _recursions
from trackdown.hmm.chain import Chain, Layout
from trackdown.hmm.emissions.base import Emission
from trackdown.hmm.evidence import Evidence, unpacked_logs
from trackdown.hmm.sequences import Batch, window_size

NO_BELIEFS = np.empty((0, 0))
_NO_STEPS = np.empty(0, np.intp)


def unrolling(layout: Layout, n_states: int, steps: int) -> tuple[int, ...]:
    """Small dense models get loops of fixed length, where the job is long enough to repay compiling them."""
    return (0,) * n_states if n_states <= 8 and steps >= 10_000 and not len(layout.starts) else ()


def predict(chain: Chain, step: int, packed: Floats) -> Floats:
    """Move a packed belief from `step` to the next."""
    chain.check_reaches(step + 1)
    weights, starts, sources, _ = chain.onward
    predicted = np.empty(len(packed))
    _recursions.predict(weights, starts, sources, step if chain.varying else 0, step, packed, predicted)
    return predicted


def forward(
    prior: Floats,
    chain: Chain,
    emission: Emission,
    observations: Array,
    batch: Batch,
    beliefs: Floats,
    scratch: Floats | None = None,
) -> Floats:
    """Fill the batch's `beliefs`, unless they are empty, and return the log-likelihood of each sequence.

    A long sequence passes through in windows, so that only `beliefs` grows with it. The first of the two rows
    of `scratch` is left with the last packed belief.
    """
    scratch = np.empty((2, chain.n_states)) if scratch is None else scratch
    size = window_size(chain.n_states)
    totals = _sweep(prior, chain, emission.evidence(observations[:size]), batch, 0, beliefs[:size], scratch)
    for first in range(size, len(observations), size):
        window = slice(first, first + size)
        prior = predict(chain, first - 1, scratch[0])
        totals += _sweep(prior, chain, emission.evidence(observations[window]), batch, first, beliefs[window], scratch)
    return totals


def _sweep(
    prior: Floats,
    chain: Chain,
    evidence: Evidence,
    batch: Batch,
    first: int,
    beliefs: Floats,
    scratch: Floats,
    *,
    packed: bool = False,
) -> Floats:
    table, rows, log_scales = evidence
    steps = batch.steps.stop - batch.steps.start
    bounds = batch.bounds if len(rows) == steps else np.array([0, len(rows)])
    totals = np.empty(len(bounds) - 1)
    impossible = _recursions.forward(
        unrolling(chain.onward, chain.n_states, steps), *chain.onward, first if chain.varying else -1,
        prior, table, rows, bounds, packed, beliefs, scratch, totals,
    )  # fmt: skip
    if impossible >= 0 and len(beliefs):
        raise batch.impossible(first + impossible)
    return totals if log_scales is None else totals + np.add.reduceat(log_scales, bounds[:-1])


def filter_packed(
    prior: Floats,
    chain: Chain,
    emission: Emission,
    observations: Array,
    batch: Batch,
    beliefs: Floats,
    scratch: Floats | None = None,
) -> tuple[Evidence, Floats]:
    """Fill `beliefs` with packed filtered ones. Returns the evidence, for the way back, and the log-likelihoods."""
    evidence = emission.evidence(observations)
    scratch = np.empty((2, chain.n_states)) if scratch is None else scratch
    return evidence, _sweep(prior, chain, evidence, batch, 0, beliefs, scratch, packed=True)


def filter_stretch(prior: Floats, chain: Chain, evidence: Evidence, first: int, beliefs: Floats) -> None:
    """Fill `beliefs` with packed filtered ones, for the steps of one sequence from `first` on."""
    _sweep(
        prior, chain, evidence, Batch.whole(len(beliefs)), first, beliefs, np.empty((2, chain.n_states)), packed=True
    )


def backward(
    chain: Chain,
    evidence: Evidence,
    bounds: Ints,
    beliefs: Floats,
    *,
    offsets: Ints | None = None,
    final: Floats | None = None,
    count: bool = False,
) -> Floats:
    """Smooth packed `beliefs` in place. With `count`, returns the expected moves as ``chain.back`` lays them out.

    `offsets` has the step at which each stretch begins within its sequence, where that is not 0.
    Without `count` it returns the likelihood of all after the first step, which is the `final` of the stretch before.
    """
    n, layout = chain.n_states, chain.back
    positions = _NO_STEPS
    if chain.varying:
        positions = np.zeros(len(bounds) - 1, np.intp) if offsets is None else offsets
    scratch = np.empty((3, n))
    moves = np.zeros((2 * count, len(layout.weights)))
    block = np.empty((2, n * _recursions.BLOCK * (count and not len(layout.starts))))
    _recursions.backward(
        unrolling(layout, n, len(beliefs)), *layout, positions, evidence.table, evidence.rows, bounds,
        chain.ones if final is None else final, beliefs, scratch, block, moves,
    )  # fmt: skip
    return np.asarray(moves[0] * layout.weights + moves[1]) if count else scratch[0]


def smooth(
    prior: Floats, chain: Chain, emission: Emission, observations: Array, batch: Batch, beliefs: Floats, *, count: bool
) -> tuple[Floats, Floats]:
    """Fill `beliefs` with smoothed ones. Returns the log-likelihoods, and what `backward` does."""
    evidence, totals = filter_packed(prior, chain, emission, observations, batch, beliefs)
    return totals, backward(chain, evidence, batch.bounds, beliefs, count=count)


def backward_lagged(chain: Chain, evidence: Evidence, bounds: Ints, beliefs: Floats, lag: int) -> None:
    """Smooth packed `beliefs` in place, each by at most `lag` later steps."""
    for span in spans(len(beliefs), max(1, window_size(chain.n_states) // (lag + 1))):
        steps = np.arange(span.start, span.stop)
        sequences = np.searchsorted(bounds, steps, "right") - 1
        # Each step heads a stretch of its own, which reaches `lag` ahead or to the end of its sequence.
        sizes = np.minimum(lag + 1, bounds[sequences + 1] - steps)
        edges = np.concatenate([[0], np.cumsum(sizes)])
        members = np.arange(edges[-1]) + np.repeat(steps - edges[:-1], sizes)
        stretches = beliefs[members]
        backward(
            chain, Evidence(evidence.table, evidence.rows[members]), edges, stretches, offsets=steps - bounds[sequences]
        )
        beliefs[span] = stretches[edges[:-1]]


def viterbi(
    log_start: Floats, chain: Chain, emission: Emission, observations: Array, batch: Batch, path: Ints
) -> Floats:
    """Fill the batch's `path`, and return the log-probability of each sequence's part."""
    n = chain.n_states
    scores = np.empty(len(batch.bounds) - 1)
    longest = len(path) if len(scores) == 1 else np.diff(batch.bounds).max()
    unrolled = unrolling(chain.onward, n, len(path))
    best = np.empty((2 if unrolled else longest, n))
    choices = np.empty((longest if unrolled else 0, n), np.uint8)
    impossible = _paths.viterbi(
        unrolled, *chain.log_onward, 0 if chain.varying else -1, log_start, False, -1,
        *emission.log_table(observations), batch.bounds, best, choices, np.empty(n), path, scores,
    )  # fmt: skip
    if impossible >= 0:
        raise batch.impossible(impossible)
    return scores


def sample_paths(chain: Chain, packed: Floats, bounds: Ints, uniforms: Floats) -> Ints:
    """One posterior path for each row of `uniforms`, from packed filtered beliefs."""
    paths = np.empty(uniforms.shape, np.intp)
    scratch = np.empty(chain.n_states)
    _paths.sample_backwards(*chain.log_onward, chain.varying, unpacked_logs(packed), bounds, uniforms, scratch, paths)
    return paths
