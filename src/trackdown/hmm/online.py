"""The exact filter, one reading at a time."""

from math import inf
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core import checks
from trackdown.core.arrays import Floats, MatrixLike
from trackdown.core.errors import ImpossibleEvidenceError
from trackdown.hmm import _packed, _recursions, passes
from trackdown.hmm.chain import Chain
from trackdown.hmm.evidence import Evidence

if TYPE_CHECKING:
    from trackdown.hmm.model import HMM


class BeliefFilter(Protocol):
    """What exact and particle filters have in common, so that a caller can take either."""

    step: int
    log_likelihood: float

    @property
    def belief(self) -> Floats: ...
    def update(self, observation: Any) -> Floats: ...
    def predict(self, transition: Chain | MatrixLike | None = None) -> None: ...
    def weigh(self, likelihoods: ArrayLike) -> None: ...
    def forecast(self, steps: int = 1) -> Floats: ...


class Filter:
    """The exact belief about a model's state, in memory that does not grow with time.

    A reading that is refused, or impossible, leaves the filter as it was.

    Attributes
    ----------
    step : int
        The step that `belief` is about, from 0.
    log_likelihood : float
        Of all readings so far.
    """

    def __init__(self, model: "HMM", belief: ArrayLike | None = None) -> None:
        self.model = model
        self.step = 0
        self.log_likelihood = 0.0
        self._packed = model.packed_start
        if belief is not None:
            given = checks.distribution(belief, "belief", size=model.n_states)
            self._packed = Evidence.from_probabilities(given[None]).table[0]
        self._observed = False

    @property
    def belief(self) -> Floats:
        """The distribution of the state now, shape (states,)."""
        belief = np.empty(len(self._packed))
        _packed.unpack_belief(self._packed, belief)
        return belief

    def update(self, observation: Any) -> Floats:
        """Take the next step's observation (None if there is none), and return the new belief."""
        evidence = self.model.emission.evidence(self.model.emission.prepare([observation]))
        if self._observed:
            self._absorb(evidence, passes.predict(self.model.chain, self.step, self._packed), self.step + 1)
        else:
            self._absorb(evidence, self._packed, self.step)
        return self.belief

    def predict(self, transition: Chain | MatrixLike | None = None) -> None:
        """Let one step pass, by the model's transition or, for this step only, by another."""
        chain = self.model.chain.or_instead(transition)
        self._packed = passes.predict(chain, self.step, self._packed)
        self.step += 1
        self._observed = False

    def weigh(self, likelihoods: ArrayLike) -> None:
        """Take more evidence about this same step, as a likelihood for each state."""
        evidence = Evidence.from_likelihoods(likelihoods, self.model.n_states)
        self._absorb(evidence, self._packed, self.step)

    def forecast(self, steps: int = 1) -> Floats:
        """The distribution of the state 1 to `steps` steps from now, shape (steps, states)."""
        return self.model.forecast(self.belief, steps, start_step=self.step)

    def _absorb(self, evidence: Evidence, prior: Floats, step: int) -> None:
        packed = np.empty(len(prior))
        log_likelihood = _recursions.condition(prior, evidence.table, evidence.rows, packed)
        if log_likelihood == -inf:
            raise ImpossibleEvidenceError(step)
        self.log_likelihood += log_likelihood + (0 if evidence.log_scales is None else float(evidence.log_scales[0]))
        self._packed = packed
        self.step = step
        self._observed = True

    def __repr__(self) -> str:
        return f"Filter(step={self.step}, log_likelihood={self.log_likelihood:.6f})"
