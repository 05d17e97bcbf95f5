"""States that emit one of finitely many symbols."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core import checks
from trackdown.core.arrays import Array, Floats, Ints, Matrix, MatrixLike, frozen, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.sampling import RowSampler
from trackdown.hmm.emissions.base import Emission
from trackdown.hmm.evidence import Evidence


class Categorical(Emission):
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
        if given.dtype.kind != "f" and given.size and given.min() >= 0 and given.max() < self._missing:
            return given
        absent = np.isnan(given)
        valid = absent | ((given >= 0) & (given < self._missing) & (np.floor(given) == given))
        if not valid.all():
            self._code(given[step := int(valid.argmin())], step)
        return np.where(absent, self._missing, given).astype(np.intp)

    def _code(self, symbol: Any, step: int) -> int:
        if symbol is None or (isinstance(symbol, float) and symbol != symbol):
            return self._missing
        try:
            return self.symbols.index(symbol)
        except InputError as error:
            raise InputError(f"step {step}: {error} (None or NaN marks a missing one)") from None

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
    def _sampler(self) -> RowSampler:
        return RowSampler(self.probabilities)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        drawn = self._sampler.draw(states, rng)
        return np.fromiter(self.symbols, object)[drawn] if self.symbols.named else drawn

    def table(self) -> Matrix:
        return self.probabilities

    def __repr__(self) -> str:
        return f"Categorical({len(self.symbols)} symbols)"
