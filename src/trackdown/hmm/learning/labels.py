"""Read the states that a user already knows."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np

from trackdown.core.arrays import Ints
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.hmm.learning.problem import UNKNOWN
from trackdown.hmm.reading.containers import is_blank, is_collection, steps_of
from trackdown.hmm.reading.rows import Rows


def labels_by_step(labels: Any, rows: Rows) -> list[Hashable]:
    """From a label for each row, or a list of them for each sequence, one for each step. An unknown one is None."""
    if hasattr(labels, "iloc") and len(rows.indexes) == 1 and not rows.indexes[0].equals(labels.index):
        raise InputError("`labels` has another index than the observations; put both in one data frame, and name it")
    cells, sizes = _listed(labels), rows.lengths.tolist()
    if len(cells) == len(sizes) and any(is_collection(each) and not isinstance(each, tuple) for each in cells):
        sequences = [[None] * size if each is None else _listed(each) for each, size in zip(cells, sizes, strict=True)]
        if (given := list(map(len, sequences))) != sizes:
            k = next(k for k in range(len(sizes)) if given[k] != sizes[k])
            raise InputError(f"sequence {k} has {sizes[k]} steps but {given[k]} labels; give None for each unknown one")
        return cleaned([cell for sequence in sequences for cell in sequence])
    if len(cells) != sum(sizes):
        raise InputError(f"there are {sum(sizes)} observations but {len(cells)} labels; give None for each unknown one")
    return cleaned(cells if rows.order is None else [cells[row] for row in rows.order.tolist()])


def cleaned(cells: list[Any]) -> list[Hashable]:
    """Blanks are None. A column with blanks holds its whole numbers as floats, so those are put back."""
    if not all(isinstance(cell, Hashable) or is_blank(cell) for cell in cells):
        raise InputError("each label must be a state's name or number, or None")
    return [
        None if is_blank(cell) else int(cell) if isinstance(cell, float) and cell.is_integer() else cell
        for cell in cells
    ]


def states_named_by(labels: list[Hashable], n_states: int) -> Labels:
    """The labels in sorted order, and then a name for each state that has none. Indices stay indices."""
    names: list[Any] = [name for name in dict.fromkeys(labels) if name is not None]
    if all(type(name) is int and 0 <= name < n_states for name in names):
        return Labels("state", n_states)
    if len(names) > n_states:
        raise InputError(
            f"the labels name {len(names)} states ({', '.join(map(repr, names[:8]))}), but n_states is {n_states}; "
            "raise it, or leave an unknown state blank"
        )
    states = Labels("state", len(names), sorted(names, key=None if all(isinstance(n, Real) for n in names) else str))
    while len(states) < n_states:
        states = states.and_one_more(f"state {len(states)}")
    return states


def indices_of(labels: list[Hashable], states: Labels) -> Ints:
    """Each step's state, or `UNKNOWN`."""
    places = {name: UNKNOWN if name is None else states.index(name) for name in dict.fromkeys(labels)}
    return np.array([places[name] for name in labels])


def _listed(values: Any) -> list[Any]:
    steps = steps_of(values)
    return list(steps if isinstance(steps, list) else steps.tolist())
