"""Linear systems of Markov chains."""

import numpy as np
import pytest
from scipy import sparse

from trackdown.core.numerics import linear


@pytest.mark.parametrize("n", [6, 600])
def test_long_run_shares_across_rare_links(n):
    """A walk's shares are in proportion to the weights of its links."""
    weights = np.where(np.arange(n - 1) == n // 3, 1e-15, np.arange(1.0, n))
    links = sparse.diags_array([weights, weights], offsets=[-1, 1])
    chain = sparse.csr_array(sparse.diags_array(1 / links.sum(axis=1)) @ links)
    np.testing.assert_allclose(linear.long_run(chain, np.eye(n)[0]), links.sum(axis=1) / links.sum(), rtol=1e-9)
