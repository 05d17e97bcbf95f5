"""A bootstrap filter over an HMM, which can stand in for the exact filter."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints, Seed
from trackdown.core.errors import ImpossibleEvidenceError, InputError
from trackdown.core.reading import checks
from trackdown.core.reading.inputs import TableLike, VectorLike
from trackdown.hmm import HMM, Chain, Evidence, Forecast
from trackdown.hmm.emissions.base import evidence_of
from trackdown.hmm.inference.packed import unpacked_logs
from trackdown.hmm.inference.path_sampling import sample_backwards
from trackdown.hmm.online import OverModel
from trackdown.hmm.reading.containers import Observation, Observations
from trackdown.hmm.reading.rows import Rows
from trackdown.particles.particle_set import ParticleSet
from trackdown.particles.resampling import Resampling, spread
from trackdown.particles.series import ParticleBeliefs, check_unbroken, outcome


class ParticleFilter(ParticleSet, OverModel):
    """Particles that are states of `model`, with the methods of ``model.online()``.

    They start evenly spread over ``model.start``, at a random offset. If all weights vanish they are spread again, by
    the start times the reading's likelihood; a reading that no state emits raises `ImpossibleEvidenceError`.

    Parameters
    ----------
    model : HMM
    count : int
        How many particles.
    resampling : {"systematic", "stratified", "residual", "multinomial"}
    threshold : float
        Resample when the effective size is below this share of `count`.
    rng : int or numpy.random.Generator, optional
    """

    def __init__(
        self,
        model: HMM,
        count: int = 1000,
        *,
        resampling: Resampling = "systematic",
        threshold: float = 0.5,
        rng: Seed = None,
    ) -> None:
        super().__init__(count, resampling, threshold, rng)
        self._model = model
        self.particles = self._first_particles()

    @property
    def belief(self) -> Floats:
        """The particles' weight on each state, shape (states,)."""
        return self._votes(self.particles, self._model.n_states)

    def update(self, observation: Observation) -> Floats:
        """Take the next step's observation (None or NaN if there is none), and return the new belief.

        Parameters
        ----------
        observation
            One step's. The first is about step 0.

        Returns
        -------
        (states,) array
        """
        self._take(self._evidence(observation))
        return self.belief

    def filter(self, observations: Observations) -> ParticleBeliefs[Self]:
        """Filter a whole series, from the model's start. This filter stays where it is; the result has the `final` one.

        Parameters
        ----------
        observations
            One sequence, in any form that `HMM.filter` takes.

        Returns
        -------
        ParticleBeliefs
            Each step's, given the observations up to and including it.
        """
        prepared, rows = self._one_sequence(observations)
        running, beliefs, sizes = self._afresh(), np.empty((len(prepared), self._model.n_states)), []
        for step in running._take_each(prepared):
            beliefs[step] = running.belief
            sizes.append(running.effective_size)
        return ParticleBeliefs(beliefs=beliefs, states=self._model.states, **outcome(running, sizes, rows))

    def smooth(self, observations: Observations, *, paths: int = 1000) -> ParticleBeliefs[Self]:
        """Smooth a whole series, from the model's start, by forward filtering and backward sampling.

        Particles on one state are pooled, so a path's step back costs only the ways into its state.

        Parameters
        ----------
        observations
            As for `filter`.
        paths : int
            How many to draw.

        Returns
        -------
        ParticleBeliefs
            Each step's, given all observations, and the `paths`.
        """
        paths, n = checks.whole_number(paths, "paths"), self._model.n_states
        prepared, rows = self._one_sequence(observations)
        running, log_beliefs, sizes = self._afresh(), np.empty((len(prepared), n)), []
        for step in running._take_each(prepared):
            check_unbroken(running)
            log_beliefs[step] = running._log_votes()
            sizes.append(running.effective_size)
        uniforms = self._rng.random((paths, len(prepared)))
        drawn = sample_backwards(self._model.chain._layout, log_beliefs, rows.bounds, uniforms)
        beliefs = np.array([np.bincount(states, minlength=n) for states in drawn.T]) / paths
        return ParticleBeliefs(beliefs=beliefs, states=self._model.states, **outcome(running, sizes, rows, drawn))

    def predict(self, transition: Chain | TableLike | None = None) -> None:
        """Let one step pass, by the model's transition or, for this step only, by another.

        Parameters
        ----------
        transition : Chain or (states, states), optional
            Indexed [from, to]. A `Chain` is not checked again.
        """
        chain = self._chain(transition)
        if chain._layout.varying:
            chain._layout.check_reaches(self.step + 1)
        self._advance(lambda particles: chain.draw(particles, self.step, self._rng))

    def weigh(self, likelihoods: VectorLike) -> None:
        """Take more evidence about this same step, as a likelihood for each state.

        Parameters
        ----------
        likelihoods : (states,)
            Finite and not negative, of any size.
        """
        self._absorb(self._likelihoods(likelihoods))

    def forecast(self, steps: int = 1) -> Forecast:
        """The distribution of the state 1 to `steps` steps from now, shape (steps, states).

        Parameters
        ----------
        steps : int

        Returns
        -------
        Forecast
        """
        return self._model.forecast(self.belief, steps, start_step=self.step)

    def _first_particles(self) -> Ints:
        return spread(self._model.start, self.count, self._rng)

    def _one_sequence(self, observations: Observations) -> tuple[Array, Rows]:
        prepared, rows = self._model._read_rows(observations, None, None)
        if len(rows.lengths) > 1:
            raise InputError(f"these are {len(rows.lengths)} sequences; pass them one at a time")
        return prepared, rows

    def _take_each(self, prepared: Array) -> Iterator[int]:
        """Yields each step, once its observation has been taken."""
        for step in range(len(prepared)):
            self._take(evidence_of(self._model.emission, prepared[step : step + 1]))
            yield step

    def _take(self, evidence: Evidence) -> None:
        if evidence._is_impossible(0):
            raise ImpossibleEvidenceError(self.step + self._observed)
        if self._observed:
            self.predict()
        self._absorb(evidence)

    def _log_votes(self) -> Floats:
        """The log of `belief`, up to a constant. It keeps a state of tiny weight, which later readings may favour."""
        if not self._any_tiny:
            return unpacked_logs(self.belief)
        votes = np.full(self._model.n_states, -np.inf)
        np.logaddexp.at(votes, self.particles, unpacked_logs(self._weights))
        return votes

    def _absorb(self, evidence: Evidence) -> None:
        log_scale = 0.0 if evidence._log_scales is None else float(evidence._log_scales[0])
        if not self._weigh(evidence._table[evidence._rows[0]], self.particles, log_scale):
            belief = fresh_belief(self._model.start, evidence._relative_logs()[0], self.step)
            self._begin_again(spread(belief, self.count, self._rng))


def fresh_belief(prior: Floats, logs: Floats, step: int) -> Floats:
    """The prior, given one reading. Where the prior rules the reading out, a uniform one takes its place."""
    if logs.max() == -np.inf:
        raise ImpossibleEvidenceError(step)
    with np.errstate(divide="ignore"):
        joint = logs + np.log(prior)
    joint = joint if joint.max() > -np.inf else logs
    belief: Floats = np.exp(joint - joint.max())
    return belief / float(belief.sum())
