"""A cave's rules as whole tables, written out case by case from the documentation."""

from itertools import pairwise, product

import numpy as np

REST = (0, 0)
MOVES = [(0, -1), (1, 0), (0, 1), (-1, 0)]


def tables(cave):
    """The arguments of `stopping_value`. Columns of the emission are all the readings that can be told apart."""
    squares = [(x, y) for y in range(cave.height) for x in range(cave.width) if (x, y) not in cave.walls]
    states = list(product(squares, [REST, *MOVES]))
    transition, rewards = np.zeros((len(states), len(states))), np.zeros((len(states), len(squares)))
    for row, ((x, y), last) in enumerate(states):
        for (dx, dy), probability in _actions(cave, squares, x, y, last).items():
            transition[row, states.index(((x + dx, y + dy), (dx, dy)))] += probability
            rewards[row, squares.index((x + dx, y + dy))] += probability
    start = np.array([last == REST for _, last in states]) / len(squares) @ transition
    heard = [_readings(cave, square, last) for square, last in states]
    symbols = list({symbol: None for each in heard for symbol in each})
    emission = np.array([[each.get(symbol, 0.0) for symbol in symbols] for each in heard])
    return start, transition, emission, rewards, cave.readings, cave.chances


def _actions(cave, squares, x, y, last):
    motion, (dx, dy) = cave.motion, last
    free = [move for move in MOVES if (x + move[0], y + move[1]) in squares]
    if last == REST:
        moves = {move: (1 - motion.stay) / len(free) for move in free}
    else:
        wanted = {(dx, dy): motion.straight, (dy, -dx): motion.left, (-dy, dx): motion.right, (-dx, -dy): motion.back}
        moves = {move: wanted[move] for move in free}
    return moves | {REST: max(1 - sum(moves.values()), 0)}


def _readings(cave, square, last):
    radius = cave.gps_radius if "gps" in cave.sensors else None
    errors = [None] if radius is None else list(product(range(-radius, radius + 1), repeat=2))
    squared = [(square[0] - x) ** 2 + (square[1] - y) ** 2 for x, y in cave.microphones]
    low, high = cave.noise.stay if last == REST else cave.noise.move
    # In a tiny cave, no band changes between two of these.
    edges = sorted({*cave.noise.stay, *cave.noise.move, *(d / part for d in (1, 2, 4, 5, 8) for part in (1, 4))})
    found = {}
    for (least, most), error, reports in product(pairwise(edges), errors, product(range(3), repeat=len(squared))):
        noise = (least + most) / 2
        probability = (low < noise < high) * (most - least) / (high - low) / len(errors)
        for d, report in zip(squared, reports, strict=True):
            probability *= ([0, 0, 1] if noise >= d else [0, 0.9, 0.1] if 4 * noise >= d else [0.8, 0.1, 0.1])[report]
        if probability:
            fix = error and (square[0] + error[0], square[1] + error[1])
            symbol = fix, reports, noise * ("noise" in cave.sensors), "tracker" in cave.sensors and square
            found[symbol] = found.get(symbol, 0) + probability
    return found
