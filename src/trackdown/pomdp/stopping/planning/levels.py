"""Round alpha vectors to 256 levels in each state, so that a saved policy takes a quarter of the room."""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array


class Levels(NamedTuple):
    """Each state's lowest entry, and the step from one of its levels to the next. Both are float32."""

    lows: Array
    steps: Array

    @classmethod
    def of(cls, alpha_vectors: Array) -> "Levels":
        """The levels that span (n, states) alpha vectors."""
        lows = alpha_vectors.min(axis=0)
        return cls(lows, np.maximum((alpha_vectors.max(axis=0) - lows) / 255, np.float32(1e-6)))

    def encode(self, alpha_vectors: Array) -> Array:
        """The nearest level of each entry, as a byte."""
        codes: Array = np.rint((alpha_vectors - self.lows) / self.steps).astype(np.uint8)
        return codes

    def decode(self, codes: Array) -> Array:
        """The entries that `codes` stand for."""
        alpha_vectors: Array = self.lows + self.steps * codes
        return alpha_vectors
