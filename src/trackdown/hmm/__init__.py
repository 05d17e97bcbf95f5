"""Hidden Markov models: exact inference that is sparse, batched and safe from underflow."""

from trackdown.hmm.chain import Chain
from trackdown.hmm.emissions.base import Emission
from trackdown.hmm.emissions.categorical import Categorical
from trackdown.hmm.evidence import Evidence
from trackdown.hmm.model import HMM
from trackdown.hmm.online import Filter
from trackdown.hmm.results import Posterior, Sample

__all__ = ["HMM", "Categorical", "Chain", "Emission", "Evidence", "Filter", "Posterior", "Sample"]
