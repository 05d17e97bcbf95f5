"""Several sensors at once."""

from collections.abc import Mapping, Set
from copy import copy
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints, Matrix
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.storage.files import blaming
from trackdown.hmm.emissions.base import (
    BUILT_IN,
    Block,
    Emission,
    Expected,
    Family,
    LogTable,
    Parameter,
    blocks_of,
    built_in,
    bundle,
    updated,
)
from trackdown.hmm.emissions.given import LogLikelihoods
from trackdown.hmm.inference.packed import HUGE_LOG
from trackdown.hmm.reading.containers import Observations, is_collection, is_missing, named_row, steps_of, table_columns

_Value = TypeVar("_Value")


@built_in()
class Sensors(Family):
    """Named emissions that are independent, given the state.

    Observations are a mapping or data frame with a column for each sensor, or a list with a mapping or a
    tuple for each step. A sensor that is left out, None or NaN is missing.

    Parameters
    ----------
    **parts : Emission
        One for each sensor, over the same states.

    Examples
    --------
    >>> from trackdown.hmm import Gaussian, Poisson
    >>> Sensors(heat=Gaussian([20, 60], 25), knocks=Poisson([0.1, 3]))
    Sensors(heat, knocks)
    """

    def __init__(self, /, **parts: Emission) -> None:
        if not parts or not all(isinstance(part, Emission) for part in parts.values()):
            raise InputError("Sensors takes emissions by name, such as Sensors(heat=Gaussian(...))")
        sizes = {name: part.n_states for name, part in parts.items()}
        if len(set(sizes.values())) > 1:
            raise InputError(f"the sensors must have the same number of states, but have {sizes}")
        self._parts: Mapping[str, Emission] = parts
        self.n_states = next(iter(sizes.values()))

    @property
    def parts(self) -> Mapping[str, Emission]:
        """Each sensor's emission, by name."""
        return MappingProxyType(self._parts)

    def prepare(self, observations: Observations) -> Array:
        columns = self._columns(observations)
        prepared, steps = {}, len(next(iter(columns.values())))
        for name, part in self._parts.items():
            with blaming(f"sensor {name!r}"):
                prepared[name] = part.prepare(columns.get(name, [None] * steps))
        return records(prepared)

    def _columns(self, observations: Any) -> dict[str, Any]:
        columns = table_columns(observations)
        if columns is None:
            rows = [self._row(row, step) for step, row in enumerate(steps_of(observations))]
            columns = {name: [row.get(name) for row in rows] for name in set(self._parts).union(*rows)}
        if unknown := [name for name in columns if name not in self._parts]:
            raise InputError(f"unknown sensor {unknown[0]!r}; the sensors are {', '.join(self._parts)}")
        return columns

    def _row(self, row: Any, step: int) -> Mapping[str, Any]:
        if (named := named_row(row)) is not None:
            return named
        if is_missing(row):
            return {}
        # A short sequence, be it a frame or a list of steps, must not pass for one step.
        is_row = is_collection(row) and len(row) == len(self._parts) and not hasattr(row, "columns")
        if not is_row or any(isinstance(entry, Mapping) and entry.keys() & self._parts.keys() for entry in row):
            raise InputError(f"step {step}: give a mapping, or one observation for each of {', '.join(self._parts)}")
        return dict(zip(self._parts, row, strict=True))

    def observed(self, observations: Array) -> Bools:
        return np.asarray(np.any([part.observed(observations[name]) for name, part in self._parts.items()], axis=0))

    def _state_labels(self) -> list[Labels]:
        return [labels for part in self._parts.values() for labels in part._state_labels()]

    def _column_labels(self) -> dict[str, Any]:
        return {name: part._column_labels() for name, part in self._parts.items()}

    def _over(self, states: Labels) -> "Sensors":
        return self._with({name: part._over(states) for name, part in self._parts.items()})

    def _named_after(self, observations: Any) -> "Sensors":
        columns = table_columns(observations) or {}
        families = self._families().items()
        return self._with({name: part._named_after(columns[name]) for name, part in families if name in columns})

    def _floored(self, observations: Array) -> "Sensors":
        return self._with({name: part._floored(observations[name]) for name, part in self._families().items()})

    def _widened(self) -> "Sensors":
        return self._with({name: part._widened() for name, part in self._families().items()})

    def _unfitted(self) -> list[str]:
        inner = [f"{name}.{key}" for name, part in self._families().items() for key in part._unfitted()]
        return inner + [name for name, part in self._parts.items() if not isinstance(part, Family | LogLikelihoods)]

    def _with(self, changed: Mapping[str, Emission]) -> "Sensors":
        if all(part is self._parts[name] for name, part in changed.items()):
            return self
        other = copy(self)
        other._parts = {**self._parts, **changed}
        return other

    def log_likelihoods(self, observations: Array) -> Floats:
        logs, _, log_scales, _ = self._summed(observations)
        return logs if log_scales is None else logs + log_scales[:, None]

    def _log_table(self, observations: Array) -> LogTable:
        return self._summed(observations) if type(self) is Sensors else super()._log_table(observations)

    def _summed(self, observations: Array) -> LogTable:
        logs, scales, highest = np.zeros((len(observations), self.n_states)), [], 0.0
        for name, part in self._parts.items():
            own = part._log_table(observations[name])
            own = own if isinstance(part, Family) and type(part) in BUILT_IN else _without_offsets(own)
            logs += own.table[own.rows]
            highest += max(own.highest, 0.0)
            if own.log_scales is not None:
                scales.append(own.log_scales)
        return LogTable(logs, np.arange(len(logs)), np.sum(scales, axis=0) if scales else None, highest)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        return records({name: part.sample(states, rng) for name, part in self._parts.items()})

    def expected(self, beliefs: Floats) -> dict[str, Expected]:
        return {name: part.expected(beliefs) for name, part in self._parts.items()}

    def arguments(self) -> dict[str, object]:
        return dict(self._parts)

    def _families(self) -> dict[str, Family]:
        return {name: part for name, part in self._parts.items() if isinstance(part, Family)}

    def free_parameters(self) -> dict[str, int]:
        families = self._families().items()
        return {f"{name}.{key}": size for name, part in families for key, size in part.free_parameters().items()}

    def _parameters(self, states: Labels) -> list[Parameter]:
        return [
            (f"{sensor}.{name}", values, axes)
            for sensor, part in self._families().items()
            for name, values, axes in part._parameters(states)
        ]

    def statistics(self, observations: Array, posteriors: Floats) -> Array:
        return bundle([part.statistics(observations[name], posteriors) for name, part in self._families().items()])

    def updated(self, statistics: Array, frozen: Set[str], pseudocount: float) -> "Sensors":
        parts = dict(self._parts)
        for (name, part), sums in zip(self._families().items(), statistics, strict=True):
            own = set(_within(name, dict.fromkeys(frozen)))
            if own != set(part.free_parameters()):
                parts[name] = updated(part, sums, own, pseudocount)
        return self._with(parts)

    def _spikes_are_routine(self) -> bool:
        return any(part._spikes_are_routine() for part in self._families().values())

    def _at_floor(self) -> bool:
        return any(part._at_floor() for part in self._families().values())

    def _sharing(self, names: Set[str]) -> "Sensors":
        """A name is "sensor.parameter", or a parameter of every sensor that has one of that name."""
        families, chosen = self._families(), {}
        for name in sorted(names):
            owners = {sensor: key for sensor in families for key in _within(sensor, {name: None})}
            owners = owners or {sensor: name for sensor, part in families.items() if name in _parameter_names(part)}
            if not owners:
                raise InputError(f"the states cannot share {name!r}; choose from {', '.join(self.free_parameters())}")
            for sensor, key in owners.items():
                with blaming(f"sensor {sensor!r}"):
                    chosen[sensor] = families[sensor] = families[sensor]._sharing({key})
        return self._with(chosen)

    def _blocks(self) -> dict[str, Block]:
        families = self._families().items()
        return {f"{name}.{key}": block for name, part in families for key, block in blocks_of(part).items()}

    def _with_values(self, values: Mapping[str, Matrix]) -> "Sensors":
        families = self._families().items()
        return self._with({name: part._with_values(own) for name, part in families if (own := _within(name, values))})

    def _scores(self, statistics: Array) -> dict[str, Matrix]:
        families = zip(self._families().items(), statistics, strict=True)
        return {
            f"{name}.{key}": score
            for (name, part), sums in families
            if blocks_of(part)
            for key, score in part._scores(sums).items()
        }

    def __repr__(self) -> str:
        return f"Sensors({', '.join(self._parts)})"


