"""Which states are still possible: enough to tell an impossible observation, at far less cost than a belief."""

import numpy as np

from trackdown.pomdp.model import POMDP
from trackdown.pomdp.rows import row_entries

_MOST_REMEMBERED_BYTES = 2**26


class Supports:
    """A support is the bytes of its states' indices, so that each step from one is worked out only once."""

    def __init__(self, model: POMDP) -> None:
        self._model = model
        self.start = np.flatnonzero(model.start).tobytes()
        self._steps: dict[tuple[bytes, int, int], bytes] = {}
        self._size = 0

    def after(self, support: bytes, action: int, observation: int) -> bytes:
        """The next support. It is empty if the observation cannot follow."""
        found = self._steps.get((support, action, observation))
        if found is None:
            found = self._step(support, action, observation)
            if self._size > _MOST_REMEMBERED_BYTES:
                self._steps, self._size = {}, 0
            self._steps[support, action, observation] = found
            self._size += len(found) + 200
        return found

    def _step(self, support: bytes, action: int, observation: int) -> bytes:
        model = self._model
        moves = row_entries(model.moves.indptr, np.frombuffer(support, np.intp) * model.n_actions + action)[1]
        reached = np.unique(model.moves.indices[moves]).astype(np.intp)
        owners, emitted = row_entries(model.emissions.indptr, action * model.n_states + reached)
        after = reached[owners[model.emissions.indices[emitted] == observation]].tobytes()
        return support if after == support else after
