"""Policy iteration for all discounts at once, in integers.

By Cramer's rule a policy's values are polynomials in the discount, over one that is positive below discount 1:

    V = adj(I - discount P) r / det(I - discount P)

So each action's advantage has the sign of a polynomial, and the first root among those says where the policy must
change. When one state s changes its row by d, the matrix determinant lemma gives the new denominator:

    det(I - discount (P + e_s d)) = det(I - discount P) - discount d adj(I - discount P) e_s
"""

from collections.abc import Iterator
from itertools import pairwise
from math import lcm
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Ints
from trackdown.mdp.analysis.exact import Row, check_digits, links
from trackdown.mdp.analysis.polynomials import RESOLUTION, first_rise, scaled_values


class Values(NamedTuple):
    """Integer polynomials from the constant upward: one of `numerators` a state, over one `denominator`."""

    numerators: Array
    denominator: Array


class Piece(NamedTuple):
    """The pair that an optimal policy takes in each state, its values, and the highest discount at which it holds."""

    choice: list[int]
    values: Values
    high: float


class _Chain:
    """A policy's probabilities times `scale`, which makes them whole. The polynomials are in discount / `scale`."""

    def __init__(self, rows: list[Row], scale: int) -> None:
        from scipy.sparse import csgraph

        check_digits(rows)
        self._scale = scale
        self._rows = list(rows)
        self._successors = np.zeros((len(rows), 0), np.intp)
        self._weights = np.zeros((len(rows), 0), object)
        self._determinant = np.zeros(len(rows) + 1, object)
        self._determinant[0] = 1
        # Only moves that lie on a loop count for the determinant.
        groups = csgraph.connected_components(links(rows), connection="strong")[1]
        for state, (reward, row) in enumerate(rows):
            if on_loop := {to: p for to, p in row.items() if groups[to] == groups[state]}:
                self.switch(state, (reward, on_loop))
        for state, row_with_reward in enumerate(rows):
            self._store(state, row_with_reward)

    def switch(self, state: int, row: Row) -> None:
        """Give one state another row."""
        unit_vector = np.zeros(len(self._rows), object)
        unit_vector[state] = 1
        column = self._adjugate_times(unit_vector)
        before = self._weights[state] @ column[self._successors[state]]
        self._store(state, row)
        after = self._weights[state] @ column[self._successors[state]]
        self._determinant[1:] -= (after - before)[:-1]

    def values(self) -> Values:
        """The policy's values, as polynomials in the discount itself."""
        unit = lcm(*(reward.denominator for reward, _ in self._rows))
        numerators = self._adjugate_times(np.array([int(unit * reward) for reward, _ in self._rows], object))
        denominator = unit * self._determinant
        degree = int(np.flatnonzero((numerators != 0).any(axis=0) | (denominator != 0))[-1])
        rescale = self._scale ** np.arange(degree, -1, -1).astype(object)
        return Values(numerators[:, : degree + 1] * rescale, denominator[: degree + 1] * rescale)

    def _store(self, state: int, row: Row) -> None:
        """Short rows are filled up with zeros."""
        self._rows[state] = row
        moves = row[1]
        if (extra := len(moves) - self._weights.shape[1]) > 0:
            self._successors = np.hstack([self._successors, np.zeros((len(self._rows), extra), np.intp)])
            self._weights = np.hstack([self._weights, np.zeros((len(self._rows), extra), object)])
        self._weights[state] = 0
        self._weights[state, : len(moves)] = [int(self._scale * p) for p in moves.values()]
        self._successors[state, : len(moves)] = list(moves)

    def _adjugate_times(self, vector: Array) -> Array:
        """One polynomial a state, by Horner's rule."""
        n = len(vector)
        degree = np.flatnonzero(self._determinant)[-1]
        product = np.zeros((n, n + 1), object)
        term = np.zeros(n, object)
        for power in range(n):
            term = self._determinant[power] * vector + (self._weights * term[self._successors]).sum(axis=1)
            if power >= degree and not term.any():
                break
            product[:, power] = term
        return product


def common_denominator(rows: list[Row]) -> int:
    """What makes all probabilities whole."""
    return lcm(*(p.denominator for _, row in rows for p in row.values()))


def policy_values(rows: list[Row]) -> Values:
    """The values of a policy, given its row in each state."""
    return _Chain(rows, common_denominator(rows)).values()


def optimal_pieces(rows: list[Row], firsts: Ints) -> Iterator[Piece]:
    """Each optimal policy in turn, from discount 0 to 1. State s owns the rows `firsts[s]:firsts[s + 1]`."""
    options = [range(first, end) for first, end in pairwise(firsts.tolist())]
    choice = [max(own, key=lambda pair: rows[pair][0]) for own in options]
    chain = _Chain([rows[pair] for pair in choice], common_denominator(rows))
    discount = RESOLUTION
    while True:
        values = chain.values()
        advantages = _advantages(rows, options, values)
        better = _improved(choice, options, advantages, discount)
        if better == choice:
            discount = first_rise(advantages, discount) or 1.0
            if discount == 1:
                yield Piece(choice, values, 1.0)
                return
            yield Piece(choice, values, discount - RESOLUTION)
            better = _improved(choice, options, advantages, discount)
        check_digits([rows[pair] for pair in better])
        for state, (old, new) in enumerate(zip(choice, better, strict=True)):
            if new != old:
                chain.switch(state, rows[new])
        choice = better


def _advantages(rows: list[Row], options: list[range], values: Values) -> Array:
    """For each pair, a polynomial with the sign of its advantage."""
    advantages = np.zeros((len(rows), len(values.denominator) + 1), object)
    for state, own in enumerate(options):
        scale = lcm(*(number.denominator for pair in own for number in (rows[pair][0], *rows[pair][1].values())))
        for pair in own:
            reward, row = rows[pair]
            advantages[pair, :-1] = int(scale * reward) * values.denominator - scale * values.numerators[state]
            for to, probability in row.items():
                advantages[pair, 1:] += int(scale * probability) * values.numerators[to]
    return advantages


def _improved(choice: list[int], options: list[range], advantages: Array, discount: float) -> list[int]:
    """Each state's best pair at one discount, where that is strictly better than its `choice`."""
    scores = scaled_values(advantages, discount)
    best = [max(own, key=scores.__getitem__) for own in options]
    return [new if scores[new] > 0 else old for new, old in zip(best, choice, strict=True)]
