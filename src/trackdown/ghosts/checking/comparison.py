"""Compare the runs of a filter over one game with what they should have been.

A filter that does not sample is compared with the exact belief. For one with particles, each belief is compared with
the right update of the same run's belief a round before, which keeps the noise of earlier rounds out of the
comparison. What is left of the noise is measured, by the runs' spread.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Bools, Floats
from trackdown.core.reading.checks import SUM_TOLERANCE
from trackdown.ghosts.checking.joint import ExactJoint
from trackdown.ghosts.checking.updates import Reference, likelihoods, normalised, predicted, updated
from trackdown.ghosts.world.game import View
from trackdown.ghosts.world.rules import Rules

FORM_MISTAKES = {
    "not probabilities": (
        "A belief holds a negative number, or one that is not finite. If all weights can be 0, as those of particles "
        "can, begin again from the prior when they are."
    ),
    "not normalised": "Divide each belief by its sum. If that is 0, as it can be for particles, begin again.",
    "a caught ghost out of jail": "When a ghost's reading is None, put all of its belief on jail, the last state.",
    "a free ghost in jail": "A ghost that gives a reading is free, even if the reading is 0. Test for None with `is`.",
}
# A check makes some hundred thousand comparisons, of means that have heavier tails than a normal one.
_STANDARD_ERRORS = 7
# Dividing by the sum of random weights biases a particle filter, by about its variance.
_BIAS_PER_VARIANCE = 2
# On a cell that the runs' particles all happened to miss, their spread shows no noise.
_UNSEEN_NOISE = 0.01
# Where a reading leaves a smaller share of the particles effective, a right filter may well have to begin again.
_LEAST_EFFECTIVE_SHARE = 0.2
_LEAST_RUNS = 12
_MANY_PARTICLES = 1000
_LEAST_PARTICLES_A_CELL = 4
# No particle has a smaller share than this after one reading.
_LEAST_FIRST_SHARE = 1e-9


@dataclass(frozen=True, eq=False)
class Departure:
    """The first belief of a game that is wrong.

    Attributes
    ----------
    round, ghost : int
        Both count from 0.
    views : tuple of View
        Give these to a new filter in turn, and its last answer holds the wrong belief.
    belief, expected : ndarray of shape (cells + 1,)
        What the filter gave, and the exact belief. For a filter that samples, they are means over the runs, and
        the second is what it should have made of its own last belief.
    state : int
        The cell, or jail, on which the difference is most beyond what is allowed.
    allowed : float
        The difference there that rounding or sampling would explain.
    """

    round: int
    ghost: int
    views: tuple[View, ...] = field(repr=False)
    belief: Floats = field(repr=False)
    expected: Floats = field(repr=False)
    state: int
    allowed: float


class Runs(NamedTuple):
    """One game's `views`, and a filter's `beliefs` about it, of shape (rounds, runs, ghosts, cells + 1)."""

    views: tuple[View, ...]
    beliefs: Floats


class Comparison(NamedTuple):
    """A game's first departure, and which of `FORM_MISTAKES` it is, if any. The rest is about the whole game."""

    departure: Departure | None
    form_mistake: str | None
    compared: int
    largest_error: float
    squared_error: float


