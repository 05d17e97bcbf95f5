"""One chance's value function V, and the Bellman backup that leads to it from the chance before."""

from copy import copy
from functools import cached_property

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats
from trackdown.pomdp.stopping.planning import backups, search
from trackdown.pomdp.stopping.planning.approximation import Approximation
from trackdown.pomdp.stopping.planning.buckets import fill_buckets
from trackdown.pomdp.stopping.problem import StoppingProblem

# At a coarseness of 1, a plan is chosen without the states that are this much less likely than the likeliest. It is no
# round number, so that beliefs of simple fractions do not sit on it.
_NEGLIGIBLE = 0.0101321
# At a coarseness of 1, a rough look ahead skips states this many times less likely than under a uniform belief.
_RARITY = 30
# At a coarseness of 1, observations less probable than this are sampled. The noise is well below a value's own error.
_LIGHT = 3e-3
# Where a mean need not be precise, up to these are. Its noise grows in proportion.
_LIGHT_FOR_ONE_DRAW, _HEAVIEST_LIGHT = 0.08, 0.02
# An alpha vector serves other beliefs too, for which other observations are the probable ones.
_LIGHT_IN_BACKUPS = 1.5e-4


class ValueFunction:
    """The better of stopping and of waiting, which `buckets` values. At the last chance they are None."""

    def __init__(self, problem: StoppingProblem, approximation: Approximation, buckets: search.Buckets | None) -> None:
        n_states = problem.hmm.n_states
        self._channel, self._baseline = approximation.channel, approximation.baseline
        self._transition = problem.hmm.chain.matrix()
        self._arrivals = self._transition.T
        self._live = problem._full_information.live
        self._rare = approximation.coarseness / (_RARITY * n_states)
        self._coarseness = approximation.coarseness
        self._choices = search.Choices(
            rewards=problem._reward_rows,
            stop_vectors=self._baseline.stop_vectors,
            baseline=self._baseline.values,
            unit=self._baseline.unit,
            may_wait=buckets is not None,
            negligible=_NEGLIGIBLE * max(approximation.coarseness, 1e-30),
        )
        if buckets is None:  # Kernels need buckets of the usual type, though they do not search them.
            buckets = fill_buckets(np.zeros((1, n_states), np.float32), sparse.csr_array((1, n_states)), 0.0, np.inf)
        self._buckets = buckets

    def raised_by(self, offset: float) -> "ValueFunction":
        """This function with `offset` added to the value of waiting. It shares the buckets' memory."""
        raised = copy(self)
        raised._buckets = self._buckets._replace(offset=self._buckets.offset + offset / self._baseline.unit)
        vars(raised).pop("_usual", None)
        return raised

    def values(self, beliefs: Floats) -> Floats:
        """The value of each belief."""
        values = np.empty(len(beliefs))
        search.belief_values(beliefs, self._choices, self._buckets, self._scratch(), values)
        return values

    def waiting(self, beliefs: Floats) -> tuple[Floats, Floats]:
        """The value of waiting in each belief, and how much of that float32 may have rounded."""
        values, roundings = np.empty(len(beliefs)), np.empty(len(beliefs))
        search.waiting_values(beliefs, self._choices, self._buckets, self._scratch(), values, roundings)
        return values, roundings

    def look_ahead(self, earlier: Floats) -> tuple[Floats, int]:
        """For beliefs at the chance before: about what waiting for these `values` is worth, and the work done."""
        predicted = self._predict(earlier)
        predicted[predicted <= self._rare] = 0
        predicted /= predicted.sum(axis=1, keepdims=True)
        return self._mean(earlier, predicted, self._even_thinning(len(earlier), _LIGHT))

    def unbiased_look_ahead(self, earlier: Floats, wanted_draws: Floats, rng: np.random.Generator) -> Floats:
        """The same with no state left out, and at least as precise as so many independent draws would be."""
        light = np.clip(_LIGHT_FOR_ONE_DRAW / np.sqrt(np.maximum(wanted_draws, 1)), _LIGHT, _HEAVIEST_LIGHT)
        thinning = backups.Thinning(self._coarseness * light, rng.random(len(earlier)))
        return self._mean(earlier, self._predict(earlier), thinning)[0]

    def _even_thinning(self, count: int, light: float) -> backups.Thinning:
        return backups.Thinning(np.full(count, self._coarseness * light), np.full(count, 0.5))

    def _mean(self, earlier: Floats, predicted: Floats, thinning: backups.Thinning) -> tuple[Floats, int]:
        outcome = backups.Outcome(np.empty(len(earlier)), keeps_plans=False, plans=np.empty((0, 0), np.int32))
        work = self._look_ahead(predicted, 0.0, thinning, outcome)
        baseline = self._baseline
        return np.vecdot(earlier, baseline.values + baseline.drift) + baseline.unit * outcome.values, work

    def back_up(self, earlier: Floats) -> Array:
        """For beliefs at the chance before: the alpha vector of each one's best plan of waiting."""
        usual_plans, usual_earnings = self._usual
        plans = np.tile(usual_plans, (len(earlier), 1))
        outcome = backups.Outcome(np.empty(len(earlier)), keeps_plans=True, plans=plans)
        self._look_ahead(
            self._predict(earlier), self._rare, self._even_thinning(len(earlier), _LIGHT_IN_BACKUPS), outcome
        )
        earnings = np.tile(usual_earnings, (len(earlier), 1))
        backups.add_changes(plans, usual_plans, self._channel.by_symbol, self._choices, self._buckets, earnings)
        baseline = self._baseline
        return baseline.in_units(baseline.drift + baseline.unit * (self._transition @ earnings.T).T)

    @cached_property
    def _usual(self) -> tuple[Array, Floats]:
        """The best plan after each observation when nothing else is known, and what those plans earn."""
        plans = np.full((1, self._channel.table.shape[0]), ~0, dtype=np.int32)
        uniform = self._live[None] / self._live.sum()
        self._look_ahead(
            uniform, 0.0, self._even_thinning(1, 0.0), backups.Outcome(np.empty(1), keeps_plans=True, plans=plans)
        )
        heard = self._channel.table.tocoo()
        plan = plans[0, heard.row]
        stopping = self._choices.stop_vectors[np.maximum(~plan, 0), heard.col]
        waiting = self._buckets.alpha_vectors[np.maximum(plan, 0), heard.col] + np.float64(self._buckets.offset)
        earnings: Array = np.bincount(heard.col, heard.data * np.where(plan < 0, stopping, waiting), len(self._live))
        return plans[0], earnings

    def _predict(self, beliefs: Floats) -> Floats:
        # SciPy would transpose the matrix again for each product from the right.
        return np.ascontiguousarray((self._arrivals @ beliefs.T).T)

    def _look_ahead(self, predicted: Floats, rare: float, thinning: backups.Thinning, outcome: backups.Outcome) -> int:
        branches = backups.Branches.of(self._channel.by_state, self._channel.by_symbol, rare)
        return backups.look_ahead(predicted, branches, self._choices, self._buckets, self._scratch(), thinning, outcome)

    def _scratch(self) -> search.Scratch:
        return search.Scratch.of(self._choices, self._buckets)
