"""States that emit one of finitely many symbols."""

from collections.abc import Hashable, Iterable, Mapping, Set
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core.arrays import CSR, Array, Bools, Floats, Ints, Matrix, dense, frozen, kernel_array
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel
from trackdown.core.labels import Labels
from trackdown.core.numerics.sampling import RowSampler
from trackdown.core.reading import checks, inputs
from trackdown.core.reading.inputs import TableLike
from trackdown.hmm.emissions.base import Block, Family, LogTable, Parameter, built_in, checked_posteriors, evidence_of
from trackdown.hmm.emissions.evidence import Evidence
from trackdown.hmm.forecasts import Forecast
from trackdown.hmm.inference.packed import unpacked_logs
from trackdown.hmm.learning.tables import free_entries, reestimated
from trackdown.hmm.reading.containers import Observations, is_missing, row_columns, steps_of, table_columns
from trackdown.hmm.reading.indices import checked_indices
from trackdown.hmm.reading.labelling import axis_labels, plain_distributions, reordering

_SHORT = 5  # A list of so few symbols is looked up one by one, which is quicker than an array's checks.
_NO_CODE = 255
_SIMPLE = {int, str, np.int64}


@built_in("probabilities", "symbols")
class Categorical(Family):
    """Each state emits one of finitely many symbols. None, NaN and masked entries are missing.

    Parameters
    ----------
    probabilities : (states, symbols), dense or SciPy sparse
        Each row sums to 1.
    symbols : iterable, optional
        The names that observations use. By default they are the labels of the table's columns, or else its indices.

    Attributes
    ----------
    probabilities : (states, symbols) array or sparse array
    symbols : Labels
    """

    probabilities: Matrix
    symbols: Labels

    def __init__(self, probabilities: TableLike, *, symbols: Iterable[Hashable] | None = None) -> None:
        table: Matrix | None = plain_distributions(probabilities, 2)
        if table is not None:
            self._states, labels = None, axis_labels("symbol", symbols, None)
        else:
            self._states = axis_labels("state", None, inputs.names_on(probabilities))
            labels = axis_labels("symbol", symbols, inputs.names_on(probabilities, 1))
            arranged = inputs.arranged(probabilities, [self._states, labels], "emission", fill=0.0)
            table = frozen(checks.stochastic(arranged, "emission"))
        n_states, n_symbols = table.shape
        self._missing: int = n_symbols
        if labels is None or len(labels) != n_symbols:
            labels = Labels("symbol", n_symbols, labels)
        # Past the guard of `built_in`, which would add a tenth to the building of a small model.
        vars(self).update(n_states=n_states, probabilities=table, symbols=labels)

    def _state_labels(self) -> list[Labels]:
        return [self._states] if self._states else []

    def _over(self, states: Labels) -> "Categorical":
        order = reordering(self._states, states, "the emission")
        if order is None:
            return self
        arranged = type(self)(self.probabilities[order], symbols=self.symbols)
        arranged._states = states
        return arranged

    def prepare(self, observations: Observations) -> Ints:
        if type(observations) is str and (codes := self._spelt(observations)) is not None:
            return codes
        given = _symbols_of(observations)
        if type(given) is list:
            return np.array([self._code(symbol, step) for step, symbol in enumerate(given)], np.intp)
        if self.symbols.named:
            distinct, firsts, which = np.unique(given, return_index=True, return_inverse=True)
            return np.array(list(map(self._code, distinct.tolist(), firsts)), np.intp)[which]
        # On a short sequence, argmin and argmax have less overhead than min and max.
        if (
            given.dtype.kind != "f"
            and given.size
            and given[given.argmin()] >= 0
            and given[given.argmax()] < self._missing
        ):
            return given  # type: ignore[no-any-return]
        absent = np.isnan(given)
        valid = absent | ((given >= 0) & (given < self._missing) & (np.floor(given) == given))
        if not valid.all():
            self._code(given[step := int(valid.argmin())], step)
        return np.where(absent, self._missing, given).astype(np.intp)

    def _spelt(self, text: str) -> Array | None:
        """The codes of a string's letters, by a table of bytes. None if it has a letter that is not in the table."""
        try:
            codes = text.encode("latin-1").translate(self._codes_of_bytes)
        except UnicodeEncodeError:
            return None
        return None if _NO_CODE in codes else np.frombuffer(codes, np.uint8)

    @cached_property
    def _codes_of_bytes(self) -> bytes:
        fits = self._missing < _NO_CODE
        letters = map(chr, range(256))
        return bytes(self.symbols.index(letter) if fits and letter in self.symbols else _NO_CODE for letter in letters)

    def _code(self, symbol: Any, step: int) -> int:
        if type(symbol) not in _SIMPLE and is_missing(symbol):
            return self._missing
        try:
            return self.symbols.index(symbol)
        except InputError as error:
            if isinstance(symbol, Hashable):
                raise InputError(f"step {step}: {error} (None or NaN marks a missing one)") from None
            raise InputError(f"step {step}: a {type(symbol).__name__} is no symbol") from None

    def observed(self, observations: Array) -> Bools:
        return np.asarray(observations != self._missing)

    def _codes(self, observations: Array) -> Ints:
        """For methods that take prepared observations, and that a user may call with others."""
        if getattr(observations, "ndim", 0) != 1:
            raise InputError("prepared observations are an array with one code a step; use `prepare`")
        return checked_indices(observations, self._missing + 1, "prepared observations")

    @cached_property
    def _by_symbol(self) -> Matrix:
        """A row of likelihoods for each symbol, and one of ones for a missing symbol."""
        ones = np.ones((1, self.n_states))
        if isinstance(self.probabilities, np.ndarray):
            return Evidence.from_probabilities(np.vstack([self.probabilities.T, ones]).copy())._table
        return sparse.csr_array(sparse.vstack([self.probabilities.T, sparse.csr_array(ones)]))

    @cached_property
    def _emitters(self) -> CSR:
        """A sparse `_by_symbol`, for the kernel."""
        return CSR.of(self._by_symbol)

    def evidence(self, observations: Array) -> Evidence:
        if isinstance(self._by_symbol, np.ndarray):
            return Evidence(self._by_symbol, kernel_array(observations, np.intp))
        seen, rows = np.unique(observations.astype(np.intp), return_inverse=True)
        return Evidence(Evidence.from_probabilities(self._by_symbol[seen].toarray())._table, rows)

    def log_likelihoods(self, observations: Array) -> Floats:
        return self.evidence(self._codes(observations)).logs()

    @cached_property
    def _logs_by_symbol(self) -> Floats:
        return unpacked_logs(dense(self._by_symbol))

    def _log_table(self, observations: Array) -> LogTable:
        if type(self) is Categorical and type(self.probabilities) is np.ndarray:
            return LogTable(self._logs_by_symbol, kernel_array(observations, np.intp), None, 0.0)
        evidence = evidence_of(self, observations)
        return LogTable(unpacked_logs(evidence._table), evidence._rows, evidence._log_scales, 0.0)

    @cached_property
    def _sampler(self) -> RowSampler:
        return RowSampler(self.probabilities)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        drawn = self._sampler.draw(checked_indices(states, self.n_states, "states"), rng)
        return np.fromiter(self.symbols, object)[drawn] if self.symbols.named else drawn

    def table(self) -> Matrix:
        return self.probabilities

    def expected(self, beliefs: Floats) -> Forecast:
        """The probability of each symbol, shape (n, symbols)."""
        return Forecast._of(np.asarray(beliefs @ self.probabilities), self.symbols)

    def arguments(self) -> dict[str, object]:
        return {"probabilities": self.probabilities, "symbols": self.symbols.given()}

    def free_parameters(self) -> dict[str, int]:
        return {"probabilities": free_entries(self.probabilities)}

    def _parameters(self, states: Labels) -> list[Parameter]:
        return [("probabilities", self.probabilities, [states, self.symbols])]

    def statistics(self, observations: Array, posteriors: Floats) -> Array:
        table = self._by_symbol
        rows = self._codes(observations)
        posteriors = checked_posteriors(posteriors, len(rows), self.n_states)
        counts: Floats
        if isinstance(table, np.ndarray):
            counts = np.zeros(table.shape)
            _count_dense(rows, posteriors, counts)
        else:
            counts = np.zeros(table.nnz)
            _count_sparse(rows, posteriors, self._emitters, counts)
        return counts

    def updated(self, statistics: Array, frozen: Set[str], pseudocount: float) -> "Categorical":
        if "probabilities" in frozen:
            return self
        counts = self._scores(statistics)["probabilities"]
        return self._with_values({"probabilities": reestimated(self.probabilities, counts, pseudocount)})

    def _blocks(self) -> dict[str, Block]:
        return {"probabilities": Block(self.probabilities, "simplex", ["state", self.symbols])}

    def _with_values(self, values: Mapping[str, Matrix]) -> "Categorical":
        other = Categorical(values["probabilities"], symbols=self.symbols)
        other._states = self._states
        return other

    def _scores(self, statistics: Array) -> dict[str, Matrix]:
        table = self._by_symbol
        counts: Any = statistics
        if not isinstance(table, np.ndarray):
            counts = sparse.csr_array((statistics, table.indices, table.indptr), table.shape)
        return {"probabilities": counts[:-1].T}

    @classmethod
    def guess(cls, observations: Observations, n_states: int, rng: np.random.Generator) -> "Categorical":
        """A random start for fitting: the symbols' frequencies, tilted differently in each state."""
        seen = _distinct(list(set(observations)) if type(observations) is str else _symbols_of(observations))
        size = len(seen)
        blank = cls(np.full((1, size), 1 / size), symbols=None if seen == list(range(size)) else seen)
        weights = np.bincount(blank.prepare(observations), minlength=size + 1)[:size] + 0.01
        weights = weights * rng.gamma(2.0, size=(n_states, size))
        return cls(weights / weights.sum(axis=1, keepdims=True), symbols=blank.symbols)

    def __repr__(self) -> str:
        return f"Categorical({counted(len(self.symbols), 'symbol')})"