def _within(sensor: str, named: Mapping[str, _Value]) -> dict[str, _Value]:
    """The entries that are called "sensor.key", by key."""
    return {name.removeprefix(f"{sensor}."): value for name, value in named.items() if name.startswith(f"{sensor}.")}


def _parameter_names(family: Family) -> set[str]:
    """With those of its law, such as a Gaussian's "sd"."""
    return {*family.free_parameters(), *(law.ranges if (law := family._as_law()) else ())}


def _without_offsets(own: LogTable) -> LogTable:
    """Move what is huge in all states of a step into its scale, so that it cannot round the other sensors away."""
    table, rows, log_scales, _ = own
    if abs(table[:, 0]).max() < HUGE_LOG:
        return own
    offsets = table[np.arange(len(table)), abs(table).argmin(axis=1)]
    offsets[(abs(offsets) < HUGE_LOG) | np.isinf(offsets)] = 0
    table = table - offsets[:, None]
    return LogTable(table, rows, offsets[rows] + (0 if log_scales is None else log_scales), float(table.max()))


def records(columns: dict[str, Array]) -> Array:
    """One array with a field for each sensor, so that slicing it slices them all."""
    kinds = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    records = np.empty(len(next(iter(columns.values()))), dtype=kinds)
    for name, column in columns.items():
        records[name] = column
    return records
