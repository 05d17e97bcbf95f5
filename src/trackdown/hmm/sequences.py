"""Cut observations into sequences, and sequences into batches for the threads."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Ints
from trackdown.core.errors import ImpossibleEvidenceError, InputError


class Batch(NamedTuple):
    """Whole sequences that one thread handles. `bounds` count from the batch's first step."""

    steps: slice
    sequences: slice
    bounds: Ints
    alone: bool

    @classmethod
    def whole(cls, steps: int) -> "Batch":
        """One sequence, which is all there is."""
        return cls(slice(0, steps), slice(0, 1), np.array([0, steps]), True)

    def impossible(self, step: int) -> ImpossibleEvidenceError:
        """The error for a step of this batch."""
        k = int(np.searchsorted(self.bounds, step, "right")) - 1
        return ImpossibleEvidenceError(step - int(self.bounds[k]), None if self.alone else self.sequences.start + k)


def sequence_bounds(lengths: ArrayLike | None, steps: int | None = None) -> Ints:
    """Where each sequence starts, and where the last one ends. `steps` is what they must add up to."""
    if steps == 0:
        raise InputError("there are no observations")
    if lengths is None:
        return np.array([0, steps], dtype=np.intp)
    sizes = np.asarray(lengths)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iu" or sizes.size == 0 or sizes.min() < 1:
        raise InputError("lengths must be a list of whole numbers, each at least 1")
    bounds = np.zeros(len(sizes) + 1, dtype=np.intp)
    np.cumsum(sizes, out=bounds[1:])
    if steps is not None and bounds[-1] != steps:
        raise InputError(f"lengths add up to {bounds[-1]}, but there are {steps} observations")
    return bounds


def window_size(n_states: int) -> int:
    """How many steps to hold at a time: enough to hide Python's overhead, few enough for the cache."""
    return max(1, 2**19 // max(n_states, 4))


def batches(bounds: Ints, n_states: int) -> Iterator[Batch]:
    """Group sequences up to a window's size; a longer one goes alone. The thread count plays no part."""
    first, count = 0, len(bounds) - 1
    while first < count:
        begin = int(bounds[first])
        last = first + 1
        if last < count:
            last = max(last, int(np.searchsorted(bounds, begin + window_size(n_states), "right")) - 1)
        steps = slice(begin, int(bounds[last]))
        yield Batch(steps, slice(first, last), bounds[first : last + 1] - begin, count == 1)
        first = last
