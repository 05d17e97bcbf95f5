"""A robot arm over two coins, and a fairy who pays for a pair. A state is (left coin, right coin, arm)."""

from itertools import product

import trackdown as td

TOSSES = list(product("HT", repeat=2))


def step(state, action):
    left, right, arm = state
    if action == "move":
        return [((left, right, 1 - arm), -2, 1)]
    if action == "randomise":
        return [((left, coin, arm) if arm else (coin, right, arm), -1, 1 / 2) for coin in "HT"]
    pay = {"HH": 20, "TT": 10}.get(left + right, -5)
    return [((*coins, arm), pay, 1 / 4) for coins in TOSSES]


mdp = td.mdp.from_rules({(*coins, 0): 1 / 4 for coins in TOSSES}, ["randomise", "move", "call"], step, discount=0.9)

if __name__ == "__main__":
    exact = td.mdp.solve_exact(mdp)
    for state in mdp.states:
        print(state, exact.values[state], *exact.best[state])
    average = td.mdp.solve_average(mdp)
    print(f"In the long run {average.values[0]:.6f} a step, in {average.classes.max() + 1} recurrent classes")
