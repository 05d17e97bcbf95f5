"""A model's observations as one sparse table: the real ones where they can be listed, else a sample."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from trackdown.core.arrays import CSR, Sparse
from trackdown.core.running.threads import spans
from trackdown.pomdp.rows import merge_proportional
from trackdown.pomdp.stopping.problem import StoppingProblem

_MAX_ENTRIES = 1_500_000
_MAX_SYMBOLS_A_STATE = 4000
_SAMPLED_ENTRIES = 300_000
# At a coarseness of 1, a sampled observation rules out the states that it suits this much less than the best.
_UNSUITED = 1e-3


@dataclass(frozen=True, eq=False)
class Channel:
    """``table[symbol, state]`` is the probability of a symbol. `exact` is False if a sample stands in."""

    table: Sparse
    exact: bool
    by_symbol: CSR
    by_state: CSR

    @classmethod
    def of(cls, table: Sparse, exact: bool) -> "Channel":
        """Lay a table out for the kernels."""
        return cls(table, exact, CSR.of(table), CSR.of(sparse.csr_array(table.T)))

    @classmethod
    def build(cls, problem: StoppingProblem, coarseness: float, rng: np.random.Generator) -> "Channel":
        """List the observations if that is affordable, and sample them if not."""
        if (table := listed_observations(problem)) is not None:
            return cls.of(table, exact=True)
        return cls.of(_sampled(problem, coarseness, rng), exact=False)


def listed_observations(problem: StoppingProblem) -> Sparse | None:
    """The (symbols, states) table of all observations, or None if they are too many."""
    listed = problem.hmm.emission.table()
    if listed is None:
        return None
    table = merge_proportional(sparse.csr_array(listed.T))
    return table if table.nnz <= min(_MAX_ENTRIES, _MAX_SYMBOLS_A_STATE * problem.hmm.n_states) else None


def _sampled(problem: StoppingProblem, coarseness: float, rng: np.random.Generator) -> Sparse:
    """Importance sampling: draw from every state in turn, and weigh each draw by all states' likelihoods."""
    n, live = problem.hmm.n_states, problem._full_information.live
    # States that never occur get at most about a tenth of the draws, however many they are.
    shares = np.where(live, max(1, round(10 * (~live).sum() / live.sum())), 1)
    one_round = rng.permutation(np.repeat(np.arange(n), shares))
    states = np.tile(one_round, max(1, max(16 * live.sum(), 8192) // len(one_round)))
    table = sparse.csr_array((0, n))
    for span in spans(len(states), max(1, min(1024, 2**19 // n))):
        rows = problem._sample_evidence(states[span], rng).relative()
        rows /= (rows @ shares)[:, None]
        rows[rows < _UNSUITED * coarseness * (rows * live).max(axis=1, keepdims=True)] = 0
        table = merge_proportional(sparse.csr_array(sparse.vstack([table, sparse.csr_array(rows)])))
        if live[table.indices].sum() > _SAMPLED_ENTRIES or table.nnz > 10 * _SAMPLED_ENTRIES:
            break
    # A state that no draw could have come from gets a symbol that says only this.
    table = sparse.csr_array(sparse.vstack([table, sparse.csr_array(table.sum(axis=0)[None] == 0)]))
    return sparse.csr_array(table / table.sum(axis=0))
