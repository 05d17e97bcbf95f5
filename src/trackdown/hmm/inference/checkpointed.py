"""Smoothing and decoding of a sequence whose beliefs would not fit in memory.

The way out keeps only a few checkpoints, and the way back works each stretch out again from its own.
Stretches share their end steps, which is where the messages pass from one to the next.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.hmm.emissions.evidence import Evidence, unpacked_logs
from trackdown.hmm.inference import passes, paths
from trackdown.hmm.model import HMM
from trackdown.hmm.reading.sequences import Batch


def smooth_in_pieces(model: HMM, observations: Any, *, megabytes: float = 64) -> Iterator[tuple[slice, Floats]]:
    """The beliefs of `HMM.smooth` as (steps, beliefs) pieces of about `megabytes`, the last piece first.

    Memory is a few pieces. A sequence of more than one costs an extra forward pass, and another for each
    further factor of a piece's length.
    """
    prepared, final = _one_sequence(model, observations), None
    whole = Batch.whole(len(prepared))

    def forward(prior: Floats, first: int, end: int) -> tuple[Floats, list[Evidence]]:
        evidence: list[Evidence] = []
        beliefs = np.empty((end - first, model.n_states))
        passes.forward(prior, model.chain, model.emission, prepared[first:end], whole, beliefs, None, evidence, first)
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
    prepared = _one_sequence(model, observations)
    whole, path = Batch.whole(len(prepared)), np.full(len(prepared), -1)

    def decode(scores: Floats, first: int, last: int, part: Ints | None = None) -> Floats:
        return paths.decode_stretch(
            scores, model.chain, model.emission, prepared[first : last + 1], whole, part,
            origin=first, finish=int(path[last]),
        )[1]  # fmt: skip

    for first, last, scores in _backwards(
        decode, unpacked_logs(model.start), 0, len(path) - 1, _rows(model, megabytes)
    ):
        decode(scores, first, last, path[first : last + 1])
    return path


def _one_sequence(model: HMM, observations: Any) -> Array:
    prepared, bounds = model.split(observations, None)
    if len(bounds) > 2:
        raise InputError(f"these are {len(bounds) - 1} sequences; pass them one at a time")
    return prepared


def _rows(model: HMM, megabytes: float) -> int:
    return max(4, int(min(checks.positive(megabytes, "megabytes"), 1e12) * 1e6 / 8 / model.n_states))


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
