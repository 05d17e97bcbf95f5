"""The policy that the solver builds: value vectors, checked by a look ahead where a decision is close."""

from dataclasses import dataclass

import numpy as np

from trackdown.core.arrays import Array, Floats, Sparse
from trackdown.core.errors import InputError
from trackdown.core.reading import inputs
from trackdown.pomdp.stopping import _backups
from trackdown.pomdp.stopping._backups import Shelves
from trackdown.pomdp.stopping.buckets import shelve
from trackdown.pomdp.stopping.channel import Channel
from trackdown.pomdp.stopping.exact import exact_waiting, look_up
from trackdown.pomdp.stopping.lookahead import Lookahead
from trackdown.pomdp.stopping.policy import StoppingPolicy
from trackdown.pomdp.stopping.problem import StoppingProblem


@dataclass(frozen=True, eq=False)
class Stage:
    """The value of waiting at one chance.

    Vectors fall short at beliefs other than their own. `offset` is the mean shortfall, measured at fresh
    beliefs, and `margin` is half its spread: a decision closer than that looks ahead. Where all beliefs
    could be listed, `listed` has their exact values, and those of any other belief are worked out when asked for.
    """

    vectors: Array
    filed: Sparse
    offset: float = 0.0
    margin: float = 0.0
    listed: Floats | None = None

    def fits(self, n_states: int) -> bool:
        """Whether kernels can read these tables for so many states."""
        vectors = self.vectors
        shaped = vectors.shape == self.filed.shape and vectors.shape[0] > 0 and vectors.shape[1] == n_states
        return bool(shaped and vectors.dtype == np.float32 and vectors.flags.carray)


class PlannedPolicy(StoppingPolicy):
    """Knows the value of waiting at every chance. ``stages[0]`` is for the last chance but one.

    `coarseness`, from 0 to 1, scales every threshold below which a state or an observation is too unlikely to matter.
    """

    def __init__(self, problem: StoppingProblem, channel: Channel, stages: list[Stage], coarseness: float) -> None:
        super().__init__(problem)
        n = problem.hmm.n_states
        if channel.table.shape[1] != n or not all(stage.fits(n) for stage in stages):
            raise InputError("the policy's tables are not those of its problem")
        self.channel, self.stages, self.coarseness = channel, stages, coarseness
        self.sums_exactly = channel.exact
        self.overshoot = sum(max(stage.offset, 0.0) for stage in stages)
        self._shelved: dict[int, Shelves] = {}

    def with_stage(self, stage: Stage) -> "PlannedPolicy":
        """This policy with one more chance to wait at."""
        longer = PlannedPolicy(self.problem, self.channel, [*self.stages, stage], self.coarseness)
        longer._shelved = dict(self._shelved)
        return longer

    def _shelves(self, chances_left: int) -> Shelves:
        if chances_left not in self._shelved:
            stage = self.stages[chances_left - 2]
            offset = stage.offset / self.problem.informed.unit
            self._shelved[chances_left] = shelve(stage.vectors, stage.filed, offset, self.coarseness)
        return self._shelved[chances_left]

    def lookahead(self, chances_left: int) -> Lookahead:
        """The backup from a chance to the next."""
        later = self._shelves(chances_left - 1) if chances_left > 2 else None
        return Lookahead(self.problem, self.channel, later, self.coarseness)

    def waiting(self, beliefs: inputs.TableLike, chances_left: int) -> Floats:
        chances_left = self.problem.read_chances(chances_left, "chances_left", least=2)
        return self._by_vectors(self.problem.read_beliefs(beliefs), chances_left)[0]

    def _by_vectors(self, beliefs: Floats, chances_left: int) -> tuple[Floats, Floats]:
        """The value of waiting, and how much of that float32 may have rounded."""
        informed, shelves = self.problem.informed, self._shelves(chances_left)
        values = np.empty(len(beliefs))
        _backups.waiting_values(beliefs, shelves, _backups.scratch_for(shelves, 0), values)
        values *= informed.unit
        return beliefs @ informed.best + values, 1e-7 * np.abs(values)

    def _waiting_against(self, now: Floats, beliefs: Floats, chances_left: int) -> Floats:
        stage = self.stages[chances_left - 2]
        waiting, rounding = self._by_vectors(beliefs, chances_left)
        close = np.abs(now - waiting) < stage.margin
        exact = np.full(len(beliefs), np.nan)
        if stage.listed is not None:
            exact = look_up(stage.listed, beliefs)
            if (unlisted := np.isnan(exact)).any():
                exact[unlisted] = exact_waiting(self.problem, self.channel, beliefs[unlisted], chances_left)
            close &= np.isnan(exact)
        if close.any():
            waiting[close] = self.lookahead(chances_left).waiting(beliefs[close], rough=True)[0]
        waiting = np.where(np.abs(waiting - now) <= rounding, now, waiting)
        return np.where(np.isnan(exact), waiting, exact)

    def values(self, beliefs: inputs.TableLike, chances_left: int) -> Floats:
        chances_left = self.problem.read_chances(chances_left, "chances_left")
        return self.lookahead(chances_left + 1).next_values(self.problem.read_beliefs(beliefs))

    def mean_next_values(self, beliefs: inputs.TableLike, chances_left: int, rng: np.random.Generator) -> Floats:
        if not self.channel.exact:
            return super().mean_next_values(beliefs, chances_left, rng)
        chances_left = self.problem.read_chances(chances_left, "chances_left", least=2)
        return self.lookahead(chances_left).waiting(self.problem.read_beliefs(beliefs))[0]

    def __repr__(self) -> str:
        return f"PlannedPolicy({sum(len(stage.vectors) for stage in self.stages)} vectors)"
