"""A* on cells with costs and on directed graphs, beside the fastest peer whose paths are optimal.

Each library builds its space once, and then answers the same queries with their paths. SciPy's Dijkstra says what the
paths may cost. The workloads marked "held out" had no part in tuning.
"""

import time
from itertools import pairwise

import numpy as np
import pyastar2d
import rustworkx
import tcod.path
from scipy import ndimage, sparse, spatial
from scipy.sparse.csgraph import connected_components, dijkstra
from w9_pathfinding import envs, pf

from benchmarks.measure import against, best_times, duration, header, row
from trackdown.search import Graph, Map, astar

TARGET = 2
# tcod's newer finder has whole costs. This ratio is √2 to seven digits.
STRAIGHT, DIAGONAL = 2378, 3363


def noise(rng, side):
    return rng.integers(1, 10, (side, side)).astype(float)


def hills(rng, side):
    heights = ndimage.gaussian_filter(rng.normal(size=(side, side)), side / 32)
    return np.rint(1 + 19 * (heights - heights.min()) / np.ptp(heights))


def lakes(rng, side):
    """Plains, woods and swamps, round water that cannot be crossed."""
    heights = ndimage.gaussian_filter(rng.normal(size=(side, side)), 5)
    return np.array([np.inf, 8, 1, 3])[np.digitize(heights, np.quantile(heights, [0.15, 0.3, 0.75]))]


def rubble(rng, side):
    """Costs that are no whole numbers, between scattered walls."""
    return np.where(rng.random((side, side)) < 0.15, np.inf, 1 + rng.lognormal(0, 1, (side, side)).astype(np.float32))


def streets(rng, size):
    """Junctions that are joined to those nearby, a fifth of the time one way. The costs are travel times."""
    places = rng.random((size, 2))
    triangles = spatial.Delaunay(places).simplices
    pairs = np.unique(np.sort(np.concatenate([triangles[:, :2], triangles[:, 1:], triangles[:, ::2]])), axis=0)
    pairs = rng.permuted(pairs[rng.random(len(pairs)) < 0.55], axis=1)
    origins, targets = np.concatenate([pairs, pairs[rng.random(len(pairs)) < 0.8, ::-1]]).T
    times = np.hypot(*(places[origins] - places[targets]).T) / rng.choice([30, 50, 80], len(origins))
    return sparse.csr_array((times, (origins, targets)), (size, size))


def tangle(rng, size, degree=5):
    """Edges between random nodes."""
    origins, targets = rng.integers(size, size=(2, degree * size))
    return sparse.csr_array((rng.uniform(1, 100, len(origins)), (origins, targets)), (size, size))


GRIDS = {
    "noise, 32": (noise, 32, 100),
    "noise, 512": (noise, 512, 6),
    "hills, 128": (hills, 128, 30),
    "hills, 1024": (hills, 1024, 3),
    "lakes, 300, held out": (lakes, 300, 10),
    "rubble, 200, held out": (rubble, 200, 15),
}
GRAPHS = {
    "streets, 1,000": (streets, 1000, 100),
    "streets, 100,000": (streets, 100_000, 6),
    "random, 1,000": (tangle, 1000, 100),
    "random, 100,000": (tangle, 100_000, 4),
    "streets, 15,000, held out": (streets, 15_000, 20),
    "random, 5,000 of degree 30, held out": (lambda rng, size: tangle(rng, size, 30), 5000, 10),
}


def run(options):
    header("Cells", "Neighbours", "A*, a query", "Fastest optimal peer", "Its time", "Lead", "Not optimal")
    for name, (make, side, count) in GRIDS.items():
        for neighbours in (4, 8) if options.only in name else ():
            rng = np.random.default_rng(side)
            costs = make(rng, side)
            matrix = _cell_matrix(costs, neighbours)
            row(name, neighbours, *_race(matrix, _queries(rng, matrix, count), _on_cells(costs, neighbours), side))
    header("Nodes", "A*, a query", "rustworkx's fastest way", "Its time", "Lead", "Not optimal")
    for name, (make, size, count) in GRAPHS.items():
        if options.only in name:
            rng = np.random.default_rng(size)
            matrix = make(rng, size)
            row(name, *_race(matrix, _queries(rng, matrix, count), _on_graph(matrix)))


def _cell_matrix(costs, neighbours):
    """The steps of a square map. A step costs the cell that it enters, and cuts no corner."""
    side, padded = len(costs), np.pad(costs, 1, constant_values=np.inf)
    y, x = np.nonzero(costs < np.inf)
    steps = []
    for dx, dy in [(1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)][:neighbours]:
        entered = padded[y + 1 + dy, x + 1 + dx]
        legal = entered + padded[y + 1, x + 1 + dx] + padded[y + 1 + dy, x + 1] < np.inf
        origins = (x + side * y)[legal]
        steps.append((np.hypot(dx, dy) * entered[legal], origins, origins + dx + side * dy))
    data, *ends = map(np.concatenate, zip(*steps, strict=True))
    return sparse.csr_array((data, tuple(ends)), (side**2, side**2))


