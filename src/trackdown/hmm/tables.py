"""Re-estimate tables of probabilities, dense or sparse, from expected counts."""

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Matrix


def reestimated(old: Matrix, counts: Matrix, pseudocount: float) -> Matrix:
    """Normalise the rows of `counts`. A zero of `old` stays zero, and a row without counts stays as it was."""
    if pseudocount:
        counts = counts + pseudocount * (old > 0)
    sums = counts.sum(axis=1)
    unseen = sums < 1e-300
    if isinstance(old, np.ndarray):
        if not np.count_nonzero(unseen):
            return counts / sums[:, None]
        return np.where(unseen[:, None], old, counts / np.where(unseen, 1, sums)[:, None])
    return sparse.diags_array(~unseen / np.where(unseen, 1, sums)) @ counts + sparse.diags_array(1.0 * unseen) @ old


def free_entries(table: Matrix) -> int:
    """The nonzero entries, less one for each row's sum."""
    return int((np.count_nonzero(table) if isinstance(table, np.ndarray) else table.count_nonzero()) - table.shape[0])
