"""RockSample (Smith and Simmons, 2004) from its rules: a rover samples the good rocks, and leaves to the east."""

from itertools import product

from trackdown import POMDP, pomdp

ROCKS = [(2, 0), (0, 1), (3, 1), (6, 3), (2, 4), (3, 4), (5, 5), (1, 6)]
MOVES = {"north": (0, 1), "east": (1, 0), "south": (0, -1), "west": (-1, 0)}


def rocksample(size=7, rocks=ROCKS, start=(0, 3)):
    def step(state, action):
        if state == "gone":
            return [(state, 0, 1)]
        (x, y), good = state
        if action in MOVES:
            x, y = x + MOVES[action][0], y + MOVES[action][1]
            inside = 0 <= x < size and 0 <= y < size
            return [(((x, y), good), 0, 1)] if inside else [("gone", 10 if x == size else -100, 1)]
        if action != "sample":
            return [(state, 0, 1)]
        if (x, y) not in rocks:
            return [("gone", -100, 1)]
        rock = rocks.index((x, y))
        return [(((x, y), (*good[:rock], False, *good[rock + 1 :])), 10 if good[rock] else -10, 1)]

    def observe(action, state):
        if state == "gone" or action not in checks:
            return {"good": 1}
        (x, y), rock = state[0], checks[action]
        right = 0.5 + 0.5 * 2 ** (-abs(complex(x - rocks[rock][0], y - rocks[rock][1])) / 20)
        return {"good": right, "bad": 1 - right} if state[1][rock] else {"good": 1 - right, "bad": right}

    checks = {f"check{rock}": rock for rock in range(len(rocks))}
    starts = {(start, good): 0.5 ** len(rocks) for good in product([False, True], repeat=len(rocks))}
    return POMDP.from_rules(starts, [*MOVES, "sample", *checks], step, observe)


if __name__ == "__main__":
    print(model := rocksample(), "is too large to finish, so the search gets ten seconds:", flush=True)
    solution = pomdp.solve(model, seconds=10)
    print(f"The policy earns at least {solution.lower:.2f}, and none earns more than {solution.upper:.2f}.")