def _queries(rng, matrix, count):
    """Pairs of nodes that have a path."""
    _, parts = connected_components(matrix, connection="strong")
    return rng.choice(np.flatnonzero(parts == np.bincount(parts).argmax()), (count, 2), replace=False).tolist()


def _on_cells(costs, neighbours):
    """Each finder takes two points (x, y). Ours comes first."""
    space, is_open, diagonals = Map.from_costs(costs, neighbours=neighbours), costs < np.inf, neighbours == 8
    grid = envs.Grid(
        np.where(is_open, costs, -1).tolist(),
        diagonal_movement=envs.DiagonalMovement.only_when_no_obstacle if diagonals else envs.DiagonalMovement.never,
        diagonal_movement_cost_multiplier=2**0.5,
    )
    by_x = np.ascontiguousarray(costs.T, np.float32)
    zero_walls = np.where(by_x < np.inf, by_x, np.float32(0))
    older = tcod.path.AStar(zero_walls, diagonal=2**0.5 * diagonals)
    newer = tcod.path.SimpleGraph(cost=zero_walls.astype(np.int32), cardinal=STRAIGHT, diagonal=DIAGONAL * diagonals)

    def pathfinder(start, goal):
        finder = tcod.path.Pathfinder(newer)
        finder.add_root(start)
        return finder.path_to(goal)

    return {
        "ours": lambda start, goal: astar(space, start, goal).path,
        "pyastar2d": lambda start, goal: pyastar2d.astar_path(by_x, start, goal, allow_diagonal=diagonals),
        "tcod AStar": lambda start, goal: [start, *older.get_path(*start, *goal)],
        "tcod Pathfinder": pathfinder,
        **{f"w9 {kind.__name__}": kind(grid).find_path for kind in (pf.AStar, pf.BiAStar, pf.BiDijkstra)},
    }


def _on_graph(matrix):
    """Each finder takes two nodes. Ours comes first."""
    space, peer, entries = Graph.from_sparse(matrix, directed=True), rustworkx.PyDiGraph(), matrix.tocoo()
    peer.add_nodes_from(range(matrix.shape[0]))
    peer.add_edges_from(list(zip(entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), strict=True)))
    return {
        "ours": lambda start, goal: astar(space, start, goal).path,
        "Dijkstra": lambda start, goal: list(rustworkx.digraph_dijkstra_shortest_paths(peer, start, goal, float)[goal]),
        "A*": lambda start, goal: list(rustworkx.digraph_astar_shortest_path(peer, start, goal.__eq__, float, _zero)),
    }


_zero = (0.0).__mul__  # Quicker than a function written in Python.


def _race(matrix, queries, finders, side=None):
    """The cells of a row. With a `side`, the finders name their nodes as points."""
    optima = np.array([dijkstra(matrix, indices=start)[goal] for start, goal in queries])
    named = [[(node % side, node // side) for node in ends] for ends in queries] if side else queries
    runs = {name: lambda find=find: [find(*ends) for ends in named] for name, find in finders.items()}
    first_times, wrong = {}, []
    for name, answer in runs.items():
        began = time.process_time()
        paths = answer()
        seconds = time.process_time() - began
        walks = [[x + side * y for x, y in path] for path in paths] if side else paths
        costs = [_cost(matrix, walk, ends) for walk, ends in zip(walks, queries, strict=True)]
        if np.allclose(costs, optima, rtol=1e-12 if name == "ours" else 1e-5, atol=0):
            first_times[name] = seconds
        else:
            wrong.append(name)
    if first_times.pop("ours", None) is None:
        raise AssertionError("our paths are not optimal")
    close = [name for name, seconds in first_times.items() if seconds < 1.5 * min(first_times.values())]
    timed = best_times(runs["ours"], *map(runs.get, close), seconds=0.15, clock=time.process_time)
    ours, *others = (seconds / len(queries) for _, seconds in timed)
    theirs, peer = min(zip(others, close, strict=True))
    return duration(ours), peer, duration(theirs), against(theirs / ours, TARGET), ", ".join(wrong)


def _cost(matrix, walk, ends):
    """Infinite for a walk that takes a step which is none, or that has other ends."""
    if len(walk) < 2 or [walk[0], walk[-1]] != ends:
        return np.inf
    steps = matrix[*np.array(list(pairwise(walk))).T]
    return steps.sum() if steps.all() else np.inf
