"""States that emit one of finitely many symbols."""

from collections.abc import Hashable, Iterable, Set
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core import checks
from trackdown.core.arrays import Array, Floats, Ints, Matrix, MatrixLike, frozen, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.jit import lean
from trackdown.core.labels import Labels
from trackdown.core.sampling import RowSampler
from trackdown.hmm.emissions.base import Family, built_in
from trackdown.hmm.evidence import Evidence, unpacked_logs
from trackdown.hmm.tables import free_entries, reestimated


@built_in
class Categorical(Family):
    """Symbols drawn from a row of `probabilities`, which is (states, symbols), dense or sparse.

    Observations are symbol indices, or the names in `symbols` if those are given.
    None, NaN and masked entries are missing.
    """

    def __init__(self, probabilities: MatrixLike, *, symbols: Iterable[Hashable] | None = None) -> None:
        self.probabilities = frozen(checks.stochastic(probabilities, "emission"))
        self.n_states = self.probabilities.shape[0]
        self._missing: int = self.probabilities.shape[1]
        self.symbols = Labels("symbol", self._missing, symbols)

    def prepare(self, observations: Any) -> Ints:
        named = self.symbols.named
        if named and not isinstance(observations, np.ndarray):
            observations = np.fromiter(observations, object)
        try:
            given = np.asanyarray(observations)
        except ValueError:
            raise InputError("observations must be one flat sequence; join several, and pass `lengths`") from None
        if given.ndim == 2 and given.shape[1] == 1:
            given = given[:, 0]
        if given.ndim != 1:
            raise InputError(f"observations must hold one symbol a step, but have shape {given.shape}")
        if named or given.dtype.kind not in "iubf" or type(given) is not np.ndarray:
            return np.fromiter((self._code(item, step) for step, item in enumerate(given.tolist())), np.intp)
        # On a short sequence, argmin and argmax have less overhead than min and max.
        if (
            given.dtype.kind != "f"
            and given.size
            and given[given.argmin()] >= 0
            and given[given.argmax()] < self._missing
        ):
            return given
        absent = np.isnan(given)
        valid = absent | ((given >= 0) & (given < self._missing) & (np.floor(given) == given))
        if not valid.all():
            self._code(given[step := int(valid.argmin())], step)
        return np.where(absent, self._missing, given).astype(np.intp)

    def _code(self, symbol: Any, step: int) -> int:
        if _is_missing(symbol):
            return self._missing
        try:
            return self.symbols.index(symbol)
        except InputError as error:
            hint = (
                "join sequences, and pass `lengths`" if isinstance(symbol, list) else "None or NaN marks a missing one"
            )
            raise InputError(f"step {step}: {error} ({hint})") from None

    @cached_property
    def _by_symbol(self) -> Matrix:
        """A row of likelihoods for each symbol, and one of ones for a missing symbol."""
        ones = np.ones((1, self.n_states))
        if isinstance(self.probabilities, np.ndarray):
            return Evidence.from_probabilities(np.vstack([self.probabilities.T, ones]).copy()).table
        return sparse.csr_array(sparse.vstack([self.probabilities.T, sparse.csr_array(ones)]))

    def evidence(self, observations: Array) -> Evidence:
        if isinstance(self._by_symbol, np.ndarray):
            return Evidence(self._by_symbol, kernel_array(observations, np.intp))
        seen, rows = np.unique(observations.astype(np.intp), return_inverse=True)
        return Evidence(Evidence.from_probabilities(self._by_symbol[seen].toarray()).table, rows)

    def log_likelihoods(self, observations: Array) -> Floats:
        return self.evidence(observations).logs()

    @cached_property
    def _logs_by_symbol(self) -> Floats:
        return unpacked_logs(self._by_symbol)

    def log_table(self, observations: Array) -> tuple[Floats, Ints]:
        table, rows, _ = self.evidence(observations)
        return self._logs_by_symbol if table is self._by_symbol else unpacked_logs(table), rows

    @cached_property
    def _sampler(self) -> RowSampler:
        return RowSampler(self.probabilities)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        drawn = self._sampler.draw(states, rng)
        return np.fromiter(self.symbols, object)[drawn] if self.symbols.named else drawn

    def table(self) -> Matrix:
        return self.probabilities

    def expected(self, beliefs: Floats) -> Floats:
        """The chance of each symbol, shape (n, symbols)."""
        return np.asarray(beliefs @ self.probabilities)

    def arguments(self) -> dict[str, Any]:
        return {"probabilities": self.probabilities, "symbols": self.symbols.given()}

    def free_parameters(self) -> dict[str, int]:
        return {"probabilities": free_entries(self.probabilities)}

    def statistics(self, observations: Array, posteriors: Floats) -> Array:
        table = self._by_symbol
        rows = kernel_array(observations, np.intp)
        if isinstance(table, np.ndarray):
            counts = np.zeros(table.shape)
            _count_dense(rows, posteriors, counts)
        else:
            counts = np.zeros(table.nnz)
            _count_sparse(rows, posteriors, table.indptr, table.indices, counts)
        return counts

    def updated(self, statistics: Array, frozen: Set[str], pseudocount: float) -> "Categorical":
        if "probabilities" in frozen:
            return self
        table, counts = self._by_symbol, statistics
        if not isinstance(table, np.ndarray):
            counts = sparse.csr_array((counts, table.indices, table.indptr), table.shape)
        return Categorical(reestimated(self.probabilities, counts[:-1].T, pseudocount), symbols=self.symbols)

    @classmethod
    def guess(cls, observations: Any, n_states: int, rng: np.random.Generator) -> "Categorical":
        """A random start for fitting: the symbols' frequencies, tilted differently in each state."""
        listed = observations.ravel().tolist() if isinstance(observations, np.ndarray) else observations
        seen = {symbol: None for symbol in listed if not _is_missing(symbol)}
        if not seen:
            raise InputError("all observations are missing")
        indices = all(isinstance(symbol, Real) and 0 <= float(symbol) <= 65_535 and symbol % 1 == 0 for symbol in seen)
        size = int(max(seen)) + 1 if indices else len(seen)
        blank = cls(np.full((1, size), 1 / size), symbols=None if indices else sorted(seen, key=str))
        weights = np.bincount(blank.prepare(observations), minlength=size + 1)[:size] + 0.01
        weights = weights * rng.gamma(2.0, size=(n_states, size))
        return cls(weights / weights.sum(axis=1, keepdims=True), symbols=blank.symbols)

    def __repr__(self) -> str:
        return f"Categorical({len(self.symbols)} symbols)"


def _is_missing(symbol: Any) -> bool:
    if isinstance(symbol, float | np.floating):
        return bool(np.isnan(symbol))
    return symbol is None or type(symbol).__name__ == "NAType"  # pandas's, which need not be installed.


@lean
def _count_dense(rows: Ints, posteriors: Floats, counts: Floats) -> None:
    for t in range(len(rows)):
        row = np.uint64(rows[t])
        for state in range(posteriors.shape[1]):
            counts[row, state] += posteriors[t, state]


@lean
def _count_sparse(rows: Ints, posteriors: Floats, starts: Array, states: Array, counts: Floats) -> None:
    for t in range(len(rows)):
        for entry in range(starts[rows[t]], starts[rows[t] + 1]):
            counts[entry] += posteriors[t, states[entry]]
