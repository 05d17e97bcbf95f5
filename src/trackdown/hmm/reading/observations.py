"""The one reader for a sequence of observations, or a batch of sequences."""

from collections.abc import Iterator, Mapping, ValuesView
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.hmm.emissions.base import Emission
from trackdown.hmm.emissions.categorical import Categorical
from trackdown.hmm.emissions.full_gaussian import FullGaussian
from trackdown.hmm.emissions.multinomial import Multinomial
from trackdown.hmm.reading.containers import as_sequences, columns_of, is_collection, is_missing, joined, steps_of
from trackdown.hmm.reading.rows import By, Rows, indexes_of, split
from trackdown.hmm.reading.sequences import sequence_bounds

_LONGEST_NAME = 30


def rereadable(observations: Any) -> Any:
    """`observations`, with a generator listed."""
    is_stream = type(observations) is not np.ndarray and isinstance(observations, Iterator | ValuesView)
    return list(observations) if is_stream else observations


def read(emission: Emission, observations: Any, lengths: ArrayLike | None, by: By = None) -> tuple[Array, Rows]:
    """The prepared observations of all sequences end to end, and which rows those are.

    The emission knows what one step looks like. What it cannot read as one sequence may be a list of them.
    """
    indexes = []
    if by is not None or type(observations) not in (np.ndarray, list):
        observations, rows = split(rereadable(observations), lengths, by)
        if rows is not None:
            # In the table's own order, so that a message names the right row.
            return rows.by_step(_prepare(emission, observations)), rows
        indexes = indexes_of([observations])
    try:
        prepared = _prepare(emission, observations)
    except InputError as as_one:
        sequences = _possible_sequences(emission, observations)
        if sequences is None:
            raise
        if lengths is not None:
            raise InputError(f"{as_one}. If this is a list of sequences, leave out `lengths`") from None
        try:
            steps, lengths = joined([without_spares(emission, sequence) for sequence in sequences])
            prepared = emission.prepare(steps)
        except InputError as as_several:
            raise InputError(f"{as_one}. Read as {len(sequences)} sequences end to end: {as_several}") from None
        indexes = indexes_of(sequences)
    return prepared, Rows(sequence_bounds(lengths, len(prepared)), None, None, indexes)


def _prepare(emission: Emission, observations: Any) -> Array:
    try:
        return emission.prepare(observations)
    except InputError:
        needed = without_spares(emission, observations)
        if needed is observations:
            raise
    return emission.prepare(needed)


def without_spares(emission: Emission, observations: Any) -> Any:
    """The columns that the emission names. If one is absent they all stay, since another may be its misspelling."""
    names = emission._column_labels()
    columns = columns_of(observations) if names and is_collection(observations) else None
    if not columns or len(columns) <= len(names) or not all(name in columns for name in names):
        return observations
    return {name: columns[name] for name in names}


def _possible_sequences(emission: Emission, observations: Any) -> list[Any] | None:
    if type(emission).prepare is Emission.prepare:
        return None  # An emission that reads anything cannot tell a step from a sequence.
    has_letters = isinstance(emission, Categorical) and all(map(_is_letter, emission.symbols))
    if has_letters and (texts := _texts(observations)) and max(map(len, texts)) > 1:
        return texts
    return as_sequences(observations, series=not emission._column_labels())


def _is_letter(symbol: object) -> bool:
    return isinstance(symbol, str) and len(symbol) == 1


def _texts(observations: Any) -> list[str] | None:
    """The entries of a list of strings."""
    is_texts = isinstance(observations, list | tuple) and all(isinstance(entry, str) for entry in observations)
    return list(observations) if is_texts else None


def read_without_model(family: Any, observations: Any, lengths: ArrayLike | None) -> tuple[Any, ArrayLike | None]:
    """All sequences end to end, and their lengths, where only the `family` is known and shapes must tell."""
    observations, family = rereadable(observations), getattr(family, "family", family)  # A `Recipe` names its class.
    if lengths is None and family is Categorical and _are_spelt_out(observations):
        return joined(list(observations))
    if lengths is not None or not _is_batch(family, observations):
        return observations, lengths
    sequences = as_sequences(observations)
    if sequences is None:
        raise InputError("a column seems to hold several sequences; pass a list with a table for each sequence")
    return joined(sequences)


def _are_spelt_out(observations: Any) -> bool:
    """Whether strings are sequences of letters: most are longer than any word, and do not recur as symbols would."""
    texts = _texts(observations) or []
    return 2 * sum(len(text) > _LONGEST_NAME and text.isalpha() for text in set(texts)) > len(texts)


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
    if family not in (FullGaussian, Multinomial):
        raise _unclear(len(entries), width)
    return False


def _unclear(rows: int, width: int) -> InputError:
    return InputError(
        f"the observations may be {rows} sequences of {width} steps, or {rows} steps in {width} dimensions; "
        f"pass `lengths`: [{width}] * {rows} with the sequences joined, or [{rows}] for one sequence of vectors"
    )
