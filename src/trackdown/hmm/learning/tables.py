"""Re-estimate tables of probabilities, dense or sparse, from expected counts."""

from typing import Any, TypeVar, cast

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Matrix

_Table = TypeVar("_Table", bound=Matrix)


def reestimated(old: _Table, counts: Any, pseudocount: float) -> _Table:
    """Normalise the rows of `counts`. A zero of `old` stays zero, and a row without counts stays as it was.

    `counts` is dense or sparse as `old` is.
    """
    if pseudocount:
        counts = counts + pseudocount * (old > 0)
    sums = counts.sum(axis=1)
    unseen = sums < 1e-300
    if not isinstance(old, np.ndarray):
        scales = ~unseen / np.where(unseen, 1, sums)
        table = sparse.diags_array(scales) @ counts + sparse.diags_array(1.0 * unseen) @ old
    elif np.count_nonzero(unseen):
        table = np.where(unseen[:, None], old, counts / np.where(unseen, 1, sums)[:, None])
    else:
        table = counts / sums[:, None]
    return cast("_Table", table)


def free_entries(table: Matrix) -> int:
    """The nonzero entries, less one for each row's sum."""
    return int((np.count_nonzero(table) if isinstance(table, np.ndarray) else table.count_nonzero()) - table.shape[0])
