"""Kernels of the point-based backup (Pineau, Gordon and Thrun 2003).

For a belief, `look_ahead` finds the best plan after each observation o. Waiting and then following those plans earns

    alpha(s) = sum over s' of T(s, s') * sum over o of O(s', o) alpha_o(s')

from the state s. Most beliefs share most of their plans, so `add_changes` sums only those that are not the usual ones.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import CSR, Array, Floats
from trackdown.core.jit import kernel, part
from trackdown.pomdp.stopping.planning.search import Buckets, Choices, Scratch, best_plan, search_steps

_index = np.uint64


class Branches(NamedTuple):
    """The observations, and room for a belief's posterior after each: symbol o has ``starts[o]:ends[o]``."""

    by_state: CSR  # The probability of each symbol in each state.
    rare: float  # States of this probability or less are left out.
    starts: Array
    ends: Array
    states: Array
    weights: Floats
    masses: Floats

    @classmethod
    def of(cls, by_state: CSR, by_symbol: CSR, rare: float) -> "Branches":
        """Empty branches for one thread."""
        starts, entries = by_symbol.indptr[:-1], len(by_symbol.data)
        states, weights = np.empty(entries, np.uint32), np.empty(entries)
        return cls(by_state, rare, starts, starts.copy(), states, weights, np.zeros(len(starts)))


class Thinning(NamedTuple):
    """For each belief, the probability below which an observation is `light`.

    Light observations are sampled systematically, from a point between 0 and 1 in `beginnings`. Each one that is drawn
    counts as if its probability were `light`, which keeps the mean unbiased (Fearnhead and Clifford 2003).
    """

    light: Floats
    beginnings: Floats


class Outcome(NamedTuple):
    """Each belief's value, and if it `keeps_plans` the (beliefs, symbols) plans that earn it."""

    values: Floats
    keeps_plans: bool
    plans: Array


@part
def _branch(predicted: Floats, branches: Branches) -> None:
    """Bayes' rule for all observations at once, without the division."""
    indptr, symbols, probabilities = branches.by_state
    ends, states, weights, masses = branches.ends, branches.states, branches.weights, branches.masses
    for state in range(len(predicted)):
        prior = predicted[state]
        if prior > branches.rare:
            for entry in range(indptr[state], indptr[state + 1]):
                symbol, weight = symbols[entry], prior * probabilities[entry]
                end = ends[symbol]
                states[end] = state
                weights[end] = weight
                ends[symbol] = end + _index(1)
                masses[symbol] += weight


def _look_ahead_steps(
    predicted: Floats, branches: Branches, choices: Choices, buckets: Buckets, scratch: Scratch, *_: object
) -> float:
    return len(predicted) * search_steps(len(branches.masses), len(branches.states), choices, scratch)


@kernel(work=_look_ahead_steps)
def look_ahead(
    predicted: Floats,
    branches: Branches,
    choices: Choices,
    buckets: Buckets,
    scratch: Scratch,
    thinning: Thinning,
    outcome: Outcome,
) -> int:
    """For each distribution of the next state, find the best plan after every observation, and their mean value.

    Light observations that are not drawn keep the plans that `outcome` came with. Returns the work done, in rough
    machine cycles.
    """
    n_symbols = len(branches.masses)
    work = 0
    for b in range(len(predicted)):
        _branch(predicted[b], branches)
        light = thinning.light[b]
        total, entries, passed = 0.0, 0, thinning.beginnings[b] * light
        for symbol in range(n_symbols):
            start, end, mass = branches.starts[symbol], branches.ends[symbol], branches.masses[symbol]
            branches.ends[symbol] = start
            branches.masses[symbol] = 0.0
            entries += int(np.int64(end - start))
            weight = mass
            if mass < light:
                passed += mass
                weight = light * (passed > light)
                passed -= weight
            if weight > 0 and mass > 0:
                states, weights = branches.states[start:end], branches.weights[start:end]
                plan, value, plan_work = best_plan(states, weights, mass, choices, buckets, scratch)
                total += value * (weight / mass)
                work += plan_work
                if outcome.keeps_plans:
                    outcome.plans[b, symbol] = plan
        outcome.values[b] = total
        work += 4 * (n_symbols + predicted.shape[1]) + 3 * entries
    return work


@kernel(work=lambda plans, usual, by_symbol, *_: len(plans) * (len(usual) + len(by_symbol.data)))
def add_changes(
    plans: Array, usual: Array, by_symbol: CSR, choices: Choices, buckets: Buckets, earnings: Floats
) -> None:
    """Add to each row of `earnings` what its `plans` earn beyond the `usual` ones, from each next state."""
    indptr, states, probabilities = by_symbol
    for b in range(len(plans)):
        row = earnings[b]
        for symbol in range(len(usual)):
            new, old = plans[b, symbol], usual[symbol]
            if new == old:
                continue
            gained = choices.stop_vectors[~new] if new < 0 else buckets.alpha_vectors[new]
            lost = choices.stop_vectors[~old] if old < 0 else buckets.alpha_vectors[old]
            shift = buckets.offset * (new >= 0) - buckets.offset * (old >= 0)
            entry, end = indptr[symbol], indptr[symbol + 1]
            while entry < end:
                state = states[entry]
                row[state] += probabilities[entry] * (np.float64(gained[state]) - np.float64(lost[state]) + shift)
                entry += _index(1)
