"""A model laid out along some observations, which is all that the diagnostics need to know of it."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Floats, Ints, Matrix
from trackdown.core.labels import Labels
from trackdown.hmm.emissions.base import Emission, Expected
from trackdown.hmm.emissions.sensors import Sensors
from trackdown.hmm.forecasts import Moments
from trackdown.hmm.learning.problem import Model
from trackdown.hmm.model import HMM
from trackdown.hmm.reading.containers import Observations
from trackdown.hmm.reading.rows import By, Rows
from trackdown.hmm.reading.sequences import runs_on
from trackdown.hmm.regression.regression import Regression, law_of

_HALF_TURN = 1e-5  # Wide enough for 3.1416.


class Sensor(NamedTuple):
    """One part of the observations. `name` is None if it is the only one, and `columns` if its own have no names.

    `cdfs` gives P(Y < y) and P(Y <= y), each (steps, states, columns). `expected` takes a belief for each step.
    """

    name: str | None
    columns: Labels | None
    cdfs: Callable[[], tuple[Floats, Floats]]
    expected: Callable[[Floats], Expected]


@dataclass(frozen=True)
class Stepwise:
    """A plain `hmm` and its `prepared` observations, whose sequences lie end to end and begin by `starts`.

    Under Hamilton's autoregression its states are the model's `histories`.
    """

    hmm: HMM
    prepared: Array
    rows: Rows
    starts: Floats
    sensors: list[Sensor]

    @classmethod
    def of(cls, model: Model, observations: Observations, lengths: ArrayLike | None, by: By) -> "Stepwise":
        """Read the observations as the model's own questions do."""
        if isinstance(model, HMM):
            prepared, rows = model._read_rows(observations, lengths, by)
            return cls(model, prepared, rows, model.start, list(_sensors(model.emission, prepared)))
        hmm, logs, prepared, rows, starts = model._unfolded(observations, lengths, by)
        return cls(hmm, logs, rows, starts, list(_sensors(model.emission, prepared)))

    @property
    def firsts(self) -> Ints:
        """The first step of each sequence."""
        return self.rows.bounds[:-1]

    def moves(self) -> Iterator[tuple[Ints, Matrix]]:
        """Each transition matrix, after the steps that it leads into."""
        chain, bounds = self.hmm.chain, self.rows.bounds
        steps = np.delete(np.arange(bounds[-1]), self.firsts)
        if not chain.varying:
            yield steps, chain.matrix()
            return
        origins = 0 if runs_on(chain._layout, bounds) else np.repeat(self.firsts, self.rows.lengths - 1)
        for step, number in zip(steps, (steps - 1 - origins).tolist(), strict=True):
            yield step[None], chain.matrix(number)

    def predicted(self) -> Floats:
        """The belief at each step, given the earlier observations alone."""
        filtered = self.hmm._filtered(self.prepared, self.rows.bounds)[0]
        predicted = np.empty_like(filtered)
        predicted[self.firsts] = self.starts
        for steps, matrix in self.moves():
            predicted[steps] = filtered[steps - 1] @ matrix
        return predicted


def column_names(sensor: Sensor, width: int) -> list[Hashable]:
    """Such as "step", or "position[x]" for one of several numbers."""
    if sensor.name is None and sensor.columns:
        return list(sensor.columns)
    name = sensor.name or "observation"
    return [name] if width == 1 else [f"{name}[{column}]" for column in sensor.columns or range(width)]


def _sensors(emission: Emission, prepared: Array, name: str | None = None) -> Iterator[Sensor]:
    if isinstance(emission, Sensors):
        for own, part in emission.parts.items():
            yield from _sensors(part, prepared[own], own if name is None else f"{name}.{own}")
    else:
        expected = partial(_moments, emission, prepared) if isinstance(emission, Regression) else emission.expected
        yield Sensor(name, emission._column_labels(), partial(_cdfs, emission, prepared), expected)


def _cdfs(emission: Emission, prepared: Array) -> tuple[Floats, Floats]:
    below, at_most = emission._cdfs(prepared)
    if getattr(law_of(emission), "support", None) != "angle":
        return below, at_most
    # Half a turn lies where the circle is cut, at both ends of the distribution, so it is no outlier at either.
    angles = prepared.reshape(len(prepared), -1)[:, :1, None]
    return np.where(abs(np.cos(angles / 2)) < _HALF_TURN, np.nan, below), at_most


def _moments(regression: Regression, steps: Floats, beliefs: Floats) -> Moments:
    """Of a mixture whose means change from step to step. A step without a likelihood may lack its lags, and has NaN."""
    means, variances = regression.law._moments(**regression.parameters_at(steps))
    weights = np.where(regression.observed(steps)[:, None], beliefs, np.nan)
    if regression.law.support == "angle":
        resultant = (weights * (1 - variances) * np.exp(1j * means)).sum(axis=1)
        return Moments(np.angle(resultant), 1 - np.abs(resultant))
    mean = (weights * means).sum(axis=1)
    return Moments(mean, (weights * (variances + (means - mean[:, None]) ** 2)).sum(axis=1))
