"""Rows of probabilities as a multinomial logit, which makes them free numbers and lets covariates move them.

With the terms z of a step, whose first is 1, the probability in row i and column j is

    A(i, j) = exp(z . beta[i, j]) / sum over k of exp(z . beta[i, k])

One entry of each row is the reference, and has beta = 0. A zero is no entry, and so stays zero. Where entry (i, j) is
counted c(i, j) times, the log-likelihood has the gradient z * (c(i, j) - A(i, j) * sum over k of c(i, k)).

Source: Zucchini, MacDonald and Langrock, "Hidden Markov Models for Time Series" (2016), sections 3.3 and 10.2.
"""

from copy import copy

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Matrix

_ONLY_THE_INTERCEPT = np.ones(1)
_LARGEST_LOGIT = 690  # Its odds still fit in a float.


class Logits:
    """The nonzero entries of a `table`, in `rows` and `columns`. Those that are `free` have `coefficients`.

    The coefficients are (terms, free entries), and begin with no effect of the `n_slopes` covariates. With covariates,
    a row's reference is on the diagonal, so that a coefficient is that of a switch. Without, it is the row's largest.
    """

    def __init__(self, table: Matrix, n_slopes: int = 0) -> None:
        self.shape, self._is_sparse = table.shape, not isinstance(table, np.ndarray)
        places: tuple[Array, ...] = table.nonzero()
        self.rows, self.columns = places
        values = self.entries(table)
        self._firsts = np.searchsorted(self.rows, np.arange(self.shape[0]))
        rank = values + (self.rows == self.columns) * bool(n_slopes)
        references = np.lexsort((-rank, self.rows))[self._firsts]
        self.free = np.delete(np.arange(len(values)), references)
        self.coefficients = np.zeros((1 + n_slopes, len(self.free)))
        logs = np.log(values)
        self.coefficients[0] = (logs - logs[references][self.rows])[self.free]

    @classmethod
    def of(cls, coefficients: Floats) -> "Logits":
        """From what `as_array` returned."""
        intercepts = coefficients[0]
        odds = np.exp(np.maximum(intercepts - intercepts.max(axis=1, keepdims=True), -_LARGEST_LOGIT))
        logits = cls(np.where(intercepts > -np.inf, odds, 0.0), len(coefficients) - 1)
        entries = coefficients[:, logits.rows, logits.columns]
        references = np.delete(entries, logits.free, axis=1)
        return logits.at((entries - references[:, logits.rows])[:, logits.free])

    def as_array(self) -> Floats:
        """The coefficients, indexed [term, row, column]. The intercept of a zero is -inf."""
        array = np.zeros((len(self.coefficients), *self.shape))
        array[0] = -np.inf
        array[0, self.rows, self.columns] = 0
        array[:, self.rows[self.free], self.columns[self.free]] = self.coefficients
        return array

    def at(self, vector: Floats) -> "Logits":
        """With other coefficients."""
        other = copy(self)
        other.coefficients = vector.reshape(self.coefficients.shape)
        return other

    def probabilities(self, terms: Floats | None = None) -> Floats:
        """Of each entry, at each row of `terms`. Without those, where all covariates are zero."""
        terms = _ONLY_THE_INTERCEPT if terms is None else terms
        logits = np.zeros((len(self.rows), *terms.shape[:-1]))
        logits[self.free] = self.coefficients[: terms.shape[-1]].T @ terms.T
        if logits.max(initial=0) > _LARGEST_LOGIT:
            # Lower such a row as a whole, but for what would underflow: no entry may become impossible.
            excess = np.maximum(np.maximum.reduceat(logits, self._firsts) - _LARGEST_LOGIT, 0)[self.rows]
            logits = np.maximum(logits - excess, np.minimum(logits, 0))
        odds = np.exp(logits)
        return np.asarray(odds / self._row_sums(odds)).T

    def _row_sums(self, values: Floats) -> Floats:
        """For each entry, the sum of its row's `values`. They may have a column for each step."""
        if values.ndim == 1:
            return np.add.reduceat(values, self._firsts)[self.rows]
        is_in_row = 1.0 * (self.rows == np.arange(self.shape[0])[:, None])
        return np.asarray(is_in_row @ values)[self.rows]

    def table(self, probabilities: Floats) -> Matrix:
        """The entries' probabilities in their places. With a row of them for each step, a dense table for each."""
        if self._is_sparse and probabilities.ndim == 1:
            return sparse.csr_array((probabilities, (self.rows, self.columns)), self.shape)
        table = np.zeros((*probabilities.shape[:-1], *self.shape))
        table[..., self.rows, self.columns] = probabilities
        return table

    def entries(self, table: Matrix) -> Floats:
        """The opposite of `table`."""
        if isinstance(table, np.ndarray):
            return table[..., self.rows, self.columns]
        return np.asarray(table[self.rows, self.columns])

    def gradient(self, probabilities: Floats, counts: Floats, terms: Floats | None = None) -> Floats:
        """Of ``sum(counts * log(probabilities))`` in the coefficients, as a vector."""
        totals = self._row_sums(counts.T)
        surplus: Floats = (counts.T - probabilities.T * totals)[self.free]
        return surplus if terms is None else (surplus @ terms).T.ravel()

    def evenly(self) -> Floats:
        """Counts that share one visit to each row among its entries."""
        return 1 / np.bincount(self.rows)[self.rows]