def _symbols_of(observations: Any) -> Any:
    """One symbol a step: as an array where all are numbers, and else as a list."""
    if type(observations) is np.ndarray and observations.ndim == 1 and observations.dtype.kind in "iubf":
        return observations
    columns, given = None, observations
    if type(given) is not list:
        columns = table_columns(observations)
        given = None if columns else steps_of(observations)
    if type(given) is list:
        if len(given) < _SHORT and _SIMPLE.issuperset(map(type, given)):
            return given
        kinds = set(map(type, given))
        if kinds == {int}:
            try:
                return np.fromiter(given, np.intp, len(given))
            except OverflowError:
                return given
        if kinds <= {float, np.float64} or kinds == {np.int64}:
            return np.array(given)
        if all(kind.__hash__ for kind in kinds):
            return given
        if not (columns := row_columns(given)):
            return [_only_entry(step) for step in given]
    if columns:
        if len(columns) > 1:
            raise InputError(f"observations must hold one symbol a step, but have the columns {list(columns)}")
        return _symbols_of(*columns.values())
    return _flat(given)


def _flat(given: Any) -> Any:
    if given.shape[1:] not in ((), (1,)):
        raise InputError(
            f"observations must hold one symbol a step, but have shape {given.shape}; pass several sequences as a list"
        )
    flat = np.ravel(given)
    return flat if type(flat) is np.ndarray and flat.dtype.kind in "iubf" else flat.tolist()


