"""RockSample 15 x 15 with 15 rocks (Smith and Simmons 2004), which has 7 million states, planned online.

A rover earns 10 for sampling a good rock, and 10 for leaving by the east side. A bad rock costs 10. It can check any
rock from afar, less reliably with distance. A state is one number: the rover's square, then a bit for each good rock.
The functions are loops that Numba compiles.
"""

import numba
import numpy as np

from trackdown import pomdp

DISCOUNT = 0.95
NORTH, EAST, SOUTH, WEST, SAMPLE, CHECK = range(6)
NOTHING, GOOD, BAD = range(3)
ROCKS = {
    7: [(2, 0), (0, 1), (3, 1), (6, 3), (2, 4), (3, 4), (5, 5), (1, 6)],
    11: [(0, 3), (0, 7), (1, 8), (2, 4), (3, 3), (3, 8), (4, 3), (5, 8), (6, 1), (9, 3), (9, 9)],
    15: [(0, 9), (1, 1), (3, 0), (3, 7), (6, 4), (7, 7), (7, 13), (8, 0), (8, 2), (8, 9), (8, 14),
         (12, 3), (13, 11), (13, 14), (14, 11)],
}  # fmt: skip


def rocksample(size=15):
    """The model, and the heuristics to give a planner."""
    rocks = np.array(ROCKS[size])
    bits = len(rocks)
    y, x = np.divmod(np.arange(size * size), size)
    across, up = x[:, None] - rocks[:, 0], y[:, None] - rocks[:, 1]
    accuracy = (1 + 2 ** (-np.hypot(across, up) / 20)) / 2
    distance = abs(across) + abs(up)
    rock_at = np.where(distance.min(axis=1) == 0, distance.argmin(axis=1), -1)
    can_move = np.stack([y < size - 1, x < size - 1, y > 0, x > 0], axis=1)
    strides = np.array([size, 1, -size, -1]) << bits

    def start(count, rng):
        return (size // 2 * size << bits) + rng.integers(1 << bits, size=count)

    @numba.njit
    def step(states, actions, uniforms):
        seen, rewards = np.zeros(len(states), np.int64), np.zeros(len(states))
        ended = np.zeros(len(states), np.bool_)
        for i in range(len(states)):
            action, square = actions[i], states[i] >> bits
            if action >= CHECK:
                is_right = uniforms[i, 0] < accuracy[square, action - CHECK]
                seen[i] = BAD - ((states[i] >> (action - CHECK) & 1) == is_right)
            elif action == SAMPLE and rock_at[square] >= 0:
                rewards[i] = 20 * (states[i] >> rock_at[square] & 1) - 10
                states[i] &= ~(1 << rock_at[square])
            elif action < SAMPLE and can_move[square, action]:
                states[i] += strides[action]
            elif action == EAST:
                rewards[i], ended[i] = 10, True
            else:
                rewards[i] = -100
        return states, seen, rewards, ended

    def likelihood(states, action, observation):
        if action < CHECK:
            return np.full(len(states), observation == NOTHING)
        right = accuracy[states >> bits, action - CHECK]
        return np.where((states >> (action - CHECK) & 1) == (observation == GOOD), right, 1 - right)

    actions = ["north", "east", "south", "west", "sample", *(f"check {rock}" for rock in range(bits))]
    names = ["nothing", "good", "bad"]
    model = pomdp.GenerativeModel(start, step, actions, DISCOUNT, draws=1, likelihood=likelihood, observations=names)

    leaving = 10 * DISCOUNT ** (size - 1 - x)
    knowing = values_if_seen(leaving, distance, rocks[:, 1] * size + rocks[:, 0]).ravel()
    heuristics = {
        "default_policy": "east",
        "default_value": lambda states: leaving[states >> bits],
        "heuristic": lambda states: knowing[states],
    }
    return model, heuristics


@numba.njit
def values_if_seen(leaving, distance, squares):
    """(squares, sets of good rocks): the best tour of a rover that knows which rocks are good."""
    values = np.empty((len(leaving), 1 << len(squares)))
    delays = DISCOUNT**distance
    for good in range(values.shape[1]):
        values[:, good] = leaving
        for rock in range(len(squares)):
            if good >> rock & 1:
                there = 10 + DISCOUNT * values[squares[rock], good ^ (1 << rock)]
                for square in range(len(leaving)):
                    values[square, good] = max(values[square, good], delays[square, rock] * there)
    return values


if __name__ == "__main__":
    model, heuristics = rocksample()
    planner = pomdp.OnlinePlanner(model, seconds=0.05, rng=0, **heuristics)
    plan = planner.plan()
    print(f"First action: {plan.action}, worth {plan.values[plan.action]} if the plan is never improved")
    print(f"Planning at every step: {planner.simulate(10, rng=0)}")
