"""Smoothing and decoding of a sequence whose beliefs would not fit in memory.

The way out keeps only a few checkpoints, and the way back works each stretch out again from its own.
Stretches share their end steps, which is where the messages pass from one to the next.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.errors import ImpossibleEvidenceError
from trackdown.hmm import _paths, passes
from trackdown.hmm.evidence import Evidence, unpacked_logs
from trackdown.hmm.model import HMM


def smooth_in_pieces(model: HMM, observations: Any, *, megabytes: float = 64) -> Iterator[tuple[slice, Floats]]:
    """The beliefs of `HMM.smooth` as (steps, beliefs) pieces of about `megabytes`, the last piece first.

    Memory is a few pieces. A sequence of more than one costs an extra forward pass, and another for each
    further factor of a piece's length.
    """
    prepared, final = model.split(observations, None)[0], None

    def forward(prior: Floats, first: int, end: int) -> tuple[Floats, Evidence]:
        evidence = model.emission.evidence(prepared[first:end])
        beliefs = np.empty((end - first, model.n_states))
        passes.filter_stretch(prior, model.chain, evidence, first, beliefs)
        return beliefs, evidence

    def advance(prior: Floats, first: int, last: int) -> Floats:
        return passes.predict(model.chain, last - 1, forward(prior, first, last)[0][-1])

    for first, last, prior in _backwards(advance, model.packed_start, 0, len(prepared) - 1, _rows(model, megabytes)):
        beliefs, evidence = forward(prior, first, last + 1)
        bounds = np.array([0, len(beliefs)])
        kept = len(beliefs) - (final is not None)
        final = passes.backward(model.chain, evidence, bounds, beliefs, offsets=np.array([first]), final=final)
        del evidence
        yield slice(first, first + kept), beliefs[:kept]
        del beliefs


def viterbi_in_pieces(model: HMM, observations: Any, *, megabytes: float = 64) -> Ints:
    """The path of `HMM.viterbi`, in the memory of a few pieces of about `megabytes`."""
    prepared = model.split(observations, None)[0]
    chain = model.chain
    n = model.n_states
    path = np.full(len(prepared), -1)

    def decode(scores: Floats, first: int, last: int, end: int = -1) -> Floats:
        best = np.empty((last + 1 - first, n))
        steps = slice(first, last + 1)
        own = path[steps] if end >= 0 or last == len(path) - 1 else path[steps].copy()
        impossible = _paths.viterbi(
            (), *chain.log_onward, first if chain.varying else -1, scores, first > 0, end,
            *model.emission.log_table(prepared[steps]), np.array([0, len(best)]), best, np.empty((0, n), np.uint8),
            np.empty(n), own, np.empty(1),
        )  # fmt: skip
        if impossible >= 0:
            raise ImpossibleEvidenceError(first + impossible)
        return np.array(best[-1])

    for first, last, scores in _backwards(
        decode, unpacked_logs(model.start), 0, len(path) - 1, _rows(model, megabytes)
    ):
        decode(scores, first, last, int(path[last]))
    return path


def _rows(model: HMM, megabytes: float) -> int:
    return max(4, int(megabytes * 1e6 / 8 / model.n_states))


def _backwards(
    advance: Callable[[Floats, int, int], Floats], carry: Floats, first: int, last: int, rows: int
) -> Iterator[tuple[int, int, Floats]]:
    """Stretches of at most `rows` steps from the last to the first, each with what the way out carried into it."""
    if last - first <= rows:
        yield first, last, carry
        return
    size = rows
    while size * rows < last - first:
        size *= rows
    edges = [*range(first, last, size), last]
    carries = [carry]
    for begin, end in pairwise(edges[:-1]):
        for step in range(begin, end, rows):
            carry = advance(carry, step, step + rows)
        carries.append(carry)
    for begin, end in reversed(list(pairwise(edges))):
        yield from _backwards(advance, carries.pop(), begin, end, rows)
