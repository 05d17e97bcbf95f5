"""One particle filter for several targets that may interact."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Floats, Ints, Seed
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.core.reading.inputs import TableLike
from trackdown.hmm import HMM, Chain
from trackdown.hmm.emissions.base import evidence_of
from trackdown.hmm.online import OverModel
from trackdown.hmm.reading.containers import Observations, is_collection, is_missing
from trackdown.hmm.reading.indices import are_states, checked_indices
from trackdown.particles.particle_set import ParticleSet
from trackdown.particles.resampling import Resampling, spread
from trackdown.particles.series import ParticleBeliefs, outcome, read_steps
from trackdown.particles.tabular import fresh_belief

JointMove = Callable[[Ints, np.random.Generator], ArrayLike]


class JointFilter(ParticleSet, OverModel):
    """Each particle is a state of `model` for every target, so `particles` is (count, targets).

    Time and memory follow count times targets; the product of the states is never listed. If all weights
    vanish, each free target is spread again by the start times its own reading's likelihood.

    Parameters
    ----------
    model : HMM
        That of a single target.
    targets : int
        How many there are.
    move : callable, optional
        ``move(particles, rng)`` draws their successors, as the targets move together. By default each target follows
        the model's transition on its own.
    count : int
        How many particles.
    resampling : {"systematic", "stratified", "residual", "multinomial"}
    threshold : float
        Resample when the effective size is below this share of `count`.
    rng : int or numpy.random.Generator, optional

    Attributes
    ----------
    pinned : dict
        The index of the state of each target that `pin` has fixed.
    """

    def __init__(
        self,
        model: HMM,
        targets: int,
        count: int = 1000,
        *,
        move: JointMove | None = None,
        resampling: Resampling = "systematic",
        threshold: float = 0.5,
        rng: Seed = None,
    ) -> None:
        super().__init__(count, resampling, threshold, rng)
        self._model = model
        self.targets = checks.whole_number(targets, "targets")
        self._targets = Labels("target", targets)
        self.pinned: dict[int, int] = {}
        self._move = move
        self.particles = self._first_particles()

    @property
    def belief(self) -> Floats:
        """Each target's marginal distribution, shape (targets, states)."""
        return np.array([self._votes(column, self._model.n_states) for column in self.particles.T])

    def pin(self, target: int, state: Hashable) -> None:
        """Put a target on a state for good: it no longer moves, and its readings are ignored.

        This moves the target, as jailing does. If its being there is news about the others, `weigh` first.

        Parameters
        ----------
        target : int
        state
            By name.
        """
        if checks.whole_number(target, "target", least=0) >= self.targets:
            raise InputError(f"there is no target {target}; they are 0 to {self.targets - 1}")
        self.particles[:, target] = self.pinned[target] = self._model.states.index(state)

    def update(self, observations: Observations) -> Floats:
        """Take the next step's observation of each target (None where there is none), and return `belief`.

        Parameters
        ----------
        observations
            A list in the targets' order, or a mapping or pandas object by their numbers.

        Returns
        -------
        (targets, states) array
        """
        prepared = self._model.emission.prepare(self._by_target(observations))
        if len(prepared) != self.targets:
            raise InputError(f"give one observation for each of the {self.targets} targets, not {len(prepared)}")
        evidence = evidence_of(self._model.emission, prepared)
        if self._observed:
            self.predict()
        self._absorb(evidence._relative_logs(), evidence._log_scales)
        return self.belief

    def filter(self, observations: Observations) -> ParticleBeliefs[Self]:
        """Filter a whole series, from the model's start. This filter stays where it is; the result has the `final` one.

        Parameters
        ----------
        observations
            What `update` takes for each step, or a table with a column for each target's number.

        Returns
        -------
        ParticleBeliefs
            Its `beliefs` are (steps, targets, states). Pinned targets are so from the first step.
        """
        steps, rows = read_steps(observations)
        running, beliefs, sizes = self._afresh(), [], []
        running.pinned = dict(self.pinned)
        for step in steps:
            beliefs.append(running.update([None] * self.targets if is_missing(step) else step))
            sizes.append(running.effective_size)
        return ParticleBeliefs(beliefs=np.array(beliefs), states=self._model.states, **outcome(running, sizes, rows))

    def predict(self, transition: JointMove | Chain | TableLike | None = None) -> None:
        """Let one step pass; for this step only, by another joint move or another transition.

        Parameters
        ----------
        transition : callable, Chain or (states, states), optional
            A callable is like `move`. By a matrix, each target moves on its own.
        """
        move = self._move if transition is None else transition
        if callable(move):
            self._advance(lambda particles: self._held(self._checked(move(particles, self._rng))))
        else:
            chain = self._chain(move)
            self._advance(lambda particles: self._held(chain.draw(particles, self.step, self._rng)))

    def weigh(self, likelihoods: TableLike) -> None:
        """Take more evidence about this same step: a likelihood for each target and state.

        Parameters
        ----------
        likelihoods : (targets, states)
            Finite and not negative, of any size.
        """
        arranged = inputs.arranged(likelihoods, [self._targets, self._model.states], "likelihoods")
        table = checks.likelihoods(arranged, (self.targets, self._model.n_states))
        self._absorb(np.log(table, out=np.full(table.shape, -np.inf), where=table > 0))

    def _first_particles(self) -> Array:
        return self._held(self._spread([self._model.start] * self.targets))

    def _by_target(self, observations: Any) -> Any:
        """The observations in the targets' order. Mappings, series and the rows of frames are read by label."""
        if type(observations) in (list, tuple):
            return observations
        if not is_collection(observations) and not isinstance(observations, str):
            raise InputError(f"give one observation for each of the {self.targets} targets")
        if isinstance(observations, Mapping) or (hasattr(observations, "reindex") and np.ndim(observations) == 1):
            return inputs.arranged(observations, [self._targets], "observations")
        if hasattr(observations, "iloc"):
            rows = {target: row for row, target in enumerate(observations.index)}
            return observations.iloc[inputs.arranged(rows, [self._targets], "observations")]
        return observations

    def _absorb(self, logs: Floats, log_scales: Floats | None = None) -> None:
        for target in self.pinned:
            logs[target] = 0.0
        scales = [] if log_scales is None else log_scales.tolist()
        log_scale = sum(scale for target, scale in enumerate(scales) if target not in self.pinned)
        states = checked_indices(self.particles, self._model.n_states, "particles")
        if states.shape != (self.count, self.targets):
            raise InputError(f"particles must have shape {(self.count, self.targets)}, not {states.shape}")
        # A particle's log-likelihood is the sum over the targets of `logs[target, state]`.
        row_starts = np.arange(0, logs.size, logs.shape[1])
        if not self._weigh_by_logs(logs.take(states + row_starts).sum(axis=1), log_scale):
            beliefs = [fresh_belief(self._model.start, row, self.step) for row in logs]
            self._begin_again(self._held(self._spread(beliefs)))

    def _spread(self, beliefs: list[Floats]) -> Ints:
        """Even in each target, and shuffled so that the targets are independent."""
        return np.column_stack([self._rng.permutation(spread(belief, self.count, self._rng)) for belief in beliefs])

    def _held(self, particles: Array) -> Array:
        for target, state in self.pinned.items():
            particles[:, target] = state
        return particles

    def _checked(self, result: ArrayLike) -> Array:
        moved, n = np.asarray(result), self._model.n_states
        if moved.shape != self.particles.shape or not are_states(moved, n):
            raise InputError(f"move must return states from 0 to {n - 1}, in the shape {self.particles.shape}")
        return moved.astype(np.intp)
