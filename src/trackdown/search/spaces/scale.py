"""What a space's costs imply for its arithmetic: which sums count as equal, and which edges are tiny."""

from bisect import bisect_left

import numpy as np

from trackdown.core.arrays import Floats

_MOST_ROUNDING = 1e-11
# Below this, 1 + rounding is 1.
_NO_ROUNDING = 1e-17
# An edge is tiny if it costs less than this share of the dearest.
_TINY_SHARE = 1e-4


class CostScale:
    """Sums of the same costs in another order differ by rounding, and should tie.

    But what counts as a tie must stay far below any real difference between the costs, even on the longest path.
    """

    def __init__(self, costs: Floats, n_nodes: int) -> None:
        ordered = np.sort(costs)
        n_free = int(ordered.searchsorted(0, "right"))
        self.has_free_edges = n_free > 0
        ordered = ordered[n_free:] if n_free < len(ordered) else np.ones(1)
        gaps = ordered[1:] - ordered[:-1]
        self._distinct = ordered[np.append(True, gaps > 0)]
        self._added: list[float] = []
        self._least, self._most, self._n_nodes = ordered.item(0), ordered.item(-1), n_nodes
        self._gap = float(gaps[gaps > 0].min(initial=self._least))
        self._derive()

    def include(self, cost: float) -> None:
        """Take in a cost that a map has gained."""
        if not cost:
            self.has_free_edges = True
            return
        self._least, self._most = min(self._least, cost), max(self._most, cost)
        if self.rounding > _NO_ROUNDING:
            old, new = int(self._distinct.searchsorted(cost)), bisect_left(self._added, cost)
            beside = self._distinct[max(old - 1, 0) : old + 1].tolist() + self._added[max(new - 1, 0) : new + 1]
            if cost in beside:
                return
            self._added.insert(new, cost)
            self._gap = min(self._gap, cost, *(abs(cost - other) for other in beside))
        self._derive()

    def rounding_beside(self, heuristic: float) -> float:
        """The relative difference within which two sums tie, if a heuristic adds up to this much to them."""
        return min(_MOST_ROUNDING, self._gap / 1000 / (self._most * self._n_nodes + heuristic))

    def _derive(self) -> None:
        self.rounding = self.rounding_beside(0)
        self.tiny_cost = _TINY_SHARE * self._most
        self.has_tiny_edges = self._least < self.tiny_cost
