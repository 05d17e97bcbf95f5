"""Alpha vectors that are known on some states only, and their products with beliefs.

An alpha vector holds what one way of acting earns from each state. Its product with a belief is what that earns from
the belief, and the best product is a lower bound on the belief's value (Smallwood and Sondik 1973).
"""

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Matrix, Sparse, dense


class AlphaVectors:
    """Each row of `known` is an alpha vector where it has entries, zeros included. Elsewhere it is `floor`.

    One that is `confined` is -inf there instead: its way of acting may take an action that such a state lacks.
    """

    def __init__(self, known: Sparse, floor: Floats, *, confined: bool = False) -> None:
        self._known, self._floor, self._confined = known, floor, confined
        self._by_state = sparse.csr_array(known.T)
        self._partial = known.nnz < known.shape[0] * known.shape[1]
        if self._partial:
            # Many alpha vectors are known on the same block of states, which a random projection tells.
            marks = sparse.csr_array((np.ones(known.nnz), known.indices, known.indptr), known.shape)
            keys = np.asarray(marks @ np.random.default_rng(0).random(len(floor)))
            _, firsts, self._blocks = np.unique(keys, return_index=True, return_inverse=True)
            self._members = sparse.csr_array(marks[firsts].T)
            self._member_floors = sparse.csr_array(self._members * floor[:, None])

    def products(self, weights: Matrix) -> Floats:
        """Every alpha vector's product with each row of `weights`, (rows, alpha vectors)."""
        products = dense(weights @ self._by_state)
        if self._partial:
            held = weights.astype(np.bool_)
            # The floor can be so far down that its rounding swamps the rest, so it is left out where it can be.
            covered = dense(held @ self._members) == held.sum(axis=1)[:, None]
            whole = (weights @ self._floor)[:, None]
            outside = whole - dense(weights @ self._member_floors) - 1e-15 * np.abs(whole)
            products += np.where(covered, 0.0, -np.inf if self._confined else outside)[:, self._blocks]
        return products

    def __getitem__(self, index: int) -> Floats:
        """One alpha vector, on all states."""
        own = slice(*self._known.indptr[index : index + 2])
        alpha_vector = np.full(len(self._floor), -np.inf) if self._confined else self._floor.copy()
        alpha_vector[self._known.indices[own]] = self._known.data[own]
        return alpha_vector
