"""One particle filter for several targets that may interact."""

from collections.abc import Callable, Mapping
from typing import Any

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
from trackdown.hmm.reading.containers import is_collection
from trackdown.hmm.reading.indices import checked_indices
from trackdown.particles.particle_set import Cloud
from trackdown.particles.resampling import Resampling, spread
from trackdown.particles.tabular import fresh_belief

JointMove = Callable[[Ints, np.random.Generator], ArrayLike]


class JointFilter(Cloud, OverModel):
    """Each particle is a state of `model` for every target, so `particles` is (count, targets).

    Time and memory follow count times targets; the product of the states is never listed. If all weights
    vanish, each free target is spread again by the start times its own reading's likelihood.

    Parameters
    ----------
    move : (particles, rng) -> particles
        How the targets move together. By default each follows the model's transition on its own.
    threshold
        Resample when the effective size is below this share of `count`.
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
        self.particles = self._spread([model.start] * targets)

    @property
    def belief(self) -> Floats:
        """Each target's marginal distribution, shape (targets, states)."""
        return np.array([self._votes(column, self._model.n_states) for column in self.particles.T])

    def pin(self, target: int, state: Any) -> None:
        """Put a target on a state for good: it no longer moves, and its readings are ignored.

        This moves the target, as jailing does. If its being there is news about the others, `weigh` first.
        """
        if checks.whole_number(target, "target", least=0) >= self.targets:
            raise InputError(f"there is no target {target}; they are 0 to {self.targets - 1}")
        self.particles[:, target] = self.pinned[target] = self._model.states.index(state)

    def update(self, observations: Any) -> Floats:
        """Take the next step's observation of each target (None where there is none), and return `belief`."""
        if not is_collection(observations) and not isinstance(observations, str):
            raise InputError(f"give one observation for each of the {self.targets} targets")
        by_target = observations
        if isinstance(observations, Mapping) or (hasattr(observations, "reindex") and np.ndim(observations) == 1):
            by_target = inputs.arranged(observations, [self._targets], "observations")
        elif hasattr(observations, "iloc"):
            by_target = observations.iloc[self._rows_by_target(observations)]
        prepared = self._model.emission.prepare(by_target)
        if len(prepared) != self.targets:
            raise InputError(f"give one observation for each of the {self.targets} targets, not {len(prepared)}")
        evidence = evidence_of(self._model.emission, prepared)
        if self._observed:
            self.predict()
        self._absorb(evidence.relative_logs(), evidence.log_scales)
        return self.belief

    def predict(self, transition: JointMove | Chain | TableLike | None = None) -> None:
        """Let one step pass; for this step only, by another joint move or another transition."""
        move = self._move if transition is None else transition
        if callable(move):
            self._advance(lambda particles: self._held(self._checked(move(particles, self._rng))))
        else:
            chain = self._chain(move)
            self._advance(lambda particles: self._held(chain.draw(particles, self.step, self._rng)))

    def weigh(self, likelihoods: TableLike) -> None:
        """Take more evidence about this same step: a likelihood for each target and state."""
        arranged = inputs.arranged(likelihoods, [self._targets, self._model.states], "likelihoods")
        table = checks.likelihoods(arranged, (self.targets, self._model.n_states))
        self._absorb(np.log(table, out=np.full(table.shape, -np.inf), where=table > 0))

    def _rows_by_target(self, frame: Any) -> Any:
        rows = {target: row for row, target in enumerate(frame.index)}
        return inputs.arranged(rows, [self._targets], "observations")

    def _absorb(self, logs: Floats, log_scales: Floats | None = None) -> None:
        pinned = list(self.pinned)
        logs[pinned] = 0.0
        scales = [] if log_scales is None else log_scales.tolist()
        log_scale = sum(scale for target, scale in enumerate(scales) if target not in self.pinned)
        states = checked_indices(self.particles, self._model.n_states, "particles")
        if states.shape != (self.count, self.targets):
            raise InputError(f"particles must have shape {(self.count, self.targets)}, not {states.shape}")
        if not self._weigh_by_logs(logs.take(states + np.arange(0, logs.size, logs.shape[1])).sum(axis=1), log_scale):
            self._begin_again(
                self._held(self._spread([fresh_belief(self._model.start, row, self.step) for row in logs]))
            )

    def _spread(self, beliefs: list[Floats]) -> Ints:
        """Even in each target, and shuffled so that the targets are independent."""
        return np.column_stack([self._rng.permutation(spread(belief, self.count, self._rng)) for belief in beliefs])

    def _held(self, particles: Array) -> Array:
        particles[:, list(self.pinned)] = list(self.pinned.values())
        return particles

    def _checked(self, result: ArrayLike) -> Array:
        moved, n = np.asarray(result), self._model.n_states
        if moved.shape != self.particles.shape or moved.dtype.kind not in "iu" or moved.min() < 0 or moved.max() >= n:
            raise InputError(f"move must return states from 0 to {n - 1}, in the shape {self.particles.shape}")
        return moved.astype(np.intp)
