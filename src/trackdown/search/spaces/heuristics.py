"""The heuristics that a user can name or give."""

from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from trackdown.core.reading.inputs import TableLike, VectorLike
from trackdown.search._layout.task import EUCLIDEAN, MANHATTAN, OCTILE, ZERO

if TYPE_CHECKING:
    from trackdown.search.spaces.space import Space

Heuristic: TypeAlias = str | Callable[..., float] | Mapping[Hashable, float] | VectorLike | TableLike | None
"""A name; a function of a node and the goal; or a value for each node, which on a map can be in rows by y."""

NAMED = {"zero": ZERO, "manhattan": MANHATTAN, "euclidean": EUCLIDEAN, "octile": OCTILE}
NO_TABLE = np.empty(0)


class Learned(np.ndarray[Any, np.dtype[np.float64]]):
    """An agent's heuristic. It remembers its space, that space's version and its goal, and serves no other."""

    _made_for: "tuple[Space, int, int] | None" = None

    def __array_finalize__(self, source: Any) -> None:
        self._made_for = getattr(source, "_made_for", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __repr__(self) -> str:
        return repr(np.asarray(self))
