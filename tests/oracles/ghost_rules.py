"""The ghost hunt's rules in plain Python, on points. A ghost in jail is None."""

from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import product


def manhattan(a, b):
    return abs(a[0] - b[0]) + abs(a[1] - b[1])


def law(kind, floor, at, hunter, others):
    legal = [cell for cell in floor if manhattan(cell, at) <= 1]
    even, cost = {
        "random": (1, lambda cell: 0),
        "stationary": (0, lambda cell: cell != at),
        "directional": (0.2, lambda cell: manhattan(cell, hunter)),
        "fleeing": (0.2, lambda cell: -manhattan(cell, hunter)),
        "dispersing": (0.5, lambda cell: sum(Fraction(1, (1 + manhattan(cell, other)) ** 2) for other in others)),
    }[kind]
    best = [cell for cell in legal if cost(cell) == min(map(cost, legal))]
    return {cell: even / len(legal) + (cell in best) * (1 - even) / len(best) for cell in legal}


@cache
def reading_chance(reading, distance):
    return sum(2 ** (7 - abs(error)) for error in range(-7, 8) if max(0, distance + error) == reading) / 382


class JointBelief:
    """The exact distribution over all the ghosts' cells at once."""

    def __init__(self, kind, floor, ghosts):
        self.floor, self.law, self.started = floor, cache(lambda *rest: law(kind, floor, *rest)), False
        self.worlds = dict.fromkeys(product(floor, repeat=ghosts), 1.0)

    def update(self, hunter, readings, pounced):
        if self.started:
            self.worlds = {
                tuple(None if cell == hunter else cell for cell in world): weight
                for world, weight in self.worlds.items()
                if tuple(g for g, cell in enumerate(world) if cell == hunter) == pounced
            }
            for ghost in range(len(readings)):
                self.move(ghost, hunter)
        self.started, marginals = True, [Counter() for _ in readings]
        for world in self.worlds:
            for cell, reading in zip(world, readings, strict=True):
                free = cell is not None and cell != hunter and reading is not None
                self.worlds[world] *= (
                    reading_chance(reading, manhattan(cell, hunter)) if free else cell is None is reading
                )
        total = sum(self.worlds.values())
        self.worlds = {world: weight / total for world, weight in self.worlds.items() if weight}
        for world, weight in self.worlds.items():
            for marginal, cell in zip(marginals, world, strict=True):
                marginal[cell] += weight
        return [[marginal[cell] for cell in [*self.floor, None]] for marginal in marginals]

    def move(self, ghost, hunter):
        after = Counter()
        for world, weight in self.worlds.items():
            others = tuple(cell for g, cell in enumerate(world) if cell and g != ghost)
            for cell, chance in (self.law(world[ghost], hunter, others) if world[ghost] else {None: 1}).items():
                after[*world[:ghost], None if cell == hunter else cell, *world[ghost + 1 :]] += weight * chance
        self.worlds = after
