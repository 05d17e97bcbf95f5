"""A small maze that the tests of the hunt share."""

KINDS = ["random", "stationary", "directional", "fleeing", "dispersing"]
SMALL = "%%%%%%%\n%P  G %\n% %% G%\n%     %\n%%%%%%%\n% % %%%\n%%%%%%%\n"


def floor_of(maze):
    return [maze.grid.point(cell) for cell in range(maze.grid.n_cells)]
