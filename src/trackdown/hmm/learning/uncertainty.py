"""Standard errors and intervals, from the curvature of the log-likelihood at its maximum.

The observed information is minus the Hessian, which comes from differences of exact gradients. Its inverse is
the covariance of the working values. The delta method carries that to each parameter's own link, such as its logarithm,
where the interval is made. So an interval never leaves its parameter's range.

Along a *flat* direction the data say next to nothing. A parameter that moves with one gets a note in the place of a
standard error, and the other parameters are not affected.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import nan

import numpy as np

from trackdown.core.arrays import Bools, Floats, dense
from trackdown.hmm.emissions.base import BUILT_IN, Family, blocks_of
from trackdown.hmm.emissions.law import Law
from trackdown.hmm.emissions.ranges import ANGLE, POSITIVE, PROBABILITY, wrapped
from trackdown.hmm.emissions.working import Natural
from trackdown.hmm.learning import narrow
from trackdown.hmm.learning.objective import Objective, has_gradient
from trackdown.hmm.learning.problem import CHAIN, Model, Problem
from trackdown.hmm.learning.scales import scales
from trackdown.hmm.learning.spikes import narrowing_parts
from trackdown.hmm.regression.histories import latest
from trackdown.hmm.regression.parts import key_of, parts_of
from trackdown.hmm.regression.regression import Regression, law_of

BOUNDARY, ONE_START, NOT_IDENTIFIED = "on a boundary", "on a boundary: fitted to one sequence", "not identified"
FIXED, TOO_LARGE, NO_GRADIENT = "fixed", "not computed: too many parameters", "not computed: the family is no Law"

_Z = 1.959963984540054  # For 95%.
_STEP = 1e-5  # Of a difference, in the units of `scales`.
_WIDE_STEP = 1.5  # In standard errors. It spans many kinks, and a smooth curvature hardly changes over it.
# A direction is flat if it has less information than this part of one observation's, or this share of its values' own.
_LEAST_INFORMATION, _LEAST_SHARE = 0.05, 5e-5
_LEAST_SHARE_OF_SLOPES = 1e-9
_ALONE = 0.98  # The share of a direction that makes it one value's own.
_NEAR_AN_END, _AT_AN_END = 0.01, 1e-8  # Of a probability.
# So few parameters cost no more passes than their fit did. More must take less than about 20 seconds.
_FEW, _MOST, _MOST_PRODUCTS = 100, 1000, 2e10


@dataclass(frozen=True)
class Parameter:
    """One number of a fitted model, with its uncertainty.

    Attributes
    ----------
    name : str
        Such as ``step.mean[0]`` or ``transition[0, 1]``.
    estimate, standard_error : float
    lower, upper : float
        A 95% interval. That of an angle runs on past pi, so that it holds the estimate.
    note : str
        Empty, or why the standard error and the interval are NaN. It begins with "on a boundary", "not identified",
        "fixed" or "not computed".
    """

    name: str
    estimate: float
    standard_error: float = nan
    lower: float = nan
    upper: float = nan
    note: str = ""

    def __repr__(self) -> str:
        rest = self.note or f"95% from {self.lower:.6g} to {self.upper:.6g}"
        return f"Parameter({self.name} = {self.estimate:.6g}, {rest})"


def parameters(problem: Problem, model: Model, *, at_floor: bool) -> list[Parameter]:
    """Each number of a `model` that has been fitted to `problem`. `at_floor` is as in its `Run`."""
    objective = Objective(problem, model)
    naturals, fixed = objective.naturals(objective.vector), _fixed(problem)
    others = list(_without_blocks(problem, model))
    reason = NO_GRADIENT if not has_gradient(problem) else TOO_LARGE if _is_too_large(objective) else ""
    if reason:
        found = [Parameter(each.name, each.value, note=reason) for each in naturals]
    else:
        found = _Curvature(objective, model, at_floor).parameters(naturals)
    return [Parameter(each.name, each.estimate, note=FIXED) if each.name in fixed else each for each in found] + others


def _is_too_large(objective: Objective) -> bool:
    problem, size = objective.problem, len(objective.vector)
    a_pass = len(problem.prepared) * (len(objective.moves.rows) + 30 * problem.first.emission.n_states)
    return size > _FEW and (size > _MOST or size * a_pass > _MOST_PRODUCTS)


def _may_have_kinks(model: Model) -> bool:
    """A user's own law may have one at each observation, as Laplace's has in its mean."""
    laws = map(law_of, parts_of(model.emission).values())
    return any(isinstance(law, Law) and type(law) not in BUILT_IN for law in laws)


def _slopes(model: Model) -> list[str]:
    parts = parts_of(model.emission).items()
    return [key_of(name, key) for name, part in parts if isinstance(part, Regression) for key in part.slopes]


def _fixed(problem: Problem) -> set[str]:
    """The names of what was frozen, and of the zeros and ones that the first model had."""
    first = Objective(problem, problem.first)
    free = problem.free.keys() | ({"start"} if problem.stationary and "transition" in problem.free else set())
    return {
        each.name
        for each in first.naturals(first.vector)
        if each.parameter not in free or (each.range is not ANGLE and each.value in (each.range.low, each.range.high))
    }


def _without_blocks(problem: Problem, model: Model) -> Iterator[Parameter]:
    """The parameters of a user's family that only EM can fit."""
    emission = model.emission
    if not isinstance(emission, Family) or emission.free_parameters().keys() <= (known := blocks_of(emission)).keys():
        return
    for name, values, axes in emission._parameters(model.states):
        if name not in known:
            for place, value in np.ndenumerate(dense(values)):
                labels = ", ".join(str(axes[axis][k] if axes else k) for axis, k in enumerate(place))
                note = FIXED if name in problem.frozen else NO_GRADIENT
                yield Parameter(f"{name}[{labels}]" if labels else name, float(value), note=note)


