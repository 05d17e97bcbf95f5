"""Cut observations into sequences, and sequences into batches for the threads."""

from collections.abc import Callable, Iterator, ValuesView
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Ints
from trackdown.core.errors import ImpossibleEvidenceError, InputError
from trackdown.core.running.interrupts import heeding, stoppable
from trackdown.core.running.threads import parallel_map
from trackdown.hmm.chains.layout import Layout

_Part = TypeVar("_Part")
_Whole = TypeVar("_Whole")


@dataclass(slots=True)
class Batch:
    """Whole sequences that one thread handles. `bounds` count from the batch's first step."""

    steps: slice
    first_sequence: int
    bounds: Ints
    alone: bool

    @classmethod
    def whole(cls, steps: int) -> "Batch":
        """One sequence, which is all there is."""
        return cls(slice(0, steps), 0, np.array([0, steps]), True)

    def impossible(self, step: int) -> ImpossibleEvidenceError:
        """The error for a step of this batch."""
        k = int(np.searchsorted(self.bounds, step, "right")) - 1
        return ImpossibleEvidenceError(step - int(self.bounds[k]), None if self.alone else self.first_sequence + k)


def sequence_bounds(lengths: ArrayLike | None, steps: int | None = None) -> Ints:
    """Where each sequence starts, and where the last one ends. `steps` is what they must add up to."""
    if steps == 0:
        raise InputError("there are no observations")
    if lengths is None:
        return np.array((0, steps))
    try:
        sizes = np.asarray(list(lengths) if isinstance(lengths, Iterator | ValuesView) else lengths)
    except ValueError:
        sizes = np.empty(0)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iu" or sizes.size == 0 or sizes.min() < 1:
        raise InputError("lengths must be a list of whole numbers, each at least 1")
    if int(sizes.max()) * len(sizes) >= 2**56:
        raise InputError(f"a length of {sizes.max()} is more than any memory holds")
    bounds = np.zeros(len(sizes) + 1, dtype=np.intp)
    np.cumsum(sizes, out=bounds[1:])
    if steps is not None and bounds[-1] != steps:
        raise InputError(f"lengths add up to {bounds[-1]}, but there are {steps} observations")
    return bounds


def over_batches(
    run: Callable[[Layout, Batch], _Part], bounds: Ints, chain: Layout, gather: Callable[[Iterator[_Part]], _Whole]
) -> _Whole:
    """`gather` what `run` makes of each batch and its transitions, in order. The batches are spread over the cores."""
    if len(bounds) == 2:
        return gather(iter([run(chain, Batch(slice(0, bounds.item(1)), 0, bounds, True))]))
    size, runs_across = chain.window, runs_on(chain, bounds)

    def job(batch: Batch) -> _Part:
        return run(chain.during(batch.steps) if runs_across else chain, batch)

    def work() -> _Whole:
        return gather(parallel_map(heeding(job), batches(bounds, 1 if runs_across else size)))

    return stoppable(work, brief=bounds[-1] <= size or np.diff(bounds).max() <= size)


def runs_on(chain: Layout, bounds: Ints) -> bool:
    """Whether a time-varying chain's matrices follow the steps of all sequences, and do not restart in each.

    Their number tells which is meant. Too few, or a number that fits both or neither, is refused.
    """
    if not chain.varying:
        return False
    sequences, steps, longest = len(bounds) - 1, int(bounds[-1]), int(np.diff(bounds).max())
    chain.check_reaches(longest - 1)
    if sequences == 1 or longest == 1 or chain.n_matrices == longest - 1 or chain.n_matrices < steps - sequences:
        return False
    if chain.n_matrices not in (steps - 1, steps):
        raise InputError(
            f"it is unclear how {chain.n_matrices} transition matrices serve {sequences} sequences; give {steps - 1}, "
            f"to follow the steps of all sequences end to end, or {longest - 1}, to restart in each"
        )
    return True


def batches(bounds: Ints, size: int) -> Iterator[Batch]:
    """Group sequences up to `size` steps; a longer one goes alone. The thread count plays no part."""
    first, count = 0, len(bounds) - 1
    while first < count:
        begin = int(bounds[first])
        last = first + 1
        if last < count:
            last = max(last, int(np.searchsorted(bounds, begin + size, "right")) - 1)
        steps = slice(begin, int(bounds[last]))
        yield Batch(steps, first, bounds[first : last + 1] - begin, count == 1)
        first = last
