"""Random experiments whose result does not depend on how many threads run them."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from trackdown.core.arrays import Seed
from trackdown.core.errors import InputError
from trackdown.core.threads import parallel_map, spans

_Result = TypeVar("_Result")


def generator(rng: Seed) -> np.random.Generator:
    """The generator for an ``rng=`` argument."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"a seed must be a whole number from 0 up, or a Generator, not {rng!r}") from None


def in_batches(
    experiment: Callable[[int, np.random.Generator], _Result], total: int, size: int, rng: Seed
) -> Iterator[_Result]:
    """Call ``experiment(count, generator)`` for `total` trials in all, each batch with its own stream."""
    root = int(generator(rng).integers(2**63))

    def run(batch: slice) -> _Result:
        return experiment(batch.stop - batch.start, np.random.default_rng([root, batch.start]))

    return parallel_map(run, spans(total, size))
