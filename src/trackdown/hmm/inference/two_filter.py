"""Two-filter smoothing, which spreads one long sequence over two cores.

The backward recursion is the forward one on the transposed chain, with time reversed. So one filter runs from the
first step to the middle, and another from the last step to the middle. There they swap what they know, and each smooths
its own half on the way back. Both halves hold the middle step, which leaves no transition between them.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import ImpossibleEvidenceError
from trackdown.core.jit import kernel
from trackdown.core.running.interrupts import heeding, stoppable
from trackdown.core.running.threads import side_by_side
from trackdown.hmm.emissions.base import Emission, evidence_of
from trackdown.hmm.emissions.evidence import Evidence
from trackdown.hmm.inference import passes
from trackdown.hmm.inference.arguments import Stretch, origins
from trackdown.hmm.inference.packed import HUGE_LOG, unpacked_logs
from trackdown.hmm.inference.unrolling import unrolling
from trackdown.hmm.reading.sequences import Batch

# In products with a dense entry, of which a sparse one costs about eight. Less would not repay waking a thread.
_LEAST_WORK = 6_000_000
_WORK_OF_A_STEP = 200
_BRIEF_WINDOWS = 4  # A half of no more windows than this ends soon enough after Ctrl-C.
_EARLY, _LATE = 0, 1

_Result = TypeVar("_Result")


def log_likelihoods(stretch: Stretch) -> Floats:
    """`passes.log_likelihoods`, from both ends where that pays."""
    if not _pays(stretch):
        return passes.log_likelihoods(stretch)
    halves = _halves(stretch)
    filters = _on_both(halves, lambda side: passes.forward(halves[side], None))
    return np.array([_joint_log_likelihood(filters, halves[_EARLY])])


def smoothed(stretch: Stretch, beliefs: Floats, *, count: bool = False) -> tuple[Floats, Floats]:
    """`passes.smoothed`, from both ends where that pays. `beliefs` needs a spare row for the middle step."""
    if _pays(stretch):
        # Only a pass from the first step on can say at which one the evidence becomes impossible.
        with suppress(ImpossibleEvidenceError):
            if result := _smoothed_from_both_ends(_halves(stretch), beliefs, count):
                return result
    return passes.smoothed(stretch, beliefs[: len(stretch.observations)], count=count)


def _pays(stretch: Stretch) -> bool:
    """The thread count plays no part, so it cannot change a result's last digits."""
    chain, steps = stretch.chain, len(stretch.observations)
    transitions = chain.forward
    products = len(transitions.entries.data) * (1 if transitions.is_dense else 8)
    if steps * (products + _WORK_OF_A_STEP) < _LEAST_WORK or not stretch.batch.alone or chain.varying or steps < 3:
        return False
    return unrolling(chain, steps) == unrolling(chain, steps // 2)


def _halves(whole: Stretch) -> list[Stretch]:
    chain, middle = whole.chain, len(whole.observations) // 2
    early = whole.observations[: middle + 1]
    late = whole.observations[middle:][::-1]
    return [
        Stretch(whole.prior, chain, whole.emission, early, Batch.whole(len(early))),
        Stretch(chain.ones, chain.transposed(), _Reversed(whole.emission), late, Batch.whole(len(late))),
    ]


def _smoothed_from_both_ends(halves: list[Stretch], beliefs: Floats, count: bool) -> tuple[Floats, Floats] | None:
    """None if only an ordinary pass will do."""
    early = halves[_EARLY]
    alphas = beliefs[: len(early.observations)], beliefs[len(early.observations) :]
    filters = _on_both(halves, lambda side: passes.forward(halves[side], alphas[side]))
    # The late half cannot know which states are ruled out, and one of those could take an extreme reading.
    if any(window._table.min() < -HUGE_LOG for window in filters[_LATE].windows):
        return None
    log_likelihood = _joint_log_likelihood(filters, early)
    if log_likelihood == -np.inf:
        return None
    # What one filter predicts for the middle step, before its evidence, is the other's last beta.
    predicted = [passes.predict(halves[side].chain, 0, alphas[side][-2]) for side in (_EARLY, _LATE)]

    def go_back(side: int) -> Floats:
        chain, bounds = halves[side].chain, halves[side].batch.bounds
        windows, last_beta = filters[side].windows, predicted[1 - side]
        _, counts = passes.backward(
            chain, windows, bounds, origins(chain, bounds, 0), alphas[side], last_beta, count=count
        )
        if side == _LATE:
            _reverse_rows(alphas[side][:-1])
        return counts

    counts, late_counts = _on_both(halves, go_back)
    if count:
        counts += early.chain.in_backward_order(late_counts)
    return np.array([log_likelihood]), counts


def _joint_log_likelihood(filters: list[passes.Forward], early: Stretch) -> float:
    """Both filters have weighed the middle step's evidence, so it is taken out once."""
    total = float(filters[_EARLY].log_likelihoods[0] + filters[_LATE].log_likelihoods[0])
    if total == -np.inf:
        return total
    middle = evidence_of(early.emission, early.observations[-1:]).logs()[0]
    joint = unpacked_logs(filters[_EARLY].last_alpha) + unpacked_logs(filters[_LATE].last_alpha)
    joint -= np.where(middle > -np.inf, middle, 0)
    return total + float(np.logaddexp.reduce(joint))


def _on_both(halves: list[Stretch], job: Callable[[int], _Result]) -> list[_Result]:
    early = halves[_EARLY]
    brief = len(early.observations) <= _BRIEF_WINDOWS * early.chain.window
    return stoppable(lambda: side_by_side(heeding(job)), brief=brief)


class _Reversed(Emission):
    """Takes reversed observations, and still shows them to the real emission in their own order."""

    def __init__(self, emission: Emission) -> None:
        self.n_states = emission.n_states
        self._emission = emission

    def evidence(self, observations: Array) -> Evidence:
        in_order = evidence_of(self._emission, observations[::-1])
        log_scales = None if in_order._log_scales is None else in_order._log_scales[::-1]
        return Evidence(in_order._table, in_order._rows[::-1].copy(), log_scales)

    def log_likelihoods(self, observations: Array) -> Floats:
        return self.evidence(observations).logs()


@kernel
def _reverse_rows(rows: Floats) -> None:
    for k in range(len(rows) // 2):
        one, other = rows[k], rows[len(rows) - 1 - k]
        for j in range(len(one)):
            one[j], other[j] = other[j], one[j]
