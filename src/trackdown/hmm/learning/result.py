"""What fitting returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from math import log
from typing import TYPE_CHECKING

from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.hmm.learning import uncertainty
from trackdown.hmm.learning.problem import Model, Problem
from trackdown.hmm.learning.uncertainty import Parameter
from trackdown.hmm.regression.model import RegressionHMM

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_LISTED = 200
_MEANINGS = {
    uncertainty.BOUNDARY: "an estimate is at an end of its range, such as 0 or 1, and has no standard error",
    uncertainty.NOT_IDENTIFIED: "the data say next to nothing about a number, so do not rely on its estimate",
}


@dataclass(frozen=True, eq=False)
class Fit(Tabular):
    """The outcome of `fit` or `learn`. ``fit["step.mean[0]"]`` is one of its `parameters`.

    Attributes
    ----------
    model : HMM or RegressionHMM
        The latter if it has covariates or autoregression.
    history : tuple of float
        The log-likelihood of the first model, and after each iteration.
    converged : bool
        Whether the log-likelihood had stopped changing. That marks a local maximum, which need not be the best.
    n_parameters : int
        How many numbers were free to change.
    n_observations : int
        How many steps were not missing.
    method : {"em", "direct"}
        The one that finished the fit.
    prior : float
        The weight of the prior.
    """

    model: Model
    history: tuple[float, ...] = field(repr=False)
    converged: bool
    n_parameters: int
    n_observations: int
    method: str
    prior: float
    _problem: Problem
    _at_floor: bool

    @property
    def log_likelihood(self) -> float:
        """Of the observations under `model`, and of their labels if they have any. It leaves out the prior."""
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

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """Each number of the model, with its standard error and its 95% interval.

        They are worked out when first asked for, in one forward-backward pass for each free parameter.
        A time-varying transition is never fitted, and is left out.
        """
        return tuple(uncertainty.parameters(self._problem, self.model, at_floor=self._at_floor))

    def __getitem__(self, name: str) -> Parameter:
        found = next((each for each in self.parameters if each.name == name), None)
        if found is None:
            names = ", ".join(each.name for each in self.parameters[:_MOST_LISTED])
            raise InputError(f"the fit has no parameter {name!r}; it has {names}")
        return found

    def to_frame(self) -> "DataFrame":
        """The `parameters`, by name: their `estimate`, `standard_error`, `lower`, `upper` and `note`."""
        columns = {key.name: [getattr(each, key.name) for each in self.parameters] for key in fields(Parameter)}
        return frame(columns, columns.pop("name"), "parameter")

    def summary(self) -> str:
        """A report to print: how well the model fits, and a table of its `parameters`."""
        how = "EM" if self.method == "em" else "direct maximum likelihood"
        states, observations = counted(self.model.n_states, "state"), counted(self.n_observations, "observation")
        sequences = counted(len(self._problem.bounds) - 1, "sequence")
        lines = [
            f"A hidden Markov model with {states}, fitted to {observations} in {sequences}",
            f"By {how}: {self._outcome}",
            f"Log-likelihood {self.log_likelihood:.4f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}, "
            f"with {counted(self.n_parameters, 'free parameter')}",
            "",
            *_table(self.parameters),
        ]
        remarks = list(self._remarks())
        return "\n".join([*lines, "", *remarks] if remarks else lines)

    def _remarks(self) -> Iterator[str]:
        model = self.model
        if model.n_states > 1:
            a, b = model.states[0], model.states[1]
            yield f"States are in brackets: start[{a}] is the probability that a sequence begins in state {a},"
            yield f"and transition[{a}, {b}] that of moving from state {a} to state {b} in one step."
        for note, meaning in _MEANINGS.items():
            if any(each.note.startswith(note) for each in self.parameters):
                yield f'"{note.capitalize()}" means that {meaning}.'
        if isinstance(model, RegressionHMM):
            yield from (f"{covariate}." for covariate in model.all_covariates)
            if model.covariates:
                yield "A row's covariates drive the move into it. Coefficients are on the log-odds against staying."
                yield "The transition probabilities are those with each covariate at its mean, or its first level."
        if self._problem.stationary:
            yield "The start is the stationary distribution."
        if self.prior:
            yield f"Each state has a prior of weight {self.prior:g}."
        if not self.converged:
            yield "The standard errors hold only at a maximum, which this fit has not reached."

    @property
    def _outcome(self) -> str:
        return f"{'converged' if self.converged else 'NOT converged'} after {counted(self.iterations, 'iteration')}"

    def __repr__(self) -> str:
        return f"Fit({self.model!r}, log_likelihood={self.log_likelihood:.6f}, aic={self.aic:.1f}, {self._outcome})"


def _table(parameters: tuple[Parameter, ...]) -> Iterator[str]:
    shown = parameters[:_MOST_LISTED]
    width = max(len(each.name) for each in shown)
    yield f"{'':{width}}  {'estimate':>12}  {'std. error':>12}  {'95% from':>12}  {'to':>12}"
    for each in shown:
        rest = each.note or f"{each.standard_error:12.4g}  {each.lower:12.6g}  {each.upper:12.6g}"
        yield f"{each.name:{width}}  {each.estimate:12.6g}  {rest}"
    if len(shown) < len(parameters):
        yield f"... and {len(parameters) - len(shown)} more"
