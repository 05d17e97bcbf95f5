"""A model's observations as one sparse table: the real ones where they can be listed, else a sample."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Rows, Sparse, kernel_rows
from trackdown.core.threads import spans
from trackdown.hmm import Emission
from trackdown.pomdp.rows import merge_proportional, normalised

_MAX_ENTRIES = 1_500_000
_MAX_SYMBOLS_A_STATE = 4000
_SAMPLED_ENTRIES = 300_000


@dataclass(frozen=True, eq=False)
class Channel:
    """``table[symbol, state]`` is the chance of a symbol. `exact` is False if a sample stands in."""

    table: Sparse
    exact: bool
    by_symbol: Rows
    by_state: Rows

    @classmethod
    def of(cls, table: Sparse, exact: bool) -> "Channel":
        """Lay a table out for the kernels."""
        return cls(table, exact, kernel_rows(table), kernel_rows(sparse.csr_array(table.T)))

    @classmethod
    def build(cls, emission: Emission, rng: np.random.Generator) -> "Channel":
        """List the emission's observations if that is affordable, and sample them if not."""
        listed = emission.table()
        if listed is not None:
            table = merge_proportional(sparse.csr_array(listed.T))
            if table.nnz <= min(_MAX_ENTRIES, _MAX_SYMBOLS_A_STATE * emission.n_states):
                return cls.of(table, exact=True)
        return cls.of(_sampled(emission, rng), exact=False)


def _sampled(emission: Emission, rng: np.random.Generator) -> Sparse:
    """Importance sampling: draw from every state in turn, and weigh each draw by all states' likelihoods."""
    n = emission.n_states
    states = np.tile(rng.permutation(n), max(16, 8192 // n))
    table = sparse.csr_array((0, n))
    for span in spans(len(states), max(1, min(1024, 2**19 // n))):
        rows = normalised(emission.evidence(emission.prepare(emission.sample(states[span], rng))).relative())
        rows[rows < 1e-3 * rows.max(axis=1, keepdims=True)] = 0
        table = merge_proportional(sparse.csr_array(sparse.vstack([table, sparse.csr_array(rows)])))
        if table.nnz > _SAMPLED_ENTRIES:
            break
    # A state that no draw could have come from gets a symbol that says only this.
    table = sparse.csr_array(sparse.vstack([table, sparse.csr_array(table.sum(axis=0)[None] == 0)]))
    return sparse.csr_array(table / table.sum(axis=0))
