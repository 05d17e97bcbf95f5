"""Variables, and the numbering of all combinations of their values: the last variable changes fastest."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np

from trackdown.core.arrays import Ints
from trackdown.core.labels import Labels

# An array has at most 64 axes.
MOST_PARENTS = 60


@dataclass(frozen=True, eq=False)
class Variable:
    """A name with its values. A state variable before a step and after it are two of these."""

    name: str
    values: Labels

    @classmethod
    def of(cls, name: str, values: Sequence[Any]) -> "Variable":
        """With values that are all different."""
        return cls(name, Labels(f"{name} value", len(values), values))

    @property
    def size(self) -> int:
        """How many values it has."""
        return len(self.values)


class Space:
    """The combinations of some variables' values. Each has a number, its code."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self.variables = tuple(variables)
        self.shape = tuple(variable.size for variable in self.variables)
        self.size = prod(self.shape)
        self.strides = {variable: prod(self.shape[axis + 1 :]) for axis, variable in enumerate(self.variables)}

    def position(self, variable: Variable, codes: Any) -> Any:
        """Which of its values a variable has, in one code or in an array of them."""
        return codes // self.strides[variable] % variable.size

    def codes_in(self, other: "Space") -> Ints:
        """For each of these codes, what the variables that both spaces have add to the other's code."""
        codes = np.zeros(1, np.intp)
        for variable in reversed(self.variables):
            codes = np.add.outer(np.arange(variable.size) * other.strides.get(variable, 0), codes).ravel()
        return codes

    def recode(self, codes: Any, other: "Space") -> Any:
        """`codes_in`, for some codes only."""
        shared = (variable for variable in self.variables if variable in other.strides)
        return sum(self.position(variable, codes) * other.strides[variable] for variable in shared)

    def values(self, code: int) -> tuple[Any, ...]:
        """The value of each variable."""
        return tuple(variable.values[self.position(variable, code)] for variable in self.variables)

    def where(self, code: int) -> str:
        """A combination as messages call it, such as `` where x=2, y=0``."""
        pairs = zip(self.variables, self.values(int(code)), strict=True)
        listed = ", ".join(f"{variable.name}={value!r}" for variable, value in pairs)
        return f" where {listed}" if listed else ""


class Assignment(tuple[Any, ...]):
    """A value for each variable. It equals the plain tuple, and is also read as ``state.x`` or ``state["x"]``."""

    _names: tuple[str, ...] = ()

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        return dict(zip(self._names, self, strict=True))[key]

    def __getattr__(self, name: str) -> Any:
        if name not in self._names:
            raise AttributeError(f"there is no variable {name!r}, only {', '.join(self._names)}")
        return self[name]

    def __repr__(self) -> str:
        return f"({', '.join(f'{name}={value!r}' for name, value in zip(self._names, self, strict=True))})"


class Combinations(Sequence[Any]):
    """Names for the codes of a space, worked out on demand. A lone variable's values are the names themselves.

    With `ends`, one more name follows them.
    """

    def __init__(self, space: Space, *, ends: bool = False) -> None:
        self.space = space
        self.ends = ends
        self._names = tuple(variable.name for variable in space.variables)

    @cached_property
    def _end(self) -> str:
        is_lone = len(self._names) == 1
        return str(self.space.variables[0].values.and_one_more("end")[-1]) if is_lone else "end"

    def _name(self, values: tuple[Any, ...]) -> Any:
        if len(values) == 1:
            return values[0]
        name = Assignment(values)
        name._names = self._names
        return name

    def __len__(self) -> int:
        return self.space.size + self.ends

    def __getitem__(self, index: Any) -> Any:
        code = range(len(self))[index]
        return self._end if code == self.space.size else self._name(self.space.values(code))

    def __iter__(self) -> Iterator[Any]:
        yield from map(self._name, product(*(variable.values for variable in self.space.variables)))
        if self.ends:
            yield self._end

    def index(self, name: Any, *_: Any) -> int:
        """The code of a tuple of values, or of a mapping from the variables' names to theirs."""
        if self.ends and isinstance(name, str) and name == self._end:
            return self.space.size
        if isinstance(name, Mapping) and len(name) == len(self._names):
            name = tuple(name[each] for each in self._names)
        elif len(self._names) == 1:
            name = (name,)
        if not isinstance(name, tuple):
            raise KeyError(name)
        pairs = zip(self.space.strides.items(), name, strict=True)
        return sum(stride * variable.values.index(value) for (variable, stride), value in pairs)


def combinations(labels: Labels) -> Combinations | None:
    """What works out these labels, if they come from variables."""
    return labels._names if isinstance(labels._names, Combinations) else None


def stored(labels: Labels) -> list[Any] | dict[str, Any] | None:
    """Labels as a file holds them: by their variables if they have any, and otherwise in full."""
    if (names := combinations(labels)) is None:
        return labels.given()
    return {"variables": [[each.name, list(each.values)] for each in names.space.variables], "ends": names.ends}


def restored(kind: str, names: list[Any] | dict[str, Any] | None) -> Labels | list[Any] | None:
    """The reverse of `stored`."""
    if not isinstance(names, dict):
        return names
    space = Space(Variable.of(name, values) for name, values in names["variables"])
    return Labels.lazy(kind, Combinations(space, ends=bool(names["ends"])))
