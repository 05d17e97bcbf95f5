"""The forward algorithm, one reading at a time: predict by the transition, then weigh by the likelihoods."""

from math import inf
from typing import TYPE_CHECKING, Protocol

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.errors import ImpossibleEvidenceError, InputError
from trackdown.core.reading import inputs
from trackdown.core.reading.inputs import TableLike, VectorLike
from trackdown.hmm.chains.chain import Chain
from trackdown.hmm.emissions.base import evidence_of
from trackdown.hmm.emissions.evidence import Evidence
from trackdown.hmm.forecasts import Forecast
from trackdown.hmm.inference import forward_backward, passes
from trackdown.hmm.inference.packed import pack_in_place, unpack_belief
from trackdown.hmm.reading.containers import Observation

if TYPE_CHECKING:
    from trackdown.hmm.model import HMM


class BeliefFilter(Protocol):
    """What exact and particle filters have in common, so that a caller can take either."""

    step: int
    log_likelihood: float

    @property
    def belief(self) -> Floats:
        """The distribution of the state now, shape (states,)."""

    def update(self, observation: Observation) -> Floats:
        """Take the next step's observation, and return the new belief."""

    def predict(self, transition: Chain | TableLike | None = None) -> None:
        """Let one step pass."""

    def weigh(self, likelihoods: VectorLike) -> None:
        """Take more evidence about this same step."""

    def forecast(self, steps: int = 1) -> Forecast:
        """The distribution of the state 1 to `steps` steps from now."""


class OverModel:
    """What filters over an HMM share: the model, and reading each step's input by its states."""

    _model: "HMM"

    @property
    def model(self) -> "HMM":
        """The model. Another may take its place, if it has the same states in the same order."""
        return self._model

    @model.setter
    def model(self, model: "HMM") -> None:
        if model.states is not self._model.states and list(model.states) != list(self._model.states):
            raise InputError(f"this filter follows the states {self._model.states}; make a new one for {model.states}")
        self._model = model

    def _evidence(self, observation: Observation) -> Evidence:
        emission = self._model._emission
        return evidence_of(emission, emission.prepare([observation]))

    def _likelihoods(self, likelihoods: VectorLike) -> Evidence:
        if type(likelihoods) is not np.ndarray:
            likelihoods = inputs.vector(likelihoods, self._model.states, "likelihoods")
        return Evidence._of_one_step(likelihoods, self._model.n_states)

    def _chain(self, transition: Chain | TableLike | None) -> Chain:
        if transition is None:
            return self._model._chain
        states = self._model.states
        return transition._over(states) if isinstance(transition, Chain) else Chain(transition, states=states)


class Filter(OverModel):
    """The exact belief about a model's state, in memory that does not grow with time.

    A reading that is refused, or impossible, leaves the filter as it was.

    Parameters
    ----------
    model : HMM
    belief : (states,), optional
        The distribution at step 0. By default it is the model's `start`.

    Attributes
    ----------
    step : int
        The step that `belief` is about, from 0.
    log_likelihood : float
        Of all readings so far.
    """

    def __init__(self, model: "HMM", belief: VectorLike | None = None) -> None:
        self._model = model
        self.step = 0
        self.log_likelihood = 0.0
        self._packed = model._packed_start
        if belief is not None:
            self._packed = inputs.distribution(belief, model.states, "belief")
            pack_in_place(self._packed)
        self._observed = False

    @property
    def belief(self) -> Floats:
        """The distribution of the state now, shape (states,)."""
        belief = np.empty(len(self._packed))
        unpack_belief(self._packed, belief)
        return belief

    def update(self, observation: Observation) -> Floats:
        """Take the next step's observation. Unless `predict` has just been called, a step passes first.

        Parameters
        ----------
        observation
            One step's, or None if there is none. The first is about step 0.

        Returns
        -------
        (states,) array
            The new belief.
        """
        evidence = self._evidence(observation)
        if self._observed:
            predicted = passes.predict(self._model._chain._layout, self.step, self._packed)
            self._absorb(evidence, predicted, self.step + 1)
        else:
            self._absorb(evidence, self._packed, self.step)
        return self.belief

    def predict(self, transition: Chain | TableLike | None = None) -> None:
        """Let one step pass, by the model's transition or, for this step only, by another.

        Parameters
        ----------
        transition : Chain or (states, states), optional
            Indexed [from, to]. A `Chain` is not checked again.
        """
        chain = self._chain(transition)
        self._packed = passes.predict(chain._layout, self.step, self._packed)
        self.step += 1
        self._observed = False

    def weigh(self, likelihoods: VectorLike) -> None:
        """Take more evidence about this same step, as a likelihood for each state.

        Parameters
        ----------
        likelihoods : (states,)
            Finite and not negative, of any size.
        """
        self._absorb(self._likelihoods(likelihoods), self._packed, self.step)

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

    def _absorb(self, evidence: Evidence, prior: Floats, step: int) -> None:
        packed = np.empty(len(prior))
        log_likelihood = forward_backward.condition(prior, evidence._table, evidence._rows, packed)
        if log_likelihood == -inf:
            raise ImpossibleEvidenceError(step)
        if evidence._log_scales is not None:
            log_likelihood += float(evidence._log_scales[0])
        self.log_likelihood += log_likelihood
        self._packed = packed
        self.step = step
        self._observed = True

    def __repr__(self) -> str:
        return f"Filter(step={self.step}, log_likelihood={self.log_likelihood:.6f})"
