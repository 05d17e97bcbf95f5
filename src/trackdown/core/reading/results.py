"""Read a solver's or a learner's result by its labels, since it may come from another model."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from trackdown.core.arrays import Ints
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import inputs


def is_result(given: object) -> bool:
    """Whether this is a result with `values`, and not an array or a mapping."""
    return is_dataclass(given) and hasattr(given, "values")


def line_up(theirs: Labels, ours: Labels) -> bool:
    """Whether two sets of labels are the same, or one of them has nothing but positions to go by."""
    if theirs is ours or len(theirs) != len(ours):
        return theirs is ours
    if theirs.named and ours.named:
        return list(theirs) == list(ours)
    named = theirs if theirs.named else ours
    return not named.named or {str(name) for name in named} != set(map(str, range(len(named))))


def places(theirs: Labels, ours: Labels) -> Ints:
    """Where each of our states or actions stands in a result that may come from another model."""
    if line_up(theirs, ours):
        return np.arange(len(ours))
    if len(theirs) != len(ours) and not (theirs.named and ours.named):
        raise InputError(f"the result was made for {len(theirs)} {ours.kind}s, and here there are {len(ours)}")
    try:
        return np.array(inputs.positions(list(ours), theirs, "the model"), np.intp)
    except InputError as error:
        raise InputError(f"the result was made for other {ours.kind}s: to it, {error}") from None


def by_position(values: Any, states: Labels, actions: Labels | None = None) -> Any:
    """A result's values in the order of `states` and `actions`. Anything else is passed on."""
    if not is_result(values):
        return values
    if isinstance(values.values, Mapping):
        return values.values
    theirs = getattr(values, "mdp", values)
    table = values.values[places(theirs.states, states)]
    return table[:, places(theirs.actions, actions)] if table.ndim == 2 and actions is not None else table
