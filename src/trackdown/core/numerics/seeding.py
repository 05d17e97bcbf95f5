"""Random experiments whose result does not depend on how many threads run them."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from trackdown.core.arrays import Seed
from trackdown.core.errors import InputError
from trackdown.core.running.threads import parallel_map, spans

_Result = TypeVar("_Result")
# An experiment may hold a large policy, so each trip to an executor carries many batches.
_PARCEL = 64


def generator(rng: Seed) -> np.random.Generator:
    """The generator for an ``rng=`` argument."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"a seed must be a whole number from 0 up, or a Generator, not {rng!r}") from None


def in_batches(
    experiment: Callable[[int, np.random.Generator], _Result],
    total: int,
    size: int,
    rng: Seed,
    executor: Executor | None = None,
) -> Iterator[_Result]:
    """Call ``experiment(count, generator)`` for `total` trials in all, each batch with its own stream."""
    run = partial(_run, experiment, int(generator(rng).integers(2**63)))
    batches = spans(total, size)
    if executor is None:
        return parallel_map(run, batches)
    parcels = iter(lambda: list(islice(batches, _PARCEL)), [])
    return chain.from_iterable(parallel_map(partial(_run_all, run), parcels, executor))


def _run(experiment: Callable[[int, np.random.Generator], _Result], root: int, batch: slice) -> _Result:
    return experiment(batch.stop - batch.start, np.random.default_rng([root, batch.start]))


def _run_all(run: Callable[[slice], _Result], batches: list[slice]) -> list[_Result]:
    return [run(batch) for batch in batches]
