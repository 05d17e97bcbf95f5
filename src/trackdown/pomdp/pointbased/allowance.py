"""What setting up a search takes of its memory. The sizes are bytes, measured and rounded up."""

from trackdown.core.errors import InputError
from trackdown.pomdp.memory import Memory
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.pointbased.store import PAGE


class Allowance:
    """Refuses a model as soon as it is clear that its set-up will not fit.

    Attributes
    ----------
    tables
        What stays in use throughout the search, besides its pools.
    freed
        What the set-up lets go of in pieces too small to go back to the system.
    """

    def __init__(self, model: POMDP, horizon: int | None, megabytes: float) -> None:
        self._model, self._megabytes = model, megabytes
        self._steps = 1 if horizon is None else horizon + 1
        self.tables = self.freed = 0

    def check(self, members: int, entries: int) -> None:
        """Take the blocks' members and entries so far."""
        model, steps = self._model, self._steps
        pairs = model.n_states * model.n_actions
        moves = model._transitions.nnz
        self.tables = 12 * moves + 8 * pairs * (steps + 1) + 8 * model.n_states * (steps + 6) + 16 * entries
        self.freed = 400 * members + 20 * entries
        slots = -(-model.n_actions // PAGE) * PAGE
        finding = 350 * members + 90 * entries
        bounding = 60 * moves + 12 * model._emissions.nnz + 60 * pairs
        storing = 8 * pairs * steps + members * steps * (8 * slots + 48 * model.n_actions)
        needed = 1.2 * (self.tables + max(finding, bounding, storing))
        if not Memory(self._megabytes).fits(needed):
            raise InputError(
                f"setting up the search of this model takes at least {needed / 1e6:,.0f} MB, "
                f"and the limit is {self._megabytes:,g}; raise `megabytes`"
            )
