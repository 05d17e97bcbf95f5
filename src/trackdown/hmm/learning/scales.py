"""How far each working value can move before the likelihood notices, whatever the units of the data.

An optimiser needs that to take sensible first steps, and a finite difference to choose its width. It is measured as if
the states were known, by how a small change of one value changes each step's log-likelihoods.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Bools, Floats
from trackdown.hmm.emissions.base import Family, blocks_of
from trackdown.hmm.learning.objective import Objective
from trackdown.hmm.learning.problem import CHAIN
from trackdown.hmm.regression.course import Expected
from trackdown.hmm.regression.histories import latest

_NUDGE = 1e-3  # The change of a typical log-likelihood that a probe aims at.
_PROBES = 12
_MOST_STEPS = 20_000  # A sample of so many is plenty for a scale.


class Scales(NamedTuple):
    """For each working value: the change, or `unit`, that one observation would notice, and the `information` in it.

    `visits` are the expected observations that depend on it. A value is `bounded` if it is a logarithm, a logit or an
    angle. Then its unit is at most 1, since far from where it matters no change is noticed. `logits` marks the logits.
    """

    unit: Floats
    information: Floats
    visits: Floats
    bounded: Bools
    logits: Bools

    @property
    def spread(self) -> Floats:
        """About its standard error, were the states known."""
        return self.unit / np.sqrt(self.information + 1)


def scales(objective: Objective, expected: Expected) -> Scales:
    """At the objective's own vector, from what forward-backward `expected` there."""
    names, size = np.array(objective.parameters), len(objective.vector)
    found = Scales(np.ones(size), np.zeros(size), np.zeros(size), np.ones(size, bool), np.ones(size, bool))
    visits = latest(expected.posteriors, objective.problem.first.n_states).sum(axis=0)
    for name, logits, rows in (
        ("start", objective.start, expected.starts.sum()[None]),
        ("transition", objective.moves, visits),
    ):
        if name in objective.parameters:
            shares, counts = logits.probabilities()[logits.free], rows[logits.rows[logits.free]]
            found.visits[names == name] = np.tile(counts, len(logits.coefficients))
            found.information[names == name] = np.tile(counts * shares * (1 - shares), len(logits.coefficients))

    emission = objective.emission(objective.vector)
    blocks = blocks_of(emission) if isinstance(emission, Family) else {}
    probe = _Probe(objective, expected.posteriors)
    for k, name in enumerate(objective.parameters):
        if name in CHAIN:
            continue
        if blocks[name].range == "simplex":
            # There may be thousands of these, and a logit's unit is known.
            found.visits[k], found.information[k] = visits.mean(), visits.mean() / blocks[name].values.shape[1]
            continue
        found.bounded[k] = blocks[name].range != "real"
        found.logits[k] = blocks[name].range == "probability"
        slope, found.visits[k] = probe.slope(k, found.bounded[k])
        if slope > found.bounded[k]:
            found.unit[k] = 1 / slope
        found.information[k] = found.visits[k] * (slope * found.unit[k]) ** 2
    return found


class _Probe:
    def __init__(self, objective: Objective, posteriors: Floats) -> None:
        stride = len(posteriors) // _MOST_STEPS + 1
        self._objective, self._steps = objective, objective.problem.prepared[::stride]
        self._weights = posteriors[::stride] * stride
        self._logs = self._at(objective.vector)

    def _at(self, vector: Floats) -> Floats:
        return self._objective.emission(vector).log_likelihoods(self._steps)

    def slope(self, k: int, bounded: bool) -> tuple[float, float]:
        """The root mean square of the log-likelihoods' derivatives in value k, and the weight of those it moves."""
        here = self._objective.vector
        step = max(_NUDGE, 1e-9 * abs(here[k]))
        for _ in range(_PROBES):
            moved = here.copy()
            moved[k] += step
            with np.errstate(all="ignore"):
                squares = np.fmin(np.fmax((self._at(moved) - self._logs) ** 2, 0), 1e100)  # NaN becomes 0.
            weight = float(np.vdot(self._weights, squares > 0))
            change = np.sqrt(np.vdot(self._weights, squares) / weight) if weight else 0.0
            slope = change / step
            if change < 100 * _NUDGE and (bounded or change > _NUDGE / 1e4):
                break
            step = max(step * np.clip(_NUDGE / max(change, 1e-300), 1e-6, 1e6), 1e-14 * abs(here[k]))
        return slope, weight
