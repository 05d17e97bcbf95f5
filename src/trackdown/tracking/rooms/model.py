"""What a survey says about each room, and how far it can be trusted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from trackdown.core.arrays import Floats, Ints, kernel_array
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.tracking.reading.readings import members
from trackdown.tracking.reading.surveys import Survey
from trackdown.tracking.rooms.fingerprints import Fingerprints
from trackdown.tracking.rooms.learning import Learned
from trackdown.tracking.rooms.likelihoods import CHOICE_COST, Rows, Tables, weigh_rows
from trackdown.tracking.rooms.spots import Spots, find_spots

_FOLDS = 4
_MOST_HELD_OUT = 500  # Fingerprints in each fold.
# Held-out parts of a survey are more like the rest than another day is, so they may only make us more careful.
_MOST_TRUST = 1.0
_LEAST_MISFIT = 1.25


class RoomReport(NamedTuple):
    """A room's readings in the survey, and the share of its fingerprints that were recognised when held out.

    The share is NaN if there were too few to hold any out.
    """

    room: str
    readings: int
    recognised: float


@dataclass(frozen=True, eq=False)
class RoomModel:
    """The signals of each room.

    Attributes
    ----------
    spots
        Each room is a mixture of them.
    trust
        The power that likelihoods are raised to, so that probabilities hold.
    misfit
        Readings fit no room if minus their log-likelihood, for each independent sensor, is above this.
    report
        One entry a room.
    """

    spots: Spots
    trust: float
    misfit: float
    report: tuple[RoomReport, ...]

    def __post_init__(self) -> None:
        # A damaged file must not lead the kernel outside its arrays.
        spots = self.spots
        shape = len(spots.surveyed), len(spots.rooms)
        if not (
            spots.shares.shape == spots.levels.shape == shape
            and spots.weights.shape == spots.rooms.shape
            and np.isfinite(spots.levels).all()
            and np.array_equal(np.unique(spots.rooms), np.arange(len(self.report)))
            and spots.rooms[-1] == len(self.report) - 1
        ):
            raise InputError("the rooms' tables do not fit together; fit the site again")

    @classmethod
    def fit(cls, survey: Survey) -> Self:
        """Learn the rooms from a survey of signals, and set `trust` and `misfit` by cross-validation."""
        counts = _readings_by_room(survey)
        fingerprints, n_rooms = Fingerprints.of(survey), len(survey.rooms)
        rooms, logs, weights = _held_out(fingerprints, n_rooms)
        trust, misfit = _MOST_TRUST, _LEAST_MISFIT
        if len(rooms):
            trust = _best_power(rooms, logs)
            misfits = (-logs.max(axis=1) - CHOICE_COST) / weights
            misfit = max(misfit, float(np.quantile(misfits, 0.95)))
        with np.errstate(invalid="ignore"):
            recognised = np.bincount(rooms, logs.argmax(axis=1) == rooms, n_rooms) / np.bincount(rooms, None, n_rooms)
        report = tuple(map(RoomReport, survey.rooms, counts.tolist(), recognised.tolist()))
        return cls(find_spots(fingerprints, n_rooms), trust, misfit, report)

    @property
    def rooms(self) -> tuple[str, ...]:
        """Their names."""
        return tuple(entry.room for entry in self.report)

    @cached_property
    def tables(self) -> Tables:
        """What every tag's likelihoods are worked out from."""
        return Tables.of(self.spots)

    def content(self) -> dict[str, Any]:
        """What an archive keeps."""
        return {"spots": self.spots._asdict(), "trust": self.trust, "misfit": self.misfit, "report": self.report}

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> Self:
        """The model that gave this `content`."""
        report = tuple(RoomReport(*entry) for entry in content["report"])
        return cls(Spots(**content["spots"]), content["trust"], content["misfit"], report)

    def __repr__(self) -> str:
        return f"RoomModel({counted(len(self.report), 'room')}, {counted(len(self.spots.levels), 'sensor')})"


def _readings_by_room(survey: Survey) -> Ints:
    """How many each room has. Refuses a survey that rooms cannot be learned from."""
    labelled = survey.room_of >= 0
    if not labelled.any():
        raise InputError(
            "no reading of the survey has a room; `columns={'room': 'NAME'}` names the column that holds them"
        )
    for number in np.unique(survey.readings.sensors[labelled]):
        if (sensor := survey.sensors[number]).kind != "signal":
            raise InputError(
                f"rooms are learned from signal strengths, and {sensor.name!r} is a {sensor.kind} sensor; "
                "log its rssi, or give the sensors' positions and draw the rooms on a plan"
            )
    counts = np.bincount(survey.room_of[labelled], minlength=len(survey.rooms))
    if not counts.all():
        raise InputError(
            f"no sensor heard the tag in {survey.rooms[counts.argmin()]!r}; leave that room out, and it counts as away"
        )
    return counts


def _held_out(fingerprints: Fingerprints, n_rooms: int) -> tuple[Ints, Floats, Floats]:
    """The true rooms, log-likelihoods and weights of fingerprints, each under spots that were found without it.

    A fold is one stretch of each room's survey, since a fingerprint's neighbours in time share its errors.
    """
    folds = np.full(len(fingerprints), -1)
    for rows in members(fingerprints.rooms, n_rooms):
        if len(rows) > 1:
            folds[rows] = np.arange(len(rows)) * _FOLDS // len(rows)
    parts = []
    for fold in range(_FOLDS):
        held = np.flatnonzero(folds == fold)
        # Shuffled, so that a long stay in one room does not pass for the tag's offset.
        tested = fingerprints[np.random.default_rng(fold).permutation(held)[:_MOST_HELD_OUT]]
        tables = Tables.of(find_spots(fingerprints[np.flatnonzero(folds != fold)], n_rooms))
        logs, weights = np.zeros((len(tested), n_rooms + 1)), np.ones(len(tested))
        # A fingerprint is complete, so no sensor is still waiting for its turn to report.
        learned = Learned.nothing(len(tables.heard))._replace(cycle=np.zeros(1))
        weigh_rows(tables, learned, _as_rows(tested), np.inf, logs, weights)
        parts.append((tested.rooms, logs[:, :n_rooms], weights))
    rooms, logs, weights = map(np.concatenate, zip(*parts, strict=True))
    return rooms, logs, weights


def _as_rows(fingerprints: Fingerprints) -> Rows:
    """One row a fingerprint, a second apart."""
    levels = fingerprints.levels
    bounds, sensors = kernel_array(levels.indptr, np.intp), kernel_array(levels.indices, np.intp)
    seconds = fingerprints.entry_rows().astype(float)
    return Rows(bounds, np.ones(len(fingerprints)), seconds, sensors, kernel_array(levels.data))


def _best_power(rooms: Ints, logs: Floats) -> float:
    """Temperature scaling: the power of the likelihoods that gives the true rooms the most probability."""

    def loss(power: float) -> float:
        # The last term settles ties, as when there is one room, in favour of trust.
        return -float(log_softmax(power * logs, axis=1)[np.arange(len(rooms)), rooms].mean()) - 1e-6 * power

    return float(minimize_scalar(loss, bounds=(0.01, _MOST_TRUST), method="bounded").x)
