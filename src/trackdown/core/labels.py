"""Names for states, symbols and actions. Indices stay inside the engines."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from trackdown.core.errors import InputError


class Labels:
    """An ordered set of names. Without `names`, the items are named 0, 1, 2 and so on.

    A model's states, actions and symbols are Labels. They act as a tuple does: they can be counted, listed and
    searched, and ``labels[i]`` is the name of row or column i of the model's arrays.

    Parameters
    ----------
    kind
        What messages call an item, such as "state".
    count
        The number of items.
    names
        A different, hashable name for each.

    Examples
    --------
    >>> weather = Labels("state", 2, ["sun", "rain"])
    >>> weather[1], weather.index("rain")
    ('rain', 1)
    """

    def __init__(self, kind: str, count: int, names: Iterable[Hashable] | None = None) -> None:
        self.kind = kind
        self.named = names is not None
        self._names: Sequence[Any] = range(count)
        self._find: Callable[[Any], int] = self._names.index
        if isinstance(names, Labels):
            self.named, self._names, self._find = names.named, names._names, names._find
        elif names is not None:
            self._names = tuple(names.tolist() if isinstance(names, np.ndarray) else names)
            indices = {name: index for index, name in enumerate(self._names)}
            if len(indices) != len(self._names):
                raise InputError(f"the {kind} {Counter(self._names).most_common(1)[0][0]!r} is named twice")
            self._find = indices.__getitem__
        if len(self._names) != count:
            raise InputError(f"there are {count} {kind}s, but {len(self._names)} names for them")

    @classmethod
    def lazy(cls, kind: str, names: Sequence[Any]) -> "Labels":
        """Names that are never listed, because the sequence works them out and has a quick `index`."""
        labels = cls(kind, len(names))
        labels.named = True
        labels._names = names
        labels._find = names.index
        return labels

    def index(self, name: Any) -> int:
        """The position of `name`; an error that lists the choices if there is none."""
        name = name.item() if isinstance(name, np.generic) else name
        try:
            return self._find(name)
        except (KeyError, ValueError, TypeError):
            raise InputError(f"unknown {self.kind} {name!r}; the {self.kind}s are {self}") from None

    def given(self) -> list[Any] | None:
        """The `names` that build these labels again."""
        return list(self._names) if self.named else None

    def and_one_more(self, name: str) -> "Labels":
        """With a last item. Its name gains underscores for as long as it is taken."""
        taken = set(self._names) if self.named else set()
        while name in taken:
            name += "_"
        return Labels(self.kind, len(self) + 1, [*self._names, name] if self.named else None)

    def describe(self, index: int) -> str:
        """An item as messages call it, such as ``state 'rain'``."""
        return f"{self.kind} {self._names[index]!r}"

    def __getitem__(self, index: int | np.integer) -> Any:
        return self._names[int(index)]

    def __contains__(self, name: object) -> bool:
        if not self.named and not isinstance(name, int | float | np.number):
            return False  # A range would compare it with each of its numbers.
        try:
            self._find(name.item() if isinstance(name, np.generic) else name)
        except (KeyError, ValueError, TypeError):
            return False
        return True

    def __iter__(self) -> Iterator[Any]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        if not self.named:
            return f"0 to {len(self) - 1}"
        return ", ".join(map(repr, islice(self._names, 8))) + (", ..." if len(self) > 8 else "")
