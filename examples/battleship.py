"""Battleship: sink five hidden ships on a 10 x 10 board in the fewest shots. All is plain NumPy.

A state has a number for each square, which says whether a ship is there and whether it has been fired at. There are
some 30 billion fleets, so after a few shots no particle from the start fits any more, and `redraw` finds new ones.
"""

import numpy as np

from trackdown import pomdp

SHIP, FIRED = 1, 2
# How much each hit that it would cover draws a ship to a place. The weights undo this, so it only affects the speed.
PULL = 20.0


def placements(size, length):
    """(placements, squares): every way to lay one ship on the board."""
    squares = np.eye(size * size, dtype=np.float32).reshape(size, size, -1)
    runs = (np.lib.stride_tricks.sliding_window_view(squares, length, axis=axis).sum(axis=-1) for axis in (0, 1))
    return np.concatenate([each.reshape(-1, size * size) for each in runs])


def lay_fleets(ships, hits, misses, count, rng):
    """Importance sampling: lay the ships in turn, and weigh each fleet by how much choice it had."""
    fleets, weights = np.zeros((count, len(hits)), np.float32), np.ones(count)
    for places in ships:
        places = places[places @ misses == 0]
        odds = ((fleets @ places.T == 0) * PULL ** (places @ hits)).cumsum(axis=1)
        fleets += places[(odds > rng.random((count, 1)) * odds[:, -1:]).argmax(axis=1)]
        weights *= odds[:, -1]
    return fleets, weights * (fleets @ hits == hits.sum())


def battleship(size=10, lengths=(5, 4, 3, 3, 2)):
    """The model, and the heuristics to give a planner."""
    ships = [placements(size, length) for length in lengths]

    def redraw(history, count, rng):
        misses, hits = shots = np.zeros((2, size * size), np.float32)
        for square, was_hit in history:
            shots[was_hit, square] = 1
        weights = np.zeros(1)
        while not weights.any():
            fleets, weights = lay_fleets(ships, hits, misses, max(count, 1000), rng)
        chosen = rng.choice(len(weights), count, p=weights / weights.sum())
        return (SHIP * fleets[chosen] + FIRED * (hits + misses)).astype(np.int8)

    def step(boards, squares, rng):
        each = np.arange(len(boards))
        is_hit = boards[each, squares] == SHIP
        boards[each, squares] |= FIRED
        return boards, is_hit, 1, ~(boards == SHIP).any(axis=1)

    def afloat(boards):
        return (boards == SHIP).sum(axis=1, dtype=np.int16)

    def shots_at_random(boards):
        """The mean place of the last ship's square, if the open squares are shuffled."""
        left = afloat(boards)
        return left / (left + 1) * ((boards < FIRED).sum(axis=1, dtype=np.int16) + 1)

    model = pomdp.GenerativeModel(
        lambda count, rng: redraw([], count, rng),
        step,
        actions=[(x, y) for y in range(size) for x in range(size)],
        discount=1,
        legal=lambda boards: boards < FIRED,
        redraw=redraw,
        observations=["miss", "hit"],
        costs=True,
    )
    return model, {"default_value": shots_at_random, "heuristic": afloat}


if __name__ == "__main__":
    model, heuristics = battleship()
    planner = pomdp.OnlinePlanner(model, seconds=0.05, particles=1000, rng=0, **heuristics)
    print(f"Shots to sink the fleet: {planner.simulate(10, rng=0)}. Firing at random takes 95.4.")
