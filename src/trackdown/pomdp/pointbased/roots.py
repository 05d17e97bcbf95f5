"""The nodes that trials begin at: one for each of the model's openings. The start's bounds are the means of theirs."""

import numpy as np

from trackdown.core.arrays import Array, Floats


class Roots:
    """Their `numbers` among the nodes, and which of them to search from next."""

    def __init__(self, numbers: list[int], probabilities: Floats) -> None:
        self.numbers = np.array(numbers)
        self._probabilities = probabilities
        self._exhausted = np.zeros(len(numbers), np.bool_)

    def bounds(self, nodes: Array) -> tuple[float, float]:
        """The mean lower and upper bounds."""
        lower, upper = nodes["lower"][self.numbers], nodes["upper"][self.numbers]
        return float((self._probabilities * lower).sum()), float((self._probabilities * np.maximum(lower, upper)).sum())

    def most_excess(self, nodes: Array, gap: float) -> int:
        """The node with the most weighted excess gap, of those that can still be improved."""
        excess = self._probabilities * (nodes["upper"][self.numbers] - nodes["lower"][self.numbers] - gap)
        return int(self.numbers[np.where(self._exhausted, -np.inf, excess).argmax()])

    def give_up(self, node: int) -> bool:
        """Note that trials from a node change nothing. Returns whether any other is left."""
        self._exhausted[self.numbers == node] = True
        return not self._exhausted.all()
