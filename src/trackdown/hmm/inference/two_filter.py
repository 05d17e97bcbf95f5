"""One long sequence on two cores: each starts at an end, they swap messages in the middle, and go back.

The backward recursion is the forward one, on the transposed chain and with time reversed. So both halves use the
same kernels. They share the middle step, which leaves no transition between them.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import ImpossibleEvidenceError
from trackdown.core.jit import kernel
from trackdown.core.running.interrupts import heeding, stoppable
from trackdown.core.running.threads import side_by_side
from trackdown.hmm.chains.chain import Chain
from trackdown.hmm.emissions.base import Emission, evidence_of
from trackdown.hmm.emissions.evidence import Evidence, unpacked_logs
from trackdown.hmm.inference import passes
from trackdown.hmm.inference.packed import FAR
from trackdown.hmm.reading.sequences import Batch

# In products with a dense weight, of which a sparse one costs about eight. Less would not repay waking a thread.
_LEAST_WORK = 6_000_000
_WORK_OF_A_STEP = 200
_BRIEF_WINDOWS = 4  # A half of no more windows than this ends soon enough after Ctrl-C.

_Result = TypeVar("_Result")


class _Half(NamedTuple):
    prior: Floats
    chain: Chain
    emission: Emission
    observations: Array
    batch: Batch


class _Backwards(Emission):
    """Takes reversed observations, and still shows them to the real emission in their own order."""

    def __init__(self, emission: Emission) -> None:
        self.n_states = emission.n_states
        self._emission = emission

    def evidence(self, observations: Array) -> Evidence:
        table, rows, log_scales = evidence_of(self._emission, observations[::-1])
        return Evidence(table, rows[::-1].copy(), None if log_scales is None else log_scales[::-1])

    def log_likelihoods(self, observations: Array) -> Floats:
        return self.evidence(observations).logs()


def pays(chain: Chain, batch: Batch) -> bool:
    """Whether to halve a batch. The thread count plays no part, so it cannot change a result's last digits."""
    steps, layout = batch.steps.stop, chain.onward
    work = steps * (len(layout.weights) * (8 if len(layout.starts) else 1) + _WORK_OF_A_STEP)
    if work < _LEAST_WORK or not batch.alone or chain.varying or steps < 3:
        return False
    return passes.unrolling(layout, chain.n_states, steps) == passes.unrolling(layout, chain.n_states, steps // 2)


def log_likelihood(start: Floats, chain: Chain, emission: Emission, observations: Array) -> float:
    """Of one sequence."""
    halves = _halves(start, chain, emission, observations)
    ends = _scratches(chain.n_states)
    totals = _both(halves, lambda k: passes.forward(*halves[k], passes.NO_BELIEFS, ends[k]))
    return _joined(totals, ends, halves[0])


def smooth(
    start: Floats, chain: Chain, emission: Emission, observations: Array, batch: Batch, beliefs: Floats, *, count: bool
) -> tuple[Floats, Floats]:
    """`passes.smooth`, in halves where that `pays`. A batch that is alone needs one spare row of `beliefs`."""
    if pays(chain, batch):
        # Only a pass from the first step on can say at which one the evidence becomes impossible.
        with suppress(ImpossibleEvidenceError):
            if smoothed := _smooth(_halves(start, chain, emission, observations), beliefs, count):
                return smoothed
    return passes.smooth(start, chain, emission, observations, batch, beliefs[: len(observations)], count=count)


def _smooth(halves: list[_Half], beliefs: Floats, count: bool) -> tuple[Floats, Floats] | None:
    chain, seam = halves[0].chain, len(halves[0].observations)
    parts = beliefs[:seam], beliefs[seam:]
    ends = _scratches(chain.n_states)
    evidence: list[list[Evidence]] = [[], []]
    totals = _both(halves, lambda k: passes.forward(*halves[k], parts[k], ends[k], evidence[k]))
    # The late half cannot know which states are ruled out, and one of those could take an extreme reading.
    if any(window.table.min() < -FAR for window in evidence[1]):
        return None
    if (total := _joined(totals, ends, halves[0])) == -np.inf:
        return None
    messages = [passes.predict(half.chain, 0, part[-2]) for half, part in zip(halves, parts, strict=True)]

    def go_back(k: int) -> Floats:
        half = halves[k]
        moves = passes.backward(
            half.chain, evidence[k], half.batch.bounds, parts[k], final=messages[1 - k], count=count
        )
        if k:
            _reverse_rows(parts[k][:-1])
        return moves

    early, late = _both(halves, go_back)
    return np.array([total]), early + chain.onward_to_back(late) if count else early


def _both(halves: list[_Half], job: Callable[[int], _Result]) -> list[_Result]:
    brief = len(halves[0].observations) <= _BRIEF_WINDOWS * halves[0].chain.window
    return stoppable(lambda: side_by_side(heeding(job)), brief=brief)


def _halves(start: Floats, chain: Chain, emission: Emission, observations: Array) -> list[_Half]:
    middle = len(observations) // 2
    early = observations[: middle + 1]
    late = observations[middle:][::-1]
    return [
        _Half(start, chain, emission, early, Batch.whole(len(early))),
        _Half(chain.ones, chain.transposed(), _Backwards(emission), late, Batch.whole(len(late))),
    ]


def _scratches(n_states: int) -> Floats:
    """Two rows for each half, a page apart: cores that write next to each other take turns."""
    return np.empty((2, 3 + 512 // n_states, n_states))[:, :2]


def _joined(totals: list[Floats], ends: Floats, early: _Half) -> float:
    """Both halves have weighed the middle step's evidence, so it is taken out once."""
    if (total := float(totals[0][0] + totals[1][0])) == -np.inf:
        return total
    shared = evidence_of(early.emission, early.observations[-1:]).logs()[0]
    joint = unpacked_logs(ends[:, 0]).sum(axis=0) - np.where(shared > -np.inf, shared, 0)
    return total + float(np.logaddexp.reduce(joint))


@kernel
def _reverse_rows(rows: Floats) -> None:
    for k in range(len(rows) // 2):
        one, other = rows[k], rows[len(rows) - 1 - k]
        for j in range(len(one)):
            one[j], other[j] = other[j], one[j]
