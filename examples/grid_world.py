"""Russell and Norvig's 4 x 3 world, and the step rewards at which its policy changes.

Give a file name to save a picture.
"""

import sys

import trackdown as td

GRID = td.Grid.from_text("..../.#../....")


def world(step_reward=-0.04):
    return td.mdp.from_grid(GRID, terminal={(3, 0): 1, (3, 1): -1}, reward=step_reward, slip=0.2, discount=1)


if __name__ == "__main__":
    solution = td.solve(world())
    print(GRID.spread(solution.values, walls=float("nan")).round(3))
    print("The policy changes at", *(f"{regime.low:.7f}" for regime in td.mdp.regimes(world, -2, -0.001)[1:]))
    if len(sys.argv) > 1:
        from matplotlib import pyplot

        figure, (left, right) = pyplot.subplots(1, 2, figsize=(8, 2.8), layout="constrained")
        td.plot.grid_values(GRID, solution.values, ax=left)
        td.plot.grid_policy(GRID, solution, ax=right)
        figure.savefig(sys.argv[1])
