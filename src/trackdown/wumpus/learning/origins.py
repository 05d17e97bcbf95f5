"""Where the Wumpus starts its runs. The course does not say, and a start in one corner looks like walls in the others.

The likelihood is linear in the distribution of the first square. One smoothing therefore gives each run's likelihood
for every square, and expectation-maximisation on that table fits the distribution.
"""

from collections.abc import Iterator

import numpy as np

from trackdown.wumpus.learning.likelihood import Hypothesis, Likelihood
from trackdown.wumpus.model import STAY, States

_ITERATIONS = 100
# Shares of the likeliest square's weight, below which a square is taken as none to start on.
_CUTS = 1.0, 0.2, 0.02


def likely_origins(likelihood: Likelihood, hypothesis: Hypothesis) -> Iterator[Hypothesis]:
    """The same cave with the starts that fit the runs best: on one square, on a few, and on many."""
    anywhere = Hypothesis(hypothesis.cave, min(hypothesis.lead_in, 1))
    hmm, grid = anywhere.hmm(), anywhere.cave.grid
    at_rest = States.of(grid).last_actions == STAY
    ratios = []
    for beliefs in likelihood.smoothed(anywhere):
        by_state = np.divide(beliefs[:, 0], hmm.start, out=np.zeros_like(beliefs[:, 0]), where=hmm.start > 0)
        ratios.append((by_state @ hmm.chain.matrix().T if anywhere.lead_in else by_state)[:, at_rest])
    if not ratios:
        return
    by_origin = np.concatenate(ratios)
    weights = np.full(grid.n_cells, 1 / grid.n_cells)
    for _ in range(_ITERATIONS):
        weights *= (1 / (by_origin @ weights)) @ by_origin / len(by_origin)
    for cut in _CUTS:
        kept = np.flatnonzero(weights >= cut * weights.max()).tolist()
        yield anywhere._replace(origins=tuple((grid.point(cell), float(weights[cell])) for cell in kept))