def _only_entry(step: Any) -> Any:
    """A row of a single column as its symbol."""
    step = step.tolist() if isinstance(step, np.ndarray) and step.size == 1 else step
    return step[0] if isinstance(step, list) and len(step) == 1 else step


def _distinct(symbols: Any) -> list[Any]:
    """The symbols that occur, in order. Whole numbers that a gap has turned into floats are turned back."""
    listed = symbols if type(symbols) is list else np.unique(symbols).tolist()
    try:
        seen = [symbol for symbol in set(listed) if not is_missing(symbol)]
    except TypeError:
        raise InputError("observations must hold one symbol a step, or be a list of such sequences") from None
    if not seen:
        raise InputError("all observations are missing")
    if not all(isinstance(symbol, Real) for symbol in seen):
        return sorted(seen, key=str)
    return sorted(int(symbol) if float(symbol).is_integer() else symbol for symbol in seen)


@kernel(work=lambda rows, posteriors, counts: posteriors.size)
def _count_dense(rows: Ints, posteriors: Floats, counts: Floats) -> None:
    for t in range(len(rows)):
        row = np.uint64(rows[t])
        for state in range(posteriors.shape[1]):
            counts[row, state] += posteriors[t, state]


def _work_of_sparse_counts(rows: Ints, posteriors: Floats, emitters: CSR, counts: Floats) -> float:
    return float(np.diff(emitters.indptr)[rows].sum()) + len(rows)


@kernel(work=_work_of_sparse_counts)
def _count_sparse(rows: Ints, posteriors: Floats, emitters: CSR, counts: Floats) -> None:
    for t in range(len(rows)):
        for entry in range(emitters.indptr[rows[t]], emitters.indptr[rows[t] + 1]):
            counts[entry] += posteriors[t, emitters.indices[entry]]
