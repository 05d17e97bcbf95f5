"""Likelihoods of observations: all that inference needs to know about a sensor."""

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Floats, Ints, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel
from trackdown.core.reading import checks
from trackdown.hmm.inference.packed import LOG_TINY, TINY, pack_in_place, unpacked_logs

_ONE_STEP = np.zeros(1, np.intp)


class Evidence:
    """The likelihood of each step's observation in each state, as `Emission.evidence` returns it.

    Build it with `from_probabilities` or `from_logs`.

    Examples
    --------
    >>> Evidence.from_logs([[-1000.0, -1001.0]]).relative().round(2)
    array([[1.  , 0.37]])
    """

    # Step t has the likelihoods `_table[_rows[t]]`, times `exp(_log_scales[t])` if those are given.
    # The table is packed, and no entry is above 1.
    __slots__ = ("_log_scales", "_rows", "_table")

    def __init__(self, table: Floats, rows: Ints, log_scales: Floats | None = None) -> None:
        self._table, self._rows, self._log_scales = table, rows, log_scales

    @classmethod
    def from_probabilities(cls, table: ArrayLike) -> "Evidence":
        """From likelihoods, without taking any logarithms.

        Parameters
        ----------
        table : (steps, states)
            Each from 0 to 1. For speed it is neither checked nor copied, and it may be changed.

        Returns
        -------
        Evidence
        """
        packed = kernel_array(table)
        pack_in_place(packed.reshape(-1))
        return cls(packed, np.arange(len(packed)))

    @classmethod
    def from_logs(cls, logs: ArrayLike, rows: Ints | None = None) -> "Evidence":
        """From log-likelihoods of any size.

        Parameters
        ----------
        logs : (rows, states)
            Each is finite, or -inf.
        rows : (steps,) array of int, optional
            Each step's row, so that steps which saw the same thing can share one. By default, row t is step t's.

        Returns
        -------
        Evidence
        """
        logs = kernel_array(logs)
        if logs.ndim != 2:
            raise InputError(f"log-likelihoods must have shape (rows, states), not {logs.shape}")
        table, peaks = np.empty(logs.shape), np.empty(len(logs))
        any_tiny = _shift_rows(logs, table, peaks)
        np.exp(table, out=table)
        if any_tiny:
            _restore_tiny(logs, peaks, table)
        if rows is None:
            return cls(table, np.arange(len(table)), peaks)
        try:
            return cls(table, rows, peaks[rows])
        except IndexError:
            raise InputError(f"each step's row must be one of the {len(logs)} rows of log-likelihoods") from None

    @classmethod
    def _of_one_step(cls, likelihoods: ArrayLike, n_states: int) -> "Evidence":
        """Check one step's likelihoods, which may be of any size."""
        row = checks.numbers(likelihoods, "likelihoods")
        if row.shape == (n_states,) and _all_plain(row):
            return cls(row[None], _ONE_STEP)
        with np.errstate(divide="ignore"):
            return cls.from_logs(np.log(checks.likelihoods(row, n_states))[None])

    def logs(self) -> Floats:
        """The log-likelihoods, shape (steps, states)."""
        logs = self._relative_logs()
        return logs if self._log_scales is None else logs + self._log_scales[:, None]

    def relative(self) -> Floats:
        """The likelihoods up to a factor for each step, shape (steps, states). Those below 1e-150 are rounded to 0."""
        return np.maximum(self._table[self._rows], 0)

    def _relative_logs(self) -> Floats:
        """`logs` without the scales, which would round away the states' differences at an extreme reading."""
        return unpacked_logs(self._table[self._rows])

    def _is_impossible(self, step: int) -> bool:
        """Whether no state emits what a step saw."""
        row = self._table[self._rows[step]]
        return not (row[0] or row.any())

    def __repr__(self) -> str:
        return f"Evidence({len(self._rows)} steps x {self._table.shape[-1]} states)"


@kernel
def _all_plain(values: Floats) -> bool:
    plain = 0
    for i in range(len(values)):
        plain += (values[i] == 0) | ((values[i] >= TINY) & (values[i] <= 1))
    return plain == len(values)


@kernel
def _shift_rows(logs: Floats, shifted: Floats, peaks: Floats) -> bool:
    """Take each row's peak off it. `exp` is slow where it underflows, so tiny entries wait for `_restore_tiny`."""
    tiny = 0
    for t in range(len(logs)):
        peak = -np.inf
        for j in range(logs.shape[1]):
            peak = logs[t, j] if logs[t, j] > peak else peak
        peaks[t] = peak = peak if peak > -np.inf else 0.0
        for j in range(logs.shape[1]):
            gap = logs[t, j] - peak
            shifted[t, j] = gap if gap > LOG_TINY else LOG_TINY
            tiny += gap <= LOG_TINY
    return tiny > 0


@kernel
def _restore_tiny(logs: Floats, peaks: Floats, table: Floats) -> None:
    for t in range(len(logs)):
        for j in range(logs.shape[1]):
            gap = logs[t, j] - peaks[t]
            packed = gap if gap > -np.inf else 0.0
            table[t, j] = table[t, j] if gap > LOG_TINY else packed
