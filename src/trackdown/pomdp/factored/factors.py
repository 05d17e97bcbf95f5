"""The tables of a dynamic Bayesian network, each with one row for each combination of its parents' values.

A faulty row is refused only if the model uses it. So a rule need make no sense for an action that is not available,
or that ends the episode.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Ints, Sparse
from trackdown.core.errors import InputError
from trackdown.core.reading.checks import SUM_TOLERANCE
from trackdown.pomdp.factored.variables import Space, Variable


@dataclass(frozen=True, eq=False)
class Table:
    """One number or flag a row. `title` is what messages call it."""

    title: str
    parents: Space
    entries: Array

    def at(self, rows: Ints) -> Array:
        """The entries in some rows."""
        entries = self.entries[rows]
        if not (finite := np.isfinite(entries)).all():
            row = rows[finite.argmin()]
            raise InputError(f"{self.title}{self.parents.where(row)} is {self.entries[row]}, and must be finite")
        return entries

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""
        return self.entries.nbytes


class Conditional:
    """The distribution of a variable, given its parents.

    It takes over `rows`, and rescales those that miss 1 by rounding. `strays` has the rows that led to a value
    that the variable lacks, and those values.
    """

    def __init__(
        self, title: str, parents: Space, variable: Variable, rows: Sparse, strays: tuple[Ints, Array] | None = None
    ) -> None:
        self.title, self.parents, self.variable, self.rows = title, parents, variable, rows
        self._strays = strays or (np.zeros(0, np.intp), np.zeros(0))
        rows.eliminate_zeros()
        sums = rows @ np.ones(variable.size)
        faulty = ~(np.abs(sums - 1) <= SUM_TOLERANCE)
        faulty[np.searchsorted(rows.indptr, np.flatnonzero(rows.data < 0), "right") - 1] = True
        faulty[self._strays[0]] = True
        self._faulty = faulty if faulty.any() else None
        sums[faulty] = 1
        if (sums != 1).any():
            rows.data /= np.repeat(sums, np.diff(rows.indptr))

    @classmethod
    def of_dense(cls, title: str, parents: Space, variable: Variable, table: Floats) -> "Conditional":
        """From an array with an axis for each parent, and a last one for the variable."""
        table = table.reshape(parents.size, variable.size)
        return cls(title, parents, variable, compressed(table, np.arange(variable.size), variable.size))

    @cached_property
    def is_certain(self) -> bool:
        """Whether each row has exactly one value."""
        return self.rows.nnz == self.parents.size and bool(np.diff(self.rows.indptr).all())

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""
        return self.rows.data.nbytes + self.rows.indices.nbytes + self.rows.indptr.nbytes

    def check(self, rows: Ints) -> None:
        """Refuse the first of these rows that is no distribution."""
        if self._faulty is not None and (faulty := self._faulty[rows]).any():
            row = rows[faulty.argmax()]
            raise InputError(f"{self.title}{self.parents.where(row)} {self._fault(row)}")

    def _fault(self, row: int) -> str:
        values = self.variable.values
        stray_rows, strays = self._strays
        if row in stray_rows:
            return f"gives {strays[stray_rows == row].tolist()[0]!r}, which is not among its values: {values}"
        entries = slice(self.rows.indptr[row], self.rows.indptr[row + 1])
        probabilities = self.rows.data[entries]
        if not (valid := probabilities >= 0).all():
            value = values[self.rows.indices[entries][valid.argmin()]]
            return f"gives {value!r} the probability {probabilities[valid.argmin()]}"
        return f"has probabilities that sum to {sum(probabilities.tolist()):.9g}, not 1"


def compressed(probabilities: Floats, columns: Array, n_columns: int) -> Sparse:
    """Sparse rows from (rows, outcomes) probabilities, and each outcome's column in a shape that broadcasts to it."""
    possible = probabilities != 0
    indptr = np.zeros(len(probabilities) + 1, np.int32)
    np.cumsum(np.einsum("ij->i", possible, dtype=np.int32), out=indptr[1:])
    indices = np.broadcast_to(columns.astype(np.int32), probabilities.shape)[possible]
    return sparse.csr_array((probabilities[possible], indices, indptr), (len(probabilities), n_columns))
