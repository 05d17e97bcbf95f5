"""RockSample (Smith and Simmons, 2004) by variables: a rover samples the good rocks, and leaves to the east."""

import random

import numpy as np

from trackdown import pomdp

# By size and count. The first two are the published instances; the third is that of rocksample_online.py.
LAYOUTS = {
    (7, 8): [(2, 0), (0, 1), (3, 1), (6, 3), (2, 4), (3, 4), (5, 5), (1, 6)],
    (11, 11): [(0, 3), (0, 7), (1, 8), (2, 4), (3, 3), (3, 8), (4, 3), (5, 8), (6, 1), (9, 3), (9, 9)],
    (15, 15): [(0, 9), (1, 1), (3, 0), (3, 7), (6, 4), (7, 7), (7, 13), (8, 0), (8, 2), (8, 9), (8, 14),
               (12, 3), (13, 11), (13, 14), (14, 11)],
}  # fmt: skip
MOVES = {"north": ("y", 1), "east": ("x", 1), "south": ("y", -1), "west": ("x", -1)}


def layout(size, count):
    """Those listed, or else rocks at random: always the same ones."""
    draw = random.Random(0).random
    cells = sorted(np.ndindex(size, size), key=lambda cell: draw())
    return LAYOUTS.get((size, count), cells[:count])


def rocksample(size=7, rocks=8, start=None, megabytes=3000):
    """`rocks` is a count, or a list of cells. 15 x 15 needs over 12,000 megabytes, and is better planned online."""
    rocks = layout(size, rocks) if isinstance(rocks, int) else rocks
    start = start or (0, size // 2)
    world = pomdp.Factored([*MOVES, "sample", *(f"check{k}" for k in range(len(rocks)))], megabytes=megabytes)
    world.state("x", size, start=start[0], observed=True)
    world.state("y", size, start=start[1], observed=True)
    world.observation("sensor", ["good", "bad"], "good")

    def add_move(action, axis, step):
        def leaves(place):
            return (place + step < 0) | (place + step >= size)

        prize = 10 if action == "east" else -100
        world.transition(axis, lambda place: place + step, parents=[axis], action=action)
        world.reward(lambda place: prize * leaves(place), parents=[axis], action=action)
        world.ends(leaves, parents=[axis], action=action)

    def add_rock(k, rock_x, rock_y):
        def here(x, y):
            return (x == rock_x) & (y == rock_y)

        def reading(x, y, good):
            right = 0.5 + 0.5 * 2 ** (-np.hypot(x - rock_x, y - rock_y) / 20)
            return {"good": np.where(good, right, 1 - right), "bad": np.where(good, 1 - right, right)}

        name = f"rock{k}"
        parents = ["x", "y", name]
        world.state(name, [False, True])
        world.transition(name, lambda x, y, good: good & ~here(x, y), parents=parents, action="sample")
        world.reward(lambda x, y, good: here(x, y) * np.where(good, 10, -10), parents=parents, action="sample")
        world.observe("sensor", reading, parents=parents, action=f"check{k}")

    for action, (axis, step) in MOVES.items():
        add_move(action, axis, step)
    bare = np.ones((size, size), bool)
    for k, cell in enumerate(rocks):
        add_rock(k, *cell)
        bare[cell] = False
    world.reward(lambda x, y: -100 * bare[x, y], action="sample")
    world.ends(lambda x, y: bare[x, y], action="sample")
    return world.build()


if __name__ == "__main__":
    print(model := rocksample(), "is too large to finish, so the search gets ten seconds:", flush=True)
    solution = pomdp.solve(model, seconds=10)
    print(f"The policy earns at least {solution.lower:.2f}, and none earns more than {solution.upper:.2f}.")
