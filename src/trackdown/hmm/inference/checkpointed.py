"""Checkpointed forward-backward and Viterbi, for a sequence whose beliefs would not fit in memory.

The way out keeps its vector only at a few checkpoints. The way back takes the pieces between them from the last to the
first, and works each out again from its checkpoint. If there would be too many checkpoints, each piece is split in the
same way. Pieces share their end steps, which is where one hands over to the next.

Source: Binder, Murphy and Russell, "Space-efficient inference in dynamic probabilistic networks" (1997).
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.hmm.inference import passes
from trackdown.hmm.inference.arguments import Stretch, origins
from trackdown.hmm.inference.decoding import WindowedViterbi
from trackdown.hmm.inference.exact_viterbi import ExactViterbi
from trackdown.hmm.model import HMM
from trackdown.hmm.reading.containers import Observations
from trackdown.hmm.reading.sequences import Batch


def smooth_in_pieces(
    model: HMM, observations: Observations, *, megabytes: float = 64
) -> Iterator[tuple[slice, Floats]]:
    """The beliefs of `HMM.smooth` by checkpointed forward-backward, in the memory of a few pieces.

    A sequence of more than one piece costs an extra forward pass, and another for each further factor of a piece's
    length.

    Parameters
    ----------
    model : HMM
    observations
        One sequence.
    megabytes : float
        The size of a piece.

    Yields
    ------
    steps : slice
        The steps of a piece. The last piece comes first.
    beliefs : (steps, states) array
    """
    whole = _one_sequence(model, observations, model._packed_start)
    chain, steps = whole.chain, len(whole.observations)

    def advance(prior: Floats, first: int, last: int) -> Floats:
        alphas = np.empty((last - first, model.n_states))
        passes.forward(_piece(whole, prior, first, last), alphas)
        return passes.predict(chain, last - 1, alphas[-1])

    beta = chain.ones
    for first, last, prior in _pieces(advance, whole.prior, 0, steps - 1, _piece_length(model, megabytes)):
        beliefs = np.empty((last + 1 - first, model.n_states))
        windows = passes.forward(_piece(whole, prior, first, last + 1), beliefs).windows
        bounds = np.array([0, len(beliefs)])
        beta, _ = passes.backward(chain, windows, bounds, origins(chain, bounds, first), beliefs, beta)
        del windows
        stop = steps if last == steps - 1 else last  # The piece after this one has given the step that they share.
        yield slice(first, stop), beliefs[: stop - first]
        del beliefs


def viterbi_in_pieces(model: HMM, observations: Observations, *, megabytes: float = 64) -> Ints:
    """The path of `HMM.viterbi` by checkpointing, in the memory of a few pieces.

    Parameters
    ----------
    model : HMM
    observations
        One sequence.
    megabytes : float
        The size of a piece.

    Returns
    -------
    (steps,) array of int
        The index of the state at each step.
    """
    whole = _one_sequence(model, observations, model._log_start)
    path = np.empty(len(whole.observations), np.intp)
    length, rounded = _piece_length(model, megabytes), False

    def in_floats(stretch: Stretch) -> WindowedViterbi:
        nonlocal rounded
        recursion = WindowedViterbi(stretch)
        rounded |= recursion.rounded
        return recursion

    _decode_pieces(in_floats, whole, length, path)
    if rounded:
        _decode_pieces(ExactViterbi, whole, length, path)
    return path


def _decode_pieces(
    recursion: Callable[[Stretch], WindowedViterbi | ExactViterbi], whole: Stretch, length: int, path: Ints
) -> None:
    def advance(delta: Floats, first: int, last: int) -> Floats:
        return recursion(_piece(whole, delta, first, last + 1)).last_delta

    for first, last, delta in _pieces(advance, whole.prior, 0, len(path) - 1, length):
        piece = recursion(_piece(whole, delta, first, last + 1))
        state = piece.last_delta.argmax() if last == len(path) - 1 else path[last]
        piece.backtrack(int(state), path[first : last + 1])
        del piece


def _pieces(
    advance: Callable[[Floats, int, int], Floats], vector: Floats, first: int, last: int, length: int
) -> Iterator[tuple[int, int, Floats]]:
    """The first step, last step and checkpoint of each piece of at most `length`, from the last piece to the first.

    `vector` is the checkpoint at `first`, and ``advance(vector, a, b)`` takes one from step a to step b.
    """
    if last - first <= length:
        yield first, last, vector
        return
    # There are at most `length` checkpoints, which take the memory of one piece.
    spacing = length
    while spacing * length < last - first:
        spacing *= length
    edges = [*range(first, last, spacing), last]
    checkpoints = [vector]
    for begin, end in pairwise(edges[:-1]):
        for step in range(begin, end, length):
            vector = advance(vector, step, step + length)
        checkpoints.append(vector)
    for begin, end in reversed(list(pairwise(edges))):
        yield from _pieces(advance, checkpoints.pop(), begin, end, length)


def _one_sequence(model: HMM, observations: Observations, prior: Floats) -> Stretch:
    prepared, bounds = model._read(observations, None)
    if len(bounds) > 2:
        raise InputError(f"these are {len(bounds) - 1} sequences; pass them one at a time")
    return Stretch(prior, model.chain._layout, model.emission, prepared, Batch.whole(len(prepared)))


def _piece(whole: Stretch, prior: Floats, first: int, stop: int) -> Stretch:
    return Stretch(prior, whole.chain, whole.emission, whole.observations[first:stop], whole.batch, first)


def _piece_length(model: HMM, megabytes: float) -> int:
    numbers = min(checks.positive(megabytes, "megabytes"), 1e12) * 1e6 / 8
    return max(4, int(numbers / model.n_states))
