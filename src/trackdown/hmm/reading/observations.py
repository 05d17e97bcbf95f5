"""The one reader for a sequence of observations, or a batch of sequences."""

from collections.abc import Iterator, Mapping, ValuesView
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Ints
from trackdown.core.errors import InputError
from trackdown.hmm.emissions.base import Emission
from trackdown.hmm.emissions.categorical import Categorical
from trackdown.hmm.emissions.full_gaussian import FullGaussian
from trackdown.hmm.reading.containers import as_sequences, columns_of, is_collection, is_missing, joined, steps_of
from trackdown.hmm.reading.sequences import sequence_bounds


def rereadable(observations: Any) -> Any:
    """`observations`, with a generator listed."""
    is_stream = type(observations) is not np.ndarray and isinstance(observations, Iterator | ValuesView)
    return list(observations) if is_stream else observations


def read(emission: Emission, observations: Any, lengths: ArrayLike | None) -> tuple[Array, Ints]:
    """The prepared observations of all sequences end to end, and the sequences' bounds.

    The emission knows what one step looks like. What it cannot read as one sequence may be a list of them.
    """
    if type(observations) not in (np.ndarray, list):
        observations = rereadable(observations)
    try:
        prepared = emission.prepare(observations)
    except InputError as as_one:
        # An emission that reads anything cannot tell a step from a sequence.
        sequences = None if type(emission).prepare is Emission.prepare else as_sequences(observations)
        if sequences is None:
            raise
        if lengths is not None:
            raise InputError(f"{as_one}. If this is a list of sequences, leave out `lengths`") from None
        try:
            steps, lengths = joined(sequences)
            prepared = emission.prepare(steps)
        except InputError as as_several:
            raise InputError(f"{as_one}. Read as {len(sequences)} sequences end to end: {as_several}") from None
    return prepared, sequence_bounds(lengths, len(prepared))


def read_without_model(family: Any, observations: Any, lengths: ArrayLike | None) -> tuple[Any, ArrayLike | None]:
    """All sequences end to end, and their lengths, where only the `family` is known and shapes must tell."""
    observations = rereadable(observations)
    if lengths is not None or not _is_batch(family, observations):
        return observations, lengths
    sequences = as_sequences(observations)
    if sequences is None:
        raise InputError("a column seems to hold several sequences; pass a list with a table for each sequence")
    return joined(sequences)


def _is_batch(family: Any, observations: Any) -> bool:
    if isinstance(family, Mapping):
        columns = columns_of(observations)
        if columns is None:
            return as_sequences(observations) is not None
        if any(map(_has_one_value_a_step, columns.values())):
            return False
        return any(_is_batch(part, columns[name]) for name, part in family.items() if name in columns)
    if getattr(observations, "ndim", 0) == 2:
        rows, width = observations.shape
        if width > rows > 0:
            raise _unclear(rows, width)
        return False
    if not is_collection(observations) or isinstance(observations, Mapping):
        return False
    steps = steps_of(observations)
    first = next((step for step in steps if not is_missing(step)), None)
    if isinstance(first, tuple) and len(first) > len(steps) and as_sequences(observations) is None:
        raise _unclear(len(steps), len(first))
    sequences = as_sequences(observations) if is_collection(first) else None
    return sequences is not None and _are_sequences(family, sequences)


def _has_one_value_a_step(column: Any) -> bool:
    """Such a column shows that the table's rows are steps."""
    first = next((step for step in steps_of(column) if not is_missing(step)), None)
    return first is not None and not is_collection(first)


def _are_sequences(family: Any, entries: list[Any]) -> bool:
    """Whether collections are sequences, and not the vectors of single steps."""
    if len(widths := set(map(len, entries))) > 1 or any(hasattr(entry, "reindex") for entry in entries):
        return True
    width, first = widths.pop(), entries[0]
    if not width or isinstance(first, Mapping) or any(map(is_collection, first)):
        return True
    if width == 1:
        return False
    if family is Categorical or width > len(entries):
        return True
    if family is not FullGaussian:
        raise _unclear(len(entries), width)
    return False


def _unclear(rows: int, width: int) -> InputError:
    return InputError(
        f"the observations may be {rows} sequences of {width} steps, or {rows} steps in {width} dimensions; "
        f"pass `lengths`: [{width}] * {rows} with the sequences joined, or [{rows}] for one sequence of vectors"
    )
