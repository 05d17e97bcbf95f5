"""A Wumpus filter in plain Python, as a student might write it, with a switch for each mistake."""

from collections import defaultdict
from functools import cache
from itertools import pairwise
from math import prod

STAY = (0, 0)
MOVES = [(0, -1), (1, 0), (0, 1), (-1, 0)]


class Student:
    def __init__(self, cave, *mistakes, straight=0.6):
        self.cave, self.mistakes, self.straight = cave, set(mistakes), straight
        self.squares = [(x, y) for x in range(cave.width) for y in range(cave.height) if (x, y) not in cave.walls]
        self.actions = cache(self.actions)
        self.hearing = cache(self.hearing)

    def actions(self, x, y, last):
        free = [(dx, dy) for dx, dy in MOVES if (x + dx, y + dy) in self.squares]
        if "uniform" in self.mistakes:
            return dict.fromkeys([*free, STAY], 1 / (len(free) + 1))
        if "restless" in self.mistakes:
            return dict.fromkeys(free, 0.65 / len(free)) | {STAY: 0.35}
        if last == STAY or "always at rest" in self.mistakes:
            wanted = dict.fromkeys(MOVES, 1 / 8) if "eighths" in self.mistakes else dict.fromkeys(free, 0.5 / len(free))
        else:
            wanted = {last: self.straight, (last[1], -last[0]): 0.1, (-last[1], last[0]): 0.1}
        moves = {move: share for move, share in wanted.items() if move in free}
        if self.mistakes & {"leak", "renormalise"}:
            moves[STAY] = 1 - sum(wanted.values())
            total = sum(moves.values()) if "renormalise" in self.mistakes else 1
            return {move: share / total for move, share in moves.items()}
        return moves | {STAY: 1 - sum(moves.values())}

    def predict(self, belief):
        later = defaultdict(float)
        for (x, y, last), probability in belief.items():
            for (dx, dy), share in self.actions(x, y, last).items():
                later[x + dx, y + dy, (dx, dy)] += probability * share
        return later

    def hearing(self, x, y, moved, reports):
        if "independent" in self.mistakes and len(reports) > 1:
            return prod(self.hearing(x, y, moved, (each,)) for each in reports)
        low, high = (1, 10) if moved else (0.5, 2)
        heard = [((x - a) ** 2 + (y - b) ** 2, report) for (a, b), report in reports]
        cuts = sorted({low, high, *(cut for far, _ in heard for cut in (far / 4, far) if low < cut < high)})

        def given(noise):
            return prod(
                ([0, 0, 1] if noise >= far else [0, 0.9, 0.1] if noise >= far / 4 else [0.8, 0.1, 0.1])[report]
                for far, report in heard
            )

        return sum(given((a + b) / 2) * (b - a) / (high - low) for a, b in pairwise(cuts))

    def likelihood(self, x, y, last, step):
        def square(text):
            return tuple(map(int, text.split(",")))

        result = 1.0
        if "tracker" in step:
            result *= square(step["tracker"]) == (x, y)
        if "gps" in step and "no gps" not in self.mistakes:
            result *= max(abs(square(step["gps"])[0] - x), abs(square(step["gps"])[1] - y)) <= 1
        if result and "microphones" in step:
            reports = tuple((square(key), report) for key, report in step["microphones"].items())
            result *= self.hearing(x, y, last != STAY, reports)
        return result

    def __call__(self, percept):
        belief = {(x, y, STAY): 1.0 for x, y in self.squares}
        for number, step in enumerate(percept["sensors"]):
            belief = belief if number == 0 and "rests first" in self.mistakes else self.predict(belief)
            belief = {state: p * fit for state, p in belief.items() if (fit := self.likelihood(*state, step))}
        belief = belief if "present" in self.mistakes else self.predict(belief)
        total = 1 if "unnormalised" in self.mistakes else sum(belief.values())
        table = [[0.0] * self.cave.width for _ in range(self.cave.height)]
        for (x, y, _), probability in belief.items():
            table[y][x] += probability / total
        return list(zip(*table, strict=True)) if "transposed" in self.mistakes else table