@dataclass(frozen=True)
class Judge:
    """Compares runs under some rules. `joint` is there if the ghosts depend on each other."""

    rules: Rules
    tolerance: float
    particles: int | None
    joint: ExactJoint | None

    def compare(self, runs: Runs, reference: Reference, mistake: str = "") -> Comparison:
        """Hold the runs against a reference, or against what a mistake would make of it."""
        first, compared, errors = None, 0, [np.zeros(1)]
        sum_tolerance = max(SUM_TOLERANCE, 10 * self.tolerance)
        for number, (expected, is_telling) in enumerate(self._expectations(runs, reference, mistake)):
            views = runs.views[: number + 1]
            for ghost, reading in enumerate(views[-1].readings):
                given, right = runs.beliefs[number, :, ghost], expected[:, ghost]
                if malformed := _malformed(given, sum_tolerance, is_caught=reading is None):
                    name, run = malformed
                    state = int(np.argmax(np.nan_to_num(np.abs(given[run] - right[run]), nan=np.inf)))
                    here = Departure(number, ghost, views, given[run], right[run], state, self.tolerance)
                    # Nothing can be expected of what follows such a belief.
                    return _summary(first or here, None if first else name, compared + 1, errors)
                given, right = given[is_telling[:, ghost]], right[is_telling[:, ghost]]
                if reading is None or len(given) < min(_LEAST_RUNS, runs.beliefs.shape[1]):
                    continue
                error, allowed = np.abs((given - right).mean(axis=0)), self._allowance(given - right)
                if number == 0 and (len(given) > 1 or self.particles):
                    # Spreading particles evenly rounds the prior in the same way in every run.
                    if (self.particles or 0) < _LEAST_PARTICLES_A_CELL * self.rules.jail:
                        continue
                    allowed += right.mean(axis=0) * 2 * self.rules.jail / (self.particles or 1)
                compared += 1
                errors.append(error)
                if first is None and (error > allowed).any():
                    state = int(np.argmax(error - allowed))
                    means = given.mean(axis=0), right.mean(axis=0)
                    first = Departure(number, ghost, views, *means, state, float(allowed[state]))
        return _summary(first, None, compared, errors)

    def carries_over(self, runs: Runs, reference: Reference) -> bool:
        """Whether the runs begin with different beliefs, though they show no sign of sampling."""
        if self.particles or len(runs.views) < 2 or not np.isfinite(runs.beliefs).all():
            return False
        first = runs.beliefs[0]
        if np.ptp(first, axis=0).max() <= self.tolerance:
            return False
        # Particles that stay where they are need no draws after the first round.
        if self.rules.kind == "stationary" and not ((first > 0) & (first < _LEAST_FIRST_SHARE)).any():
            return False
        later = islice(zip(runs.beliefs, self._expectations(runs, reference, ""), strict=True), 1, None)
        return all(np.abs(given - expected).max() <= self.tolerance for given, (expected, _) in later)

    @property
    def _scarcity(self) -> float:
        """Scales the margins that are there for a filter with few particles."""
        return min(1, _MANY_PARTICLES / (self.particles or 1))

    def _expectations(self, runs: Runs, reference: Reference, mistake: str) -> Iterator[tuple[Floats, Bools]]:
        """For each round: the right beliefs, and for each run and ghost whether a difference would tell anything."""
        rules, n_runs = self.rules, runs.beliefs.shape[1]
        before = np.ones((n_runs, rules.n_ghosts, rules.jail))
        least_share = _LEAST_EFFECTIVE_SHARE * self._scarcity
        joint_beliefs = self.joint and self.joint.beliefs(runs.views, reference)
        for number, beliefs in enumerate(runs.beliefs):
            views = runs.views[: number + 1]
            is_free = np.array([reading is not None for reading in views[-1].readings])
            expected = np.zeros_like(beliefs)
            expected[..., :-1] = normalised(updated(rules, before, views, reference, mistake))
            is_telling = expected.any(axis=2)
            if n_runs > 1 and number:
                # A joint filter begins again for all ghosts, when one of them surprises it or is caught.
                is_calm = (self._effective_shares(before, views, reference) >= least_share)[:, is_free]
                is_telling &= is_calm.all(axis=1, keepdims=True)
                is_telling &= views[-1].readings.count(None) == views[-2:][0].readings.count(None)
            if joint_beliefs:
                exact = next(joint_beliefs, None)
                if exact is None:
                    is_telling[:] = False
                else:
                    expected[..., :-1] = exact
            expected[:, ~is_free] = np.arange(rules.jail + 1) == rules.jail
            yield expected, is_telling
            before = (beliefs if n_runs > 1 or self.particles else expected)[..., :-1]

    def _effective_shares(self, before: Floats, views: tuple[View, ...], reference: Reference) -> Floats:
        """Kish's effective sample size after a round, as a share of the particles."""
        moved = predicted(self.rules, normalised(before), views, reference)
        weights = likelihoods(self.rules, views, reference)
        mean, mean_square = (moved * weights).sum(axis=2), (moved * weights**2).sum(axis=2)
        return np.asarray(mean**2 / np.where(mean_square > 0, mean_square, 1))

    def _allowance(self, differences: Floats) -> Floats:
        """How far from 0 the mean of the runs' differences may be, on each state."""
        if len(differences) == 1:
            return np.full(differences.shape[1], self.tolerance)
        variances = differences.var(axis=0, ddof=1)
        noise = _STANDARD_ERRORS * np.sqrt(variances / len(differences))
        return np.asarray(
            self.tolerance + noise + _BIAS_PER_VARIANCE * variances.sum() + _UNSEEN_NOISE * self._scarcity
        )


def _malformed(beliefs: Floats, tolerance: float, *, is_caught: bool) -> tuple[str, int] | None:
    """The first of `FORM_MISTAKES` that any run's belief about one ghost has, and that run."""
    with np.errstate(invalid="ignore", over="ignore"):
        faults = {
            "not probabilities": ~(np.isfinite(beliefs) & (beliefs >= 0)).all(axis=1),
            "a caught ghost out of jail": is_caught & (np.abs(beliefs[:, -1] - 1) > tolerance),
            "a free ghost in jail": (not is_caught) & (beliefs[:, -1] > tolerance),
            "not normalised": np.abs(beliefs.sum(axis=1) - 1) > tolerance,
        }
    return next(((name, int(runs.argmax())) for name, runs in faults.items() if runs.any()), None)


def _summary(departure: Departure | None, form_mistake: str | None, compared: int, errors: list[Floats]) -> Comparison:
    joined = np.concatenate(errors)
    return Comparison(departure, form_mistake, compared, float(joined.max()), float(joined @ joined))
