"""Filters as a student writes them, on points and in dicts, each right or with one mistake."""

from collections import Counter
from functools import cache

from oracles.ghost_rules import law, manhattan, reading_chance


class Student:
    mistake, uses_misses = "", False

    def __init__(self, rules):
        self.rules, self.last = rules, None
        self.floor = tuple(map(rules.maze.grid.point, range(rules.jail)))
        self.beliefs = [self.prior() for _ in range(rules.n_ghosts)]

    def prior(self):
        return dict.fromkeys(self.floor, 1 / len(self.floor))

    def update(self, view):
        hunter = self.floor[view.hunter]
        self.beliefs = [self.step(*each, hunter) for each in zip(self.beliefs, view.readings, strict=True)]
        self.last = hunter
        return self.beliefs

    def step(self, belief, reading, hunter):
        if reading is None or (reading == 0 and self.mistake == "a free ghost in jail") or "jail" in belief:
            return belief if self.mistake == "a caught ghost out of jail" else {"jail": 1}
        if self.mistake == "no memory":
            return self.finished(self.weighed(self.prior(), reading, hunter))
        if self.uses_misses and self.last and self.mistake != "half of the hunter's cell":
            belief = {cell: p for cell, p in belief.items() if cell != hunter}
        if self.mistake == "the reading before the move":
            return self.finished(self.moved(self.weighed(belief, reading, hunter), hunter))
        return self.finished(self.weighed(self.moved(belief, hunter), reading, hunter))

    def finished(self, weights):
        total = 1 if self.mistake == "not normalised" else sum(weights.values())
        return {cell: weight / total for cell, weight in weights.items()}

    def moved(self, belief, hunter):
        if self.mistake == "no move" or not (self.last or self.mistake == "a move before the first reading"):
            return belief
        after = Counter()
        for cell in self.floor:
            for target, chance in self.moves(cell, hunter).items():
                if self.mistake == "the move backwards":
                    after[cell] += belief.get(target, 0) * chance
                elif self.mistake == "overwriting":
                    after[target] = belief.get(cell, 0) * chance
                else:
                    after[target] += belief.get(cell, 0) * chance
        return after

    def moves(self, cell, hunter):
        kind = "random" if self.mistake == "the wrong kind of ghost" else self.rules.kind
        moves = _law(kind, self.floor, cell, self.last if self.mistake.endswith("cell in the move") else hunter, ())
        if self.mistake == "ghosts that never stay":
            return {target: chance / (1 - moves[cell]) for target, chance in moves.items() if target != cell}
        return moves

    def weighed(self, belief, reading, hunter):
        return {
            cell: p * self.likelihood(cell, reading, hunter) * (cell != hunter or not self.uses_misses)
            for cell, p in belief.items()
        }

    def likelihood(self, cell, reading, hunter):
        distance = manhattan(cell, (self.last if self.mistake.endswith("cell in the reading") else None) or hunter)
        if self.mistake == "the distance through the maze":
            distance = int(self.rules.maze.steps_from(self.floor.index(hunter))[self.floor.index(cell)])
        if self.mistake == "readings below 0":
            return 2.0 ** -abs(reading - distance) * (abs(reading - distance) <= 7)
        return 1 if self.mistake == "no reading" else reading_chance(reading, distance)


class Sampling(Student):
    """Draws its particles anew after each round, and begins again if none has any weight."""

    def __init__(self, rules, rng, particles=200):
        super().__init__(rules)
        self.rng, self.particles = rng, particles

    def finished(self, weights):
        shares = super().finished(weights) if any(weights.values()) else self.prior()
        counts = self.rng.multinomial(self.particles, list(shares.values())).tolist()
        return {cell: count / self.particles for cell, count in zip(shares, counts, strict=True)}


_law = cache(law)


def student(mistake="", *, uses_misses=False, base=Student):
    return type("Filter", (base,), {"mistake": mistake, "uses_misses": uses_misses})
