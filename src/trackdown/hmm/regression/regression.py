"""An emission whose mean is a regression, on covariates and on the observations before it.

In state s, the covariates x of step t give the level m[t](s) = link(mean(s)) + x[t] . slopes(s). The law's mean is then

    without autoregression    inverse link(m[t](s[t]))
    the plain form            m[t](s[t]) + sum over k of ar_k(s[t]) * y[t-k]
    Hamilton's form           m[t](s[t]) + sum over k of ar_k(s[t]) * (y[t-k] - m[t-k](s[t-k]))

Hamilton's depends on the last states too, so it is an emission of the chain of `histories`.

Source: Hamilton, "A new approach to the economic analysis of nonstationary time series and the business cycle" (1989).
"""

from collections.abc import Mapping, Set
from copy import copy
from typing import Any

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints, Matrix
from trackdown.core.errors import InputError
from trackdown.hmm.emissions.base import Block, Emission, Family, built_in, bundle
from trackdown.hmm.emissions.density import Values
from trackdown.hmm.emissions.law import Law
from trackdown.hmm.emissions.numeric import check_shareable
from trackdown.hmm.reading.containers import Observations
from trackdown.hmm.reading.rows import Table
from trackdown.hmm.regression.covariates import Covariate, design, term_names
from trackdown.hmm.regression.histories import histories