class _Curvature:
    """The observed information at an objective's own vector, with each working value in its unit."""

    def __init__(self, objective: Objective, model: Model, at_floor: bool) -> None:
        self._objective = objective
        problem, here = objective.problem, objective(objective.vector)
        measured = unit, _, visits, bounded, _ = scales(objective, here.expected)
        self._unit, self._bounded, self._is_wide = unit, bounded, ~bounded & _may_have_kinks(model)
        self._steps = np.where(self._is_wide, _WIDE_STEP * measured.spread, _STEP * unit)
        changes, widths = self._differences(lambda vector: objective(vector).gradient, here.gradient, slice(None))
        rows = -changes * unit / widths
        self._information = (rows + rows.T) / 2
        own = self._information.diagonal()
        self._visits = latest(here.expected.posteriors, model.n_states).sum(axis=0)
        # A regression is linear in its slopes, so a faint curvature among them is real, however alike their terms are.
        is_slope = np.isin(objective.parameters, _slopes(model)) & (own > 1) & ~self._is_wide
        self._least = np.where(is_slope, _LEAST_SHARE_OF_SLOPES * own, _LEAST_INFORMATION + _LEAST_SHARE * abs(own))

        # The likelihood of one sequence is linear in its start, so the maximum is a corner, with a slope.
        self._one_start = len(problem.bounds) == 2 and "start" in problem.free and not problem.prior
        self._held = np.array([self._one_start and name == "start" for name in objective.parameters], bool)
        if at_floor:
            self._held |= bounded & ((here.gradient * unit) ** 2 > 0.01 + np.maximum(own, 0) / 4)
        # One that no longer matters, though its state is visited, has run off to the end of its range.
        self._at_an_end = self._held | (bounded & (own < _LEAST_INFORMATION) & (visits > 0.5))

    def _differences(self, function: Callable[[Floats], Floats], here: Floats, moved: slice) -> tuple[Floats, Floats]:
        """How a function that is `here` changes over the step of each value that is `moved`; and each step in units."""
        vector = self._objective.vector
        places, steps = range(len(vector))[moved], np.diag(np.maximum(self._steps, 1e-15 * abs(vector)))
        changes, widths = np.empty((len(places), len(here))), np.empty((len(places), 1))
        for row, k in enumerate(places):
            below, above = vector - steps[k] * self._is_wide[k], vector + steps[k]
            changes[row] = function(above) - (function(below) if self._is_wide[k] else here)
            widths[row] = (above[k] - below[k]) / self._unit[k]
        return changes, widths

    def parameters(self, naturals: list[Natural]) -> list[Parameter]:
        jacobian = self._jacobian(naturals)
        variances, is_flat = self._variances(jacobian[:, ~self._held])
        sizes = abs(jacobian)
        leads = sizes > sizes.max(axis=1, keepdims=True, initial=0) / 2
        is_held, has_run_off = (leads & self._held).any(axis=1), (leads & self._at_an_end).any(axis=1)
        held = [each for k, each in enumerate(naturals) if is_held[k]]
        notes: dict[str, str] = {}
        for name, part in narrowing_parts(self._objective.problem.first.emission, self._objective.problem).items():
            notes |= narrow.notes(name, part, naturals, held, self._visits)
        found = []
        for k, natural in enumerate(naturals):
            gap = min(natural.value, 1 - natural.value) if natural.range is PROBABILITY else np.inf
            is_at_an_end = gap < _NEAR_AN_END or (natural.range is POSITIVE and has_run_off[k])
            plain = Parameter(natural.name, natural.value)
            if self._one_start and natural.parameter == "start":
                found.append(replace(plain, note=ONE_START))
            elif natural.name in notes:
                found.append(replace(plain, note=notes[natural.name]))
            elif is_held[k] or gap < _AT_AN_END or natural.value == natural.range.low == 0:
                found.append(replace(plain, note=BOUNDARY))
            elif is_flat[k]:
                found.append(replace(plain, note=BOUNDARY if is_at_an_end else NOT_IDENTIFIED))
            else:
                found.append(_with_interval(natural, np.sqrt(variances[k])))
        return found

    def _jacobian(self, naturals: list[Natural]) -> Floats:
        """Of each parameter's link, in each working value."""
        objective, size = self._objective, self._objective.chain_size
        changes, widths = np.zeros((len(self._steps), len(naturals))), np.ones((len(self._steps), 1))
        count = sum(each.parameter in CHAIN for each in naturals)
        for listed, rows, columns in [
            (objective.of_chain, slice(size), slice(count)),
            (objective.of_emission, slice(size, None), slice(count, None)),
        ]:
            values = partial(_values, listed)
            here = np.array([each.value for each in naturals[columns]])
            changes[rows, columns], widths[rows] = self._differences(values, here, rows)
        changes = np.where([each.range is ANGLE for each in naturals], wrapped(changes), changes)
        slopes = np.array([each.range.slope(np.asarray(each.value)) for each in naturals])
        return np.asarray(np.divide(changes / widths, slopes, out=np.zeros(changes.shape), where=slopes > 0).T)

    def _variances(self, jacobian: Floats) -> tuple[Floats, Bools]:
        """Of each row's parameter, and whether most of that comes from flat directions."""
        information = self._information[~self._held][:, ~self._held]
        # In these units, a direction is flat if its information is below 1.
        units = 1 / np.sqrt(self._least[~self._held])
        amounts, directions = np.linalg.eigh(information * units * units[:, None])
        squares = ((jacobian * units) @ directions) ** 2
        parts = squares / np.maximum(amounts, 1)
        variances = parts.sum(axis=1)
        # A bounded value that is flat by itself, such as a large `df`, widens the errors of those that it barely moves.
        is_one_value = (directions[self._bounded[~self._held]] ** 2).max(axis=0, initial=0) > _ALONE
        is_barely_moved = is_one_value & (squares < (1 - _ALONE) * squares.sum(axis=1, keepdims=True))
        return variances, parts.sum(axis=1, where=(amounts < 1) & ~is_barely_moved) > variances / 2


def _values(listed: Callable[[Floats], list[Natural]], vector: Floats) -> Floats:
    return np.array([each.value for each in listed(vector)])


def _with_interval(natural: Natural, spread: float) -> Parameter:
    """`spread` is the standard error of the parameter's link."""
    span, value = natural.range, np.asarray(natural.value)
    ends = span.link(value) + _Z * spread * np.array([-1, 1])
    lower, upper = (ends if span is ANGLE else span.inverse(ends)).tolist()
    return Parameter(natural.name, natural.value, float(spread * span.slope(value)), lower, upper)
