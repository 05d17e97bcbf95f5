"""The heuristics that a user can name or give."""

from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.reading.inputs import TableLike, VectorLike
from trackdown.search._layout.task import EUCLIDEAN, MANHATTAN, OCTILE, ZERO

if TYPE_CHECKING:
    from trackdown.search.spaces.space import Space

Heuristic: TypeAlias = str | Callable[..., float] | Mapping[Hashable, float] | VectorLike | TableLike | None
"""A name; a function of a node and the goal; or a value for each node, which on a map can be in rows by y."""

NAMED = {"zero": ZERO, "manhattan": MANHATTAN, "euclidean": EUCLIDEAN, "octile": OCTILE}
NO_TABLE = np.empty(0)


def distances(offsets: Floats, name: str) -> Floats:
    """The length of each row, as a named heuristic measures it."""
    gaps = np.abs(offsets)
    if name == "euclidean":  # Unlike a sum of squares, hypot neither overflows nor underflows.
        return np.asarray(np.hypot.reduce(gaps, axis=1))
    total, longest = gaps.sum(axis=1), gaps.max(axis=1)
    return np.asarray(total if name == "manhattan" else longest + (np.sqrt(2) - 1) * (total - longest))


class Learned(np.ndarray[Any, np.dtype[np.float64]]):
    """An agent's heuristic. It remembers its space, that space's version and its goal, and serves no other."""

    _made_for: "tuple[Space, int, int] | None" = None

    def __array_finalize__(self, source: Any) -> None:
        self._made_for = getattr(source, "_made_for", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __repr__(self) -> str:
        return repr(np.asarray(self))