@built_in()
class Regression(Family):
    """One column's emission in a `RegressionHMM`.

    Attributes
    ----------
    law : Law
        The parameters where the covariates are at their centres. In the plain form its mean is the intercept.
    covariates : tuple of Covariate
    order : int
        How many earlier observations the mean depends on.
    memory : int
        How many earlier states it depends on: `order` in Hamilton's form, and otherwise none.
    slopes : dict
        Under names such as "mean.dose" and "ar1", a number for each state, or one that they share.
    """

    # A prepared step has a row for itself and each of the `order` before it: the observation, and then the terms.

    def __init__(
        self, law: Law, covariates: tuple[Covariate, ...], order: int, memory: int, slopes: Values | None = None
    ) -> None:
        self.law, self.covariates, self.order, self.memory = law, covariates, order, memory
        self._mean = str(law.mean_parameter)
        self._range = law._ranges[self._mean]
        names = [f"{self._mean}.{term}" for term in term_names(covariates)] + [f"ar{k + 1}" for k in range(order)]
        self.slopes = {name: np.asarray(slopes[name] if slopes else np.zeros(law.n_states)) for name in names}
        self._names = [*law._ranges, *names]
        self._histories = histories(law.n_states, memory)
        # Indexed [lag, state, history]: whether the history had that state so many steps ago.
        self._had = 1.0 * (self._histories[:, None] == np.arange(law.n_states)[:, None])
        self.n_states = self._histories.shape[1]
        self._centre = 0.0
        self._tabulate()

    def steps_of(self, values: Observations, table: Table) -> Floats:
        """Prepare a column. A step counts as missing if any of the `order` observations before it is."""
        y, bounds = self.law.prepare(values)[:, 0], table.rows.bounds
        rows = np.column_stack([y, design(self.covariates, table, ~np.isnan(y))])
        steps = np.stack([np.roll(rows, lag, axis=0) for lag in range(self.order + 1)], axis=1)
        within = np.arange(len(y)) - np.repeat(bounds[:-1], np.diff(bounds))
        missing = np.isnan(steps[:, :, 0]).any(axis=1) | (within < self.order)
        steps[missing, 1:, 0] = self._filling(y)
        steps[missing, 0, 0] = np.nan
        return steps

    @staticmethod
    def _filling(y: Floats) -> float:
        """Any observation will do in the place of a lag that is never used."""
        return float(np.nan_to_num(y[np.isnan(y).argmin()]))

    def prepare(self, observations: Observations) -> Floats:
        if not isinstance(observations, np.ndarray) or observations.ndim != 3:
            raise InputError("a Regression reads a table through its RegressionHMM; ask that model")
        return observations

    def observed(self, observations: Array) -> Bools:
        return np.asarray(~np.isnan(observations[:, 0, 0]))

    def log_likelihoods(self, observations: Array) -> Floats:
        return self.law._log_density(observations[:, 0, :1], **self.parameters_at(observations))

    def _cdfs(self, observations: Array) -> tuple[Floats, Floats]:
        below, at_most = self.law._cdf(observations[:, 0, :1], **self.parameters_at(observations))
        return below[:, :, None], at_most[:, :, None]

    def parameters_at(self, steps: Floats) -> Values:
        """The law's parameters for each history, and its mean for each prepared step too."""
        predictor = self._levels(steps[:, : self.memory + 1, 1:]).reshape(len(steps), -1) @ self._weights
        if self.order:
            predictor += (steps[:, 1:, 0] - self._centre) @ self._ar[:, self._histories[0]]
        by_history = {name: values[self._histories[0]] for name, values in self.law.parameters.items()}
        return by_history | {self._mean: self._range.inverse(predictor)}

    def _tabulate(self) -> None:
        """Lay out the `slopes`, with a column for each state: the `_effects` of the terms, and `_ar` of the lags."""
        table = np.empty((len(self.slopes), self.law.n_states))
        for row, values in enumerate(self.slopes.values()):
            table[row] = values
        self._effects, self._ar = table[: len(table) - self.order], table[len(table) - self.order :]
        # How much the level of each lag and state counts in the mean of each history.
        weights = self._had.copy()
        weights[1:] *= -self._ar[: self.memory, None, self._histories[0]]
        self._weights = weights.reshape(-1, self.n_states)

    def _levels(self, terms: Floats) -> Floats:
        return np.asarray(self._range.link(self.law.parameters[self._mean]) + np.dot(terms, self._effects))

    def statistics(self, observations: Array, posteriors: Floats) -> Array:
        """The derivatives in each block, which add up over batches as statistics do."""
        parameters = self.parameters_at(observations)
        gradient = self.law._gradient(observations[:, 0, :1], **parameters)
        of_predictor = posteriors * gradient.pop(self._mean) * self._range.slope(parameters[self._mean])
        scores = {name: self._had[0] @ np.einsum("th,th->h", posteriors, each) for name, each in gradient.items()}

        terms = observations[:, : self.memory + 1, 1:]
        of_levels = (of_predictor @ self._weights.T).reshape(-1, self.law.n_states)
        scores[self._mean] = np.einsum("ts->s", of_levels) / self._range.slope(self.law.parameters[self._mean])
        of_effects = terms.reshape(len(of_levels), -1).T @ of_levels
        of_ar = (observations[:, 1:, 0] - self._centre).T @ of_predictor
        if self.memory:
            levels = self._levels(terms[:, 1:]).reshape(len(terms), -1)
            of_ar -= ((levels.T @ of_predictor).reshape(self._had[1:].shape) * self._had[1:]).sum(axis=1)
        scores |= zip(self.slopes, [*of_effects, *(of_ar @ self._had[0].T)], strict=True)
        shared = self.law._shared | {name for name, each in self.slopes.items() if not each.ndim}
        return bundle([scores[name].sum() if name in shared else scores[name] for name in self._names])

    def _blocks(self) -> dict[str, Block]:
        slopes = {name: Block(each, "real", ["state"] if each.ndim else []) for name, each in self.slopes.items()}
        return self.law._blocks() | slopes

    def _scores(self, statistics: Array) -> dict[str, Matrix]:
        return dict(zip(self._names, statistics, strict=True))

    def _with_values(self, values: Mapping[str, Any]) -> "Regression":
        other = copy(self)
        other.slopes = {name: values.get(name, each) for name, each in self.slopes.items()}
        other.law = self.law._with_values({name: each for name, each in values.items() if name not in self.slopes})
        other._tabulate()
        return other

    def _sharing(self, names: Set[str]) -> "Regression":
        check_shareable(names, list(self._blocks()))
        other = self._with_values({name: np.asarray(self.slopes[name].mean()) for name in self.slopes.keys() & names})
        other.law = other.law._sharing(names - self.slopes.keys())
        return other

    def centred(self, centre: float) -> "Regression":
        """The same emission, whose intercept is the mean after observations at `centre`.

        About the data's own centre, the intercept of the plain form is not tied to the `ar` coefficients, as it is
        about a distant zero. One that the states share stays as it is.
        """
        if self.memory == self.order or self._mean in self.law._shared:
            return self
        shift = (centre - self._centre) * self._ar.sum(axis=0)
        other = self._with_values({self._mean: self.law.parameters[self._mean] + shift})
        other._centre = centre
        return other

    def draw(self, path: Ints, table: Table, rng: np.random.Generator) -> Array:
        """An observation in each state of `path`. Before a sequence begins, they are at its first state's level."""
        ar = self._ar
        terms = design(self.covariates, table, np.ones(len(path), bool))
        levels = self._levels(terms)[np.arange(len(path)), path]
        parameters = {name: values[path] for name, values in self.law.parameters.items()}
        if not self.order:
            return self.law._draw(rng, **parameters | {self._mean: self._range.inverse(levels)})
        y, past, firsts = np.empty(len(path)), np.zeros(self.order), set(table.rows.bounds.tolist())
        for t, state in enumerate(path.tolist()):
            if t in firsts:
                total = ar[:, state].sum()
                past[:] = levels[t] / (1 - total) if total < 1 and not self.memory else 0.0
            now = {name: values[t] for name, values in parameters.items()}
            y[t] = self.law._draw(rng, **now | {self._mean: levels[t] + past @ ar[:, state]})
            past[1:], past[0] = past[:-1], y[t] - levels[t] if self.memory else y[t]
        return y

    def arguments(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("law", "covariates", "order", "memory", "slopes")}

    def free_parameters(self) -> dict[str, int]:
        return self.law.free_parameters() | {name: each.size for name, each in self.slopes.items()}

    def updated(self, statistics: Array, frozen: Set[str], pseudocount: float) -> "Regression":
        raise InputError("EM cannot fit covariates or autoregression; use `fit`, with method='auto'")

    def __repr__(self) -> str:
        return f"Regression({type(self.law).__name__} on {', '.join(self.slopes)})"


def law_of(part: Emission) -> Emission:
    """The law of a regression, or any other emission itself."""
    return part.law if isinstance(part, Regression) else part
