"""What the two ways to find positions have in common. One works on cells, and one in continuous space."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.tracking.inference.reckoning import Route
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.sites.kinds import Kind

_MOST_SHOWN = 6
SHARE = 0.9
# The radius that holds that share of a round Gaussian, in standard deviations.
SIGMAS = float(np.sqrt(-2 * np.log(1 - SHARE)))

_Belief = TypeVar("_Belief")
_Calibration = TypeVar("_Calibration")


class Stretch(NamedTuple):
    """A part of one target's log: the rows that end at `ends`, after the time `since`, and what was sensed in them.

    Times are in microseconds. The readings are in order; to be smoothed, they may go on past the last row.
    """

    since: int
    ends: Array
    readings: Readings
    route: Route


class Spots(NamedTuple):
    """For each row: the position, the radius round it, and the floor with its probability.

    `margins` is the part of the radius that any other method must allow for too, or NaN where this one knows too little
    to be believed over another.
    """

    points: Floats
    radii: Floats
    floors: Ints
    floor_probabilities: Floats
    margins: Floats

    @classmethod
    def join(cls, parts: list["Spots"]) -> "Spots":
        """One after the other."""
        return parts[0] if len(parts) == 1 else cls._make(map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Learned:
    """What the tracker has learned about one target from its readings. What does not apply is None, or empty.

    Attributes
    ----------
    speed : float or None
        Its usual speed when it moves, in m/s.
    offset : float or None
        How much stronger its signals are than the site expects, in dB.
    scale : float or None
        How many times too long its ranges are.
    biases : dict
        By how much single sensors read too high besides, in their own units, for those that clearly do.
    noise : dict
        The scale of each kind's errors, in its own unit.
    lasting : float or None
        The share of an error's variance that a sensor's next readings have too.
    shared : float or None
        The share that sensors which read at the same time have in common.
    doubts : tuple of str
        The ways in which the log does not fit the site, each with its likely cause. The radius is wider for them.
    """

    speed: float | None = None
    offset: float | None = None
    scale: float | None = None
    biases: dict[str, float] = field(default_factory=dict)
    noise: dict[str, float] = field(default_factory=dict)
    lasting: float | None = None
    shared: float | None = None
    doubts: tuple[str, ...] = ()

    def figures(self) -> dict[str, Any]:
        """Those that apply, by name, as ``track run --json`` prints them."""
        return {name: value for name, value in vars(self).items() if isinstance(value, float) or value}

    def __str__(self) -> str:
        formats = {"speed": "speed {:.2g} m/s", "offset": "signal offset {:+z.1f} dB", "scale": "ranges times {:.3f}"}
        parts = [text.format(value) for name, text in formats.items() if (value := getattr(self, name)) is not None]
        parts += [f"bias of {sensor} {bias:+.2g}" for sensor, bias in list(self.biases.items())[:_MOST_SHOWN]]
        parts += [f"{kind} noise {size:.2g} {Kind.named(kind).unit}".strip() for kind, size in self.noise.items()]
        shares = {"of the noise lasts into later readings": self.lasting, "is shared between sensors": self.shared}
        return ", ".join(
            parts + [f"{share:.0%} {words}" for words, share in shares.items() if share is not None and self.noise]
        )


class Method(Protocol[_Belief, _Calibration]):
    """A belief and a calibration are flat named tuples of arrays and numbers, so that they can be saved."""

    belief_type: type[_Belief]
    calibration_type: type[_Calibration]
    # The most that are smoothed or learned from at once, and how much longer a live log gets before it learns again.
    most_rows: int
    most_readings: int
    growth: float

    @property
    def is_surprised(self) -> Callable[[_Belief], bool] | None:
        """Whether the last readings did not fit the calibration; or None, if that is no reason to learn anew."""

    def first_guess(self) -> _Calibration:
        """The calibration of a target that has not been heard."""

    def learn(self, calibration: _Calibration, stretch: Stretch, *, is_changed: bool = False) -> _Calibration:
        """A better calibration. The target `is_changed` if the readings have stopped fitting this one."""

    def filter(
        self, belief: _Belief | None, calibration: _Calibration, stretch: Stretch
    ) -> tuple[_Belief | None, Spots]:
        """Each row from the readings up to its end, and the belief after the last."""

    def smooth(
        self, belief: _Belief | None, calibration: _Calibration, stretch: Stretch
    ) -> tuple[_Belief | None, _Calibration, Spots]:
        """Each row from all the readings, with the calibration that they teach and the belief to go on from."""

    def report(self, calibration: _Calibration) -> Learned:
        """The calibration in a user's terms."""
