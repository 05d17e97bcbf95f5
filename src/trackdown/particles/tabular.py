"""A bootstrap filter over an HMM, which can stand in for the exact filter."""

import numpy as np

from trackdown.core.arrays import Floats, Seed
from trackdown.core.errors import ImpossibleEvidenceError
from trackdown.core.reading.inputs import TableLike, VectorLike
from trackdown.hmm import HMM, Chain, Evidence, Forecast
from trackdown.hmm.online import OverModel
from trackdown.hmm.reading.containers import Observation
from trackdown.particles.particle_set import ParticleSet
from trackdown.particles.resampling import Resampling, spread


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
        self.particles = spread(model.start, count, self._rng)

    @property
    def belief(self) -> Floats:
        """The particles' weight on each state, shape (states,)."""
        return self._votes(self.particles, self._model.n_states)

    def update(self, observation: Observation) -> Floats:
        """Take the next step's observation (None if there is none), and return the new belief.

        Parameters
        ----------
        observation
            One step's. The first is about step 0.

        Returns
        -------
        (states,) array
        """
        evidence = self._evidence(observation)
        if evidence._is_impossible(0):
            raise ImpossibleEvidenceError(self.step + self._observed)
        if self._observed:
            self.predict()
        self._absorb(evidence)
        return self.belief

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
