"""Likelihoods of observations: all that inference needs to know about a sensor."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Floats, Ints, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel, part
from trackdown.core.reading import checks
from trackdown.hmm.inference.packed import FAINT, LOG_FAINT

_ONE_STEP = np.zeros(1, np.intp)


class Evidence(NamedTuple):
    """Step t has the likelihoods ``table[rows[t]]``, times ``exp(log_scales[t])`` if those are given.

    Steps that saw the same thing can share a row. No entry of `table` is above 1, and one below 1e-150
    is stored as its logarithm; the constructors see to both.
    """

    table: Floats
    rows: Ints
    log_scales: Floats | None = None

    @classmethod
    def from_probabilities(cls, table: Floats) -> "Evidence":
        """Take over a (steps, states) array of likelihoods from 0 to 1."""
        table = kernel_array(table)
        _pack_plain(table.reshape(-1))
        return cls(table, np.arange(len(table)))

    @classmethod
    def from_likelihoods(cls, likelihoods: ArrayLike, n_states: int) -> "Evidence":
        """Check one step's likelihoods, which may be of any size."""
        row = checks.numbers(likelihoods, "likelihoods")
        if row.shape == (n_states,) and _all_plain(row):
            return cls(row[None], _ONE_STEP)
        with np.errstate(divide="ignore"):
            return cls.from_logs(np.log(checks.likelihoods(row, n_states))[None], _ONE_STEP)

    @classmethod
    def from_logs(cls, logs: Floats, rows: Ints) -> "Evidence":
        """From a table of log-likelihoods, which may hold -inf, and each step's row in it."""
        logs = kernel_array(logs)
        if logs.ndim != 2:
            raise InputError(f"log-likelihoods must have shape (rows, states), not {logs.shape}")
        table, peaks = np.empty(logs.shape), np.empty(len(logs))
        any_faint = _shift_rows(logs, table, peaks)
        np.exp(table, out=table)
        if any_faint:
            _restore_faint(logs, peaks, table)
        try:
            return cls(table, rows, peaks[rows])
        except IndexError:
            raise InputError(f"each step's row must be one of the {len(logs)} rows of log-likelihoods") from None

    def logs(self) -> Floats:
        """The log-likelihoods, shape (steps, states)."""
        logs = self.relative_logs()
        return logs if self.log_scales is None else logs + self.log_scales[:, None]

    def relative_logs(self) -> Floats:
        """`logs` without `log_scales`, which would round away the states' differences at an extreme reading."""
        return unpacked_logs(self.table[self.rows])

    def is_impossible(self, step: int) -> bool:
        """Whether no state emits what a step saw."""
        row = self.table[self.rows[step]]
        return not (row[0] or row.any())

    def relative(self) -> Floats:
        """The likelihoods up to a factor for each step, with the faintest rounded to 0."""
        return np.maximum(self.table[self.rows], 0)


def unpacked_logs(packed: Floats) -> Floats:
    """The logarithms of packed numbers."""
    logs = np.where(packed == 0, -np.inf, packed)
    return np.log(packed, out=logs, where=packed > 0)


@kernel
def _all_plain(values: Floats) -> bool:
    plain = 0
    for i in range(len(values)):
        plain += (values[i] == 0) | ((values[i] >= FAINT) & (values[i] <= 1))
    return plain == len(values)


@part
def _any_faint(values: Floats) -> bool:
    """Whether packing would change any of these plain numbers."""
    faint = 0
    for i in range(len(values)):
        faint += (values[i] > 0) & (values[i] < FAINT)
    return faint > 0


any_faint = kernel(_any_faint)


@kernel
def _pack_plain(values: Floats) -> None:
    for i in range(len(values) if _any_faint(values) else 0):
        if 0 < values[i] < FAINT:
            values[i] = np.log(values[i])


@kernel
def _shift_rows(logs: Floats, shifted: Floats, peaks: Floats) -> bool:
    """Faint entries are raised for the time being, because `exp` is slow where it underflows."""
    faint = 0
    for t in range(len(logs)):
        peak = -np.inf
        for j in range(logs.shape[1]):
            peak = logs[t, j] if logs[t, j] > peak else peak
        peaks[t] = peak = peak if peak > -np.inf else 0.0
        for j in range(logs.shape[1]):
            gap = logs[t, j] - peak
            shifted[t, j] = gap if gap > LOG_FAINT else LOG_FAINT
            faint += gap <= LOG_FAINT
    return faint > 0


@kernel
def _restore_faint(logs: Floats, peaks: Floats, table: Floats) -> None:
    for t in range(len(logs)):
        for j in range(logs.shape[1]):
            gap = logs[t, j] - peaks[t]
            table[t, j] = table[t, j] if gap > LOG_FAINT else gap if gap > -np.inf else 0.0
