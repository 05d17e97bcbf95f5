"""Parts of a model are built before the model is, so they keep their labels until they meet its states."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from trackdown.core.arrays import Ints
from trackdown.core.labels import Labels
from trackdown.core.reading import inputs
from trackdown.hmm.reading.containers import is_collection

Names = list[Any] | None


def axis_labels(kind: str, given: Iterable[Hashable] | None, leading: Names, *others: Names) -> Labels | None:
    """The labels of an axis, from the names `given` or those that tables carry. None if there are none."""
    if isinstance(given, Labels) and given.kind == kind:
        return given
    if given is None and not leading and not any(others):
        return None
    names = inputs.agreed_names(kind, list(given) if isinstance(given, str) else given, leading, *others)
    if names is None:
        return Labels(kind, max(len(each or ()) for each in (leading, *others)))
    names = names if isinstance(names, np.ndarray | Labels) else list(names)
    return Labels(kind, len(names), names)


def is_plain(values: Any) -> bool:
    """A quick test for the usual tables, which have no labels: arrays of numbers, and lists of lists of them."""
    if type(values) is list:
        return all(type(row) is list and row and type(row[0]) in (float, int) for row in values)
    return type(values) is np.ndarray and values.dtype.kind in "fiub"


def depth(values: Any) -> int:
    """How many axes a table has, whatever containers it is made of."""
    if type(values) is list:
        return 1 + (depth(values[0]) if values and type(values[0]) not in (float, int) else 0)
    if hasattr(values, "ndim") and (values.ndim != 1 or values.dtype != object):
        return int(values.ndim)
    if not is_collection(values):
        return 0
    return 1 + depth(next(iter(values.values() if isinstance(values, Mapping) else values), None))


def reordering(own: Labels | None, states: Labels, part: str) -> Ints | None:
    """For each of `states`, its place among a part's `own`. None if the part is in order, or has no labels."""
    if own is None or own is states or list(own) == list(states):
        return None
    return np.array(inputs.arranged({name: place for place, name in enumerate(own)}, [states], part))
