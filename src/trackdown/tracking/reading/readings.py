"""Readings as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints

# In place of a sensor's number. A step's values are dx and dy; those of odometry are the metres forward, and the
# radians turned from x towards y.
STEP, ODOMETRY = -1, -2
_NONE, _NOWHERE = np.empty(0, np.intp), np.full((1, 2), np.nan)


@dataclass(frozen=True, eq=False)
class Readings:
    """One entry a reading. A fix has its x in `values` and its y in `second_values`.

    Attributes
    ----------
    times
        In microseconds.
    sensors, targets
        Their numbers.
    truth : (n, 2)
        The true position, or NaN. Tracking never reads it.
    true_rooms, true_floors
        Their numbers, or -1. Nor does it read these.
    """

    times: Array
    sensors: Ints
    values: Floats
    second_values: Floats
    targets: Ints
    truth: Floats
    true_rooms: Ints = field(default_factory=lambda: _NONE, kw_only=True)
    true_floors: Ints = field(default_factory=lambda: _NONE, kw_only=True)

    def __post_init__(self) -> None:
        for name in "true_rooms", "true_floors":
            if getattr(self, name) is _NONE:
                object.__setattr__(self, name, np.full(len(self), -1))

    @classmethod
    def none(cls) -> "Readings":
        """No readings."""
        return Readings(_NONE, _NONE, np.empty(0), np.empty(0), _NONE, np.empty((0, 2)))

    @staticmethod
    def one(time: int, sensor: int, values: Sequence[Any], target: int) -> "Readings":
        """A reading of one value, or of two."""
        whole, real = np.array([[time], [sensor], [target], [-1]]), np.array([*values, 0][:2], np.float64)
        return Readings(
            whole[0], whole[1], real[:1], real[1:], whole[2], _NOWHERE, true_rooms=whole[3], true_floors=whole[3]
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One after the other."""
        if len(parts) == 1:
            return parts[0]
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})

    def __getitem__(self, which: Array | slice) -> Self:
        return type(self)(**{name: array[which] for name, array in vars(self).items()})

    def without(self, unwanted: Bools) -> Self:
        """The others, copied only if some are `unwanted`."""
        return self[~unwanted] if unwanted.any() else self

    def cut(self, time: int) -> tuple[Self, Self]:
        """Those up to and at a time, and the rest. They must be in order of time."""
        middle = np.searchsorted(self.times, time, "right")
        return self[:middle], self[middle:]

    def __len__(self) -> int:
        return len(self.times)

    def order(self, *groups: Ints) -> Ints:
        """By any `groups`, by time, and then by content, so that the order of a table's rows cannot change a track.

        Odometry of one time stays in its order, since turning and going forward do not commute.
        """
        commutes = self.sensors != ODOMETRY
        return np.lexsort((self.second_values * commutes, self.values * commutes, self.sensors, self.times, *groups))

    def split(self, groups: Ints, count: int) -> list[Self]:
        """The readings of each of `count` groups, given each reading's group."""
        return [self[rows] for rows in members(groups, count)]


@dataclass(frozen=True, eq=False)
class Entries(Readings):
    """Readings in their table's order, with each one's row and its number as written, before any change of unit."""

    rows: Ints
    written: Floats

    @classmethod
    def none(cls) -> "Entries":
        """No entries."""
        return cls(**vars(Readings.none()), rows=_NONE, written=np.empty(0))

    def readings(self) -> Readings:
        """Without what only the table's checks need."""
        return Readings(**{each.name: getattr(self, each.name) for each in fields(Readings)})


def members(groups: Ints, count: int) -> list[Ints]:
    """The places of each of `count` groups in `groups`."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.searchsorted(groups[order], np.arange(1, count)))
