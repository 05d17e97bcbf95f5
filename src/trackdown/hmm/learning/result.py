"""What fitting returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import log
from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.arrays import Matrix
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.labels import Labels
from trackdown.hmm.emissions.base import Family, Parameter
from trackdown.hmm.model import HMM

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False)
class Fit(Tabular):
    """The outcome of Baum-Welch.

    Attributes
    ----------
    model : HMM
    history : tuple of float
        The log-likelihood of the first model, and after each iteration.
    converged : bool
        Whether the log-likelihood had stopped changing. That marks a local maximum, which need not be the best.
    n_parameters : int
        How many numbers were free to change.
    n_observations : int
        How many steps were not missing.
    """

    model: HMM
    history: tuple[float, ...] = field(repr=False)
    converged: bool
    n_parameters: int
    n_observations: int

    @property
    def log_likelihood(self) -> float:
        """Of the observations under `model`."""
        return self.history[-1]

    @property
    def iterations(self) -> int:
        """How many times the model was updated."""
        return len(self.history) - 1

    @property
    def aic(self) -> float:
        """Akaike's criterion; lower is better. Frozen parameters and kept zeros do not count."""
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian criterion; lower is better."""
        return log(self.n_observations) * self.n_parameters - 2 * self.log_likelihood

    def to_frame(self) -> "DataFrame":
        """The model's parameters in the column `estimate`, under names such as ``transition[rain, sun]``.

        A time-varying transition is never fitted, and is left out.
        """
        model, states = self.model, self.model.states
        parameters: list[Parameter] = [("start", model.start, [states])]
        if not model.chain.varying:
            parameters.append(("transition", model.chain.matrix(), [states, states]))
        if isinstance(model.emission, Family):
            parameters += model.emission._parameters(states)
        names, estimates = zip(*(entry for parameter in parameters for entry in _entries(*parameter)), strict=True)
        return frame({"estimate": list(estimates)}, names, "parameter")

    def __repr__(self) -> str:
        outcome = "converged" if self.converged else "NOT converged"
        quality = f"log_likelihood={self.log_likelihood:.6f}, aic={self.aic:.1f}"
        return f"Fit({self.model!r}, {quality}, {outcome} after {self.iterations} iterations)"


def _entries(name: str, values: Matrix, axes: list[Labels]) -> Iterator[tuple[str, float]]:
    """Each entry of a parameter under its name. A sparse one lists only its nonzeros."""
    if isinstance(values, np.ndarray):
        places, numbers = list(np.ndindex(values.shape)), values.ravel()
    else:
        stored = values.tocoo()
        places, numbers = list(zip(stored.row.tolist(), stored.col.tolist(), strict=True)), stored.data
    for place, number in zip(places, numbers.tolist(), strict=True):
        labels = [str(axes[axis][k] if axes else k) for axis, k in enumerate(place)]
        yield f"{name}[{', '.join(labels)}]" if labels else name, number
