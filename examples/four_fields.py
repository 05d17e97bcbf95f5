"""Two players race across four fields, and may jump over each other. A position is (A's field, B's field)."""

from itertools import islice

import trackdown as td


def steps(own, other):
    """Where a player can go, by direction."""
    targets = {name: own + way * (2 if own + way == other else 1) for name, way in [("left", -1), ("right", 1)]}
    return {name: field for name, field in targets.items() if 1 <= field <= 4}


game = td.mdp.MarkovGame(
    start=(1, 4),
    moves=lambda at: {name: (field, at[1]) for name, field in steps(at[0], at[1]).items()},
    replies=lambda at: {name: (at[0], field) for name, field in steps(at[1], at[0]).items()},
    reward=lambda at: 100 if at[0] == 4 else 1 if at[1] == 1 else 0,
    over=lambda at: at[0] == 4 or at[1] == 1,
)

if __name__ == "__main__":
    print(game.to_dot())
    for opponent in "inverse", "uniform":
        print(f"Against the {opponent} opponent, in the order {game.states}:")
        for number, utilities in enumerate(islice(game.sweeps(opponent, initial=50), 2), 1):
            print(f"  step {number}:", *(f"{utility:.4g}" for utility in utilities))
        print("  in the end:", *(f"{utility:.4g}" for utility in game.solve(opponent).values))
