"""A hidden Markov model over the rooms and "away", filtered or smoothed."""

from functools import lru_cache
from math import exp
from typing import Any

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats
from trackdown.hmm import HMM, LogLikelihoods, smooth_in_pieces
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.rooms.listener import ELSEWHERE, GONE, Listener
from trackdown.tracking.rooms.model import RoomModel

_STAY_SECONDS = 20.0
_AWAY_SHARE = 0.01  # Of moves, those that lead to each of the two places away.
# Some errors last for a whole stay, and the chain takes each moment of it as more proof. These powers undo that.
_SMOOTHED_POWER, _LIVE_POWER = 0.6, 0.8


def smooth_rooms(model: RoomModel, readings: Readings, times: Array) -> tuple[Floats, float]:
    """The probability of each room at each time, given the whole log.

    Parameters
    ----------
    readings
        Of one target, in order of time.
    times
        Evenly spaced, in microseconds. A row takes the readings after the one before, up to its own time.

    Returns
    -------
    probabilities : (times, rooms + 1) array
        The last column is "away".
    offset : float
        How much stronger the tag is than the survey's, in dB.
    """
    step = float(times[1] - times[0]) / 1e6 if len(times) > 1 else 1.0
    listener = Listener(model, step)
    listener.hear(readings, times)
    offset = listener.learned.offset
    listener.rewind()
    heard = listener.hear(readings, times)
    heard = heard._replace(gone=_from_their_starts(heard.gone, heard.gaps > 0))

    probabilities = np.empty((len(times), len(model.rooms) + 1))
    for rows, beliefs in smooth_in_pieces(_chain(len(model.rooms), step), heard.fresh_logs()):
        probabilities[rows] = _reported(beliefs, _SMOOTHED_POWER)
    return probabilities, offset


class RoomFilter:
    """The probability of each room now, from the past alone, in rows that are `step_seconds` apart."""

    def __init__(self, model: RoomModel, step_seconds: float) -> None:
        self._listener = Listener(model, step_seconds)
        self._filter = _chain(len(model.rooms), step_seconds).online()

    @property
    def offset(self) -> float:
        """How much stronger the tag is than the survey's, in dB."""
        return self._listener.learned.offset

    def advance(self, readings: Readings, ends: Array) -> Floats:
        """The probabilities at the next rows' times `ends`, shape (ends, rooms + 1). The last column is "away".

        `readings` are all the new ones up to the last of `ends`, in order of time.
        """
        rows = np.exp(self._listener.hear(readings, ends).fresh_logs())
        for row in rows:
            self._filter.predict()
            self._filter.weigh(row)
            row[:] = self._filter.belief
        return _reported(rows, _LIVE_POWER)

    def forecast(self, seconds: float) -> Floats:
        """The probabilities so long after the last row, shape (rooms + 1,)."""
        belief = self._filter.belief
        return _reported(belief @ _transition(len(belief) - 2, seconds), _LIVE_POWER)

    def content(self) -> dict[str, Any]:
        """What an archive keeps."""
        return {"belief": self._filter.belief, "listener": self._listener.content()}

    def restore(self, content: dict[str, Any]) -> None:
        """Go on from where a filter with the same model and step gave this `content`."""
        self._filter = self._filter.model.online(content["belief"])
        self._listener.restore(content["listener"])


def _from_their_starts(gone: Bools, has_readings: Bools) -> Bools:
    """A silence that turned out to be too long was an absence all along."""
    silences = np.cumsum(has_readings)
    return np.isin(silences, silences[gone]) & ~has_readings


def _destinations(n_rooms: int) -> Floats:
    return np.array([(1 - 2 * _AWAY_SHARE) / n_rooms] * n_rooms + [_AWAY_SHARE] * 2)


def _transition(n_rooms: int, seconds: float) -> Floats:
    """Moves come at a steady rate. A survey does not say which rooms adjoin, so a move may lead to any."""
    stays = exp(-seconds / _STAY_SECONDS)
    return stays * np.eye(n_rooms + 2) + (1 - stays) * _destinations(n_rooms)


@lru_cache(4)  # All of a site's tags share one.
def _chain(n_rooms: int, step: float) -> HMM:
    return HMM(_destinations(n_rooms), _transition(n_rooms, step), LogLikelihoods(n_rooms + 2))


def _reported(beliefs: Floats, power: float) -> Floats:
    """The probabilities of the rooms and of "away", from `beliefs` about places, which it overwrites."""
    beliefs[..., ELSEWHERE] += beliefs[..., GONE]
    tempered = beliefs[..., :GONE] ** power
    probabilities: Floats = tempered / tempered.sum(axis=-1, keepdims=True)
    return probabilities
