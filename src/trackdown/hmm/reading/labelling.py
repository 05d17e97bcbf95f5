"""Parts of a model are built before the model is, so they keep their labels until they meet its states."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from trackdown.core.arrays import Floats, Ints, frozen
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.hmm.reading.containers import is_collection

Names = list[Any] | None
_SMALL = 10_000  # A larger array gains nothing by a short cut, and might be copied twice.
_NUMBERS = (float, int)


def axis_labels(kind: str, given: Iterable[Hashable] | None, leading: Names, *others: Names) -> Labels | None:
    """The labels of an axis, from the names `given` or those that tables carry. None if there are none."""
    if given is None and not leading and not any(others):
        return None
    if isinstance(given, Labels) and given.kind == kind:
        return given
    if isinstance(given, (list, tuple, str)):
        return Labels(kind, len(given), given)
    names = inputs.agreed_names(kind, given, leading, *others)
    if names is None:
        return Labels(kind, max(len(each or ()) for each in (leading, *others)))
    names = names if isinstance(names, np.ndarray | Labels) else list(names)
    return Labels(kind, len(names), names)


def is_plain(values: Any) -> bool:
    """A quick test for the usual parameters, which have no labels: numbers, and arrays and lists of them."""
    if type(values) is np.ndarray:
        return values.dtype.kind in "fiub"
    if type(values) is not list:
        return type(values) in _NUMBERS
    for row in values:  # noqa: SIM110 - `all` takes twice as long.
        if type(row[0] if type(row) is list and row else row) not in _NUMBERS:
            return False
    return True


def plain_distributions(values: Any, ndim: int) -> Floats | None:
    """A read-only copy of the usual vector or matrix, which needs no arranging or rescaling. None for any other."""
    if not is_plain(values) or getattr(values, "size", 0) > _SMALL:
        return None
    try:
        copy = np.array(values, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        return None
    is_ready = copy.ndim == ndim and copy.size and checks.is_stochastic(copy if ndim == 2 else copy[None])
    return frozen(copy) if is_ready else None


def depth(values: Any) -> int:
    """How many axes a table has, whatever containers it is made of."""
    if type(values) is list:
        return 1 + (depth(values[0]) if values and type(values[0]) not in _NUMBERS else 0)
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
