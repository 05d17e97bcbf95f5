"""Fixed-lag smoothing: the belief at step t, given the observations up to step t + lag.

The forward pass is the usual one. Then each step gets a backward pass of its own, which starts `lag` steps later.
"""

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.running.interrupts import paced
from trackdown.hmm.emissions.base import evidence_of
from trackdown.hmm.emissions.evidence import Evidence
from trackdown.hmm.inference import passes
from trackdown.hmm.inference.arguments import Stretch


def smoothed(stretch: Stretch, beliefs: Floats, lag: int) -> Floats:
    """Fill `beliefs`. Returns the log-likelihood of each sequence."""
    log_likelihoods = passes.forward(stretch, beliefs).log_likelihoods
    chain, bounds = stretch.chain, stretch.batch.bounds
    for block in paced(len(beliefs), max(chain.window, lag)):
        evidence = evidence_of(stretch.emission, stretch.observations[block.start : block.stop + lag])
        for span in paced(block.stop - block.start, chain.window // (lag + 1)):
            # Each step heads a short sequence, which reaches `lag` ahead or to the end of the real one.
            heads = block.start + np.arange(span.start, span.stop)
            owners = np.searchsorted(bounds, heads, "right") - 1
            lengths = np.minimum(lag + 1, bounds[owners + 1] - heads)
            edges = np.concatenate([[0], np.cumsum(lengths)])
            # The steps of all the short sequences, end to end, counted from the start of the block.
            steps = np.arange(edges[-1]) + np.repeat(heads - block.start - edges[:-1], lengths)

            copies = beliefs[block.start :][steps]
            rows = evidence._rows[steps]
            windows = [Evidence(evidence._table, rows[window]) for window in paced(len(rows), chain.window)]
            passes.backward(chain, windows, edges, heads - bounds[owners], copies, chain.ones)
            beliefs[block][span] = copies[edges[:-1]]
    return log_likelihoods
