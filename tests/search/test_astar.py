"""A* finds Dijkstra's cost on random spaces, with a heap or with buckets, compiled or not."""

from itertools import pairwise, product

import networkx as nx
import numpy as np
import pytest
from tiers import both_ways

from trackdown.search import Agent, Graph, Map, astar
from trackdown.search.algorithms import astar as module

COSTS = {
    "whole": lambda rng, size: rng.integers(1, 10, size).astype(float),
    "real": lambda rng, size: rng.lognormal(0, 1, size),
    "plains": lambda rng, size: rng.choice([1, 1, 1, 1, 1, 3], size).astype(float),
    "some free": lambda rng, size: rng.choice([0, 0.1, 0.2, 0.3], size),
    "mostly free": lambda rng, size: rng.choice([0, 0, 0, 0, 7], size).astype(float),
    "beyond the ring": lambda rng, size: rng.choice([1, 2000, 1e6], size) * rng.uniform(1, 2, size),
    "every scale": lambda rng, size: 10 ** rng.uniform(-300, 270, size),
    "tiny": lambda rng, size: rng.integers(1, 10, size) * 1e-305,
    "offset": lambda rng, size: rng.integers(1, 10, size) + 1e12,
}


def cell_graph(costs, neighbours):
    graph = nx.DiGraph()
    graph.add_nodes_from((x, y) for y, x in np.argwhere(costs < np.inf).tolist())
    for (x, y), dx, dy in product(list(graph), (-1, 0, 1), (-1, 0, 1)):
        clear = all(point in graph for point in [(x + dx, y + dy), (x + dx, y), (x, y + dy)])
        if clear and 0 < abs(dx) + abs(dy) <= neighbours // 4:
            graph.add_edge((x, y), (x + dx, y + dy), weight=np.hypot(dx, dy) * costs[y + dy, x + dx])
    return graph


def random_graph(rng, kind, size):
    graph = nx.gnm_random_graph(size, 5 * size // 2, seed=int(rng.integers(1000)), directed=True)
    nx.set_edge_attributes(graph, dict(zip(graph.edges, COSTS[kind](rng, len(graph.edges)), strict=True)), "weight")
    return graph


def check(space, graph, rng, queries=12, **options):
    """Returns the costs."""
    nodes, costs = list(graph), []
    start = nodes[rng.integers(len(nodes))]
    lengths = nx.single_source_dijkstra_path_length(graph, start)
    for goal in [start, *(nodes[k] for k in rng.integers(len(nodes), size=queries))]:
        trip = astar(space, start, goal, **options)
        assert trip.cost == pytest.approx(lengths.get(goal, np.inf), rel=1e-13, abs=0)
        assert trip.found == (goal in lengths)
        if trip.found:
            assert (trip.path[0], trip.path[-1], trip.moves) == (start, goal, len(trip.path) - 1)
            walked = sum(graph.edges[step]["weight"] for step in pairwise(trip.path))
            assert trip.cost == pytest.approx(walked, rel=1e-13, abs=0)
        costs.append(trip.cost)
    return costs


@pytest.mark.parametrize("size", [30, 600])
@pytest.mark.parametrize("kind", COSTS)
def test_directed_graphs(kind, size):
    rng = np.random.default_rng(size)
    graph = random_graph(rng, kind, size)
    space = Graph(graph)
    for _ in range(3):
        check(space, graph, rng)


@pytest.mark.parametrize("neighbours", [4, 8])
@pytest.mark.parametrize("kind", COSTS)
def test_cells_with_costs(kind, neighbours):
    rng = np.random.default_rng(neighbours)
    costs = np.where(rng.random((21, 26)) < 0.25, np.inf, COSTS[kind](rng, (21, 26)))
    space, graph = Map.from_costs(np.where(costs, costs, 1), neighbours=neighbours), cell_graph(costs, neighbours)
    for y, x in np.argwhere(costs == 0):
        space.set_cost((x, y), 0)
    for heuristic in None, "euclidean", "zero":
        check(space, graph, rng, heuristic=heuristic)


@pytest.mark.parametrize("neighbours", [4, 8])
def test_a_map_that_has_changed(neighbours):
    rng, costs = np.random.default_rng(0), np.ones((18, 18))
    space = Map(costs, neighbours=neighbours)
    for cost in np.inf, 5, 0.01, np.inf, 1e9, np.inf:
        for x, y in rng.integers(18, size=(60, 2)).tolist():
            costs[y, x] = cost
            space.set_cost((x, y), cost)
        check(space, cell_graph(costs, neighbours), rng)


def test_buckets_that_do_not_fit_give_way_to_the_heap(monkeypatch):
    """Most costs are so high that the rest fall into one bucket."""
    rng, costs = np.random.default_rng(0), np.full((40, 240), 1e9)
    costs[:, :40] = rng.uniform(1, 9, (40, 40))
    space, strict, calls = Map.from_costs(costs), module._in_strict_order, []
    monkeypatch.setattr(module, "_in_strict_order", lambda *given: calls.append(given) or strict(*given))
    check(space, cell_graph(costs[:, :40], 8), rng)
    assert calls


@pytest.mark.parametrize("neighbours", [4, 8])
def test_buckets_expand_few_more_nodes_than_the_heap(neighbours):
    for costs in np.full((90, 90), 3.0), COSTS["whole"](np.random.default_rng(0), (90, 90)):
        query = Map.from_costs(costs, neighbours=neighbours), (3, 5), (80, 60)
        assert astar(*query).expansions <= 1.1 * Agent(*query).run().expansions


@pytest.mark.parametrize("kind", ["real", "some free", "beyond the ring"])
def test_compiled_or_not(kind):
    def search():
        rng = np.random.default_rng(1)
        graph, costs = random_graph(rng, kind, 300), COSTS[kind](rng, (12, 20)) + 0.1
        space = Map.from_costs(costs)
        space._edges = space._edges._replace(longest_slice=20)
        return check(Graph(graph), graph, rng, 3) + check(space, cell_graph(costs, 8), rng, 3)

    plain, compiled = both_ways(search)
    assert plain == pytest.approx(compiled)
