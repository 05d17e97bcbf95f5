"""The same graph or grid gives NetworkX's cost, whatever holds it, whatever its nodes are called, and at any scale."""

from fractions import Fraction
from functools import partial
from itertools import pairwise, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from containers import as_tables, as_vectors, generators, names
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from trackdown import Grid
from trackdown.search import LRTA, LSS, TBA, Agent, Graph, Map, astar

N = 6
scales = st.integers(-15, 15).map(lambda power: 10.0**power)


def optimum(graph, start, goal):
    return nx.dijkstra_path_length(graph, start, goal) if nx.has_path(graph, start, goal) else np.inf


def random_graph(rng, nodes, kind=nx.Graph, *, scale=1, offset=0):
    """A ring of all nodes but the last, which one edge leads to; and some chords."""
    graph = kind()
    graph.add_nodes_from(nodes)
    chords = [(nodes[a], nodes[b]) for a, b in rng.integers(len(nodes) - 1, size=(4, 2)) if a != b]
    for edge in [*pairwise(nodes), (nodes[-2], nodes[0]), *chords]:
        graph.add_edge(*edge, weight=offset + scale * int(rng.integers(1, 10)))
    return graph


def as_graphs(graph, rng):
    """Calls that build the graph, by the name of each container."""
    nodes, directed = list(graph), graph.is_directed()
    edges = list(graph.edges(data="weight"))
    edges = [edges[k] for k in rng.permutation(len(edges))]
    renamed, multi = type(graph)(), (nx.MultiDiGraph if directed else nx.MultiGraph)(graph)
    renamed.add_edges_from((a, b, {"km": cost, "weight": 99}) for a, b, cost in edges)
    multi.add_weighted_edges_from((a, b, cost + 1) for a, b, cost in edges)
    frame = pd.DataFrame(edges, columns=["source", "target", "cost"])
    matrix = nx.to_numpy_array(graph)
    plain = {
        "triples": edges,
        "generator": iter(edges),
        "objects": frame.to_numpy(dtype=object),
        "attributes": list(graph.edges(data=True)),
        "pairs": {(a, b): cost for a, b, cost in edges},
        "pairs to attributes": dict(graph.edges),
        "mappings": {a: {b: data["weight"] for b, data in near.items()} for a, near in graph.adjacency()},
        "adjacency": graph.adj,
        "multigraph's adjacency": multi.adj,
        "frame": frame[list(rng.permutation(frame.columns))],
        "frame without labels": pd.DataFrame(edges),
        "series": pd.Series([cost for *_, cost in edges], [edge[:2] for edge in edges]),
        "labelled matrix": as_tables(matrix, nodes, nodes, rng)["frame"],
    }
    knowing = {
        "networkx": graph,
        "view": graph.edges,
        "view without data": graph.edges(nodes),
        "view of weights": graph.edges(data="weight"),
        "multigraph": multi,
        "multigraph's view": multi.edges,
        "multigraph's keys": multi.edges(nodes, keys=True),
    }
    matrices = {"dense": matrix, "inf": np.where(matrix, matrix, np.inf), "sparse": sparse.coo_matrix(matrix)}
    said = {"directed": True} if directed else {}
    return {
        **{name: partial(Graph, each, **said) for name, each in plain.items()},
        **{name: partial(Graph, each) for name, each in knowing.items()},
        **{name: partial(Graph, each, nodes=nodes, **said) for name, each in matrices.items()},
        "other attribute": partial(Graph.from_networkx, renamed, weight="km"),
        "other column": partial(Graph, nx.to_pandas_edgelist(renamed), weight="km", **said),
        "function": partial(Graph.from_networkx, renamed, weight=lambda a, b, data: data["km"]),
        "function of a view": partial(Graph, renamed.edges, weight=lambda a, b, data: data["km"]),
        "from_sparse": partial(Graph.from_sparse, matrix.tolist(), nodes=nodes, **said),
    }


@settings(max_examples=25)
@given(generators, names(N), st.sampled_from([nx.Graph, nx.DiGraph]))
def test_a_graph_in_every_container(rng, nodes, kind):
    graph = random_graph(rng, nodes, kind)
    expected = [optimum(graph, *pair) for pair in product(nodes, nodes)]
    for name, build in as_graphs(graph, rng).items():
        space = build()
        assert [astar(space, *pair).cost for pair in product(nodes, nodes)] == expected, name


@settings(max_examples=25)
@given(generators, names(N))
def test_a_heuristic_in_every_container(rng, nodes):
    space, values = Graph(random_graph(rng, nodes), nodes=nodes), [0, *rng.random(N - 1)]
    table = dict(zip(nodes, values, strict=True))
    for name, each in (as_vectors(values, nodes, rng) | {"function": lambda node, _: table[node]}).items():
        assert Agent(space, nodes[1], nodes[0], heuristic=each).heuristic.tolist() == values, name


@settings(max_examples=25)
@given(generators, names(N), scales)
def test_positions_in_every_container(rng, nodes, scale):
    graph, places = random_graph(rng, nodes), rng.random((N, 2))
    tables = as_tables(places * scale**12, nodes, ["x", "y"], rng)
    tables["mapping"] = dict(zip(nodes[::-1], tables["array"][::-1], strict=True))
    at = dict(zip(nodes, places, strict=True))
    # Distances shrink until no edge costs less than its length.
    factor = min(scale**12, *(cost / np.linalg.norm(at[u] - at[v]) for u, v, cost in graph.edges(data="weight")))
    for name in "lists", "array", "objects", "frame", "mapping":
        found = Agent(
            Graph(graph, nodes=nodes, positions=tables[name]), nodes[1], nodes[0], heuristic="euclidean"
        ).heuristic
        assert found / factor == pytest.approx(np.linalg.norm(places - places[0], axis=1)), name


def cost_graph(costs, neighbours):
    graph = nx.DiGraph()
    graph.add_nodes_from((int(x), int(y)) for y, x in np.argwhere(costs < np.inf))
    for (x, y), dx, dy in product(list(graph), (-1, 0, 1), (-1, 0, 1)):
        clear = all(point in graph for point in [(x + dx, y + dy), (x + dx, y), (x, y + dy)])
        if clear and 0 < abs(dx) + abs(dy) <= neighbours // 4:
            graph.add_edge((x, y), (x + dx, y + dy), weight=np.hypot(dx, dy) * costs[y + dy, x + dx])
    return graph


def random_costs(rng):
    costs = rng.choice([1, 2, 9, np.inf], rng.integers(2, 7, 2))
    costs[0, 0] = costs[-1, -1] = 3
    return costs, (costs.shape[1] - 1, costs.shape[0] - 1)


@settings(max_examples=30)
@given(generators, st.sampled_from([4, 8]))
def test_a_grid_in_every_container(rng, neighbours):
    costs, goal = random_costs(rng)
    is_open, axes = costs < np.inf, [range(size) for size in costs.shape]
    letters = np.where(is_open, ".", "#")
    rows = list(map("".join, letters))
    texts = ["/".join(rows), rows, np.array(rows), letters, letters.tolist(), pd.DataFrame(letters), pd.Series(rows)]
    names = "lists", "array", "fortran", "objects", "frame", "object frame"
    marks = map(as_tables(is_open, *axes, rng).get, (*names, "csr"))
    expected = optimum(cost_graph(np.where(is_open, 1, np.inf), neighbours), (0, 0), goal)
    for each in *texts, *marks, is_open, is_open.astype(object), np.where(is_open, 1, np.inf):
        assert Grid(each).is_open.tolist() == is_open.tolist()
        assert astar(Map(each, neighbours=neighbours), (0, 0), goal).cost == pytest.approx(expected)
    expected = optimum(cost_graph(costs, neighbours), (0, 0), goal)
    for each in map(as_tables(costs, *axes, rng).get, names):
        assert astar(Map.from_costs(each, neighbours=neighbours), (0, 0), goal).cost == pytest.approx(expected)
    values = rng.random(costs.shape)
    values[-1, -1], space = 0, Map(is_open)
    flat = as_vectors(values[is_open], list(space.grid.labels), rng)
    for each in *map(as_tables(values, *axes, rng).get, names), flat["series"], flat["mapping"], flat["list"]:
        assert Agent(space, (0, 0), goal, heuristic=each).heuristic.tolist() == values[is_open].tolist()


LEARNERS = [LRTA, partial(LSS, budget=3), partial(LSS, budget=2, avoid_depressions=False, ties="highest")]


@settings(max_examples=60)
@given(generators, st.sampled_from([4, 8]), scales)
def test_scaling_a_maps_costs_scales_the_answer(rng, neighbours, scale):
    costs, goal = random_costs(rng)
    space, graph = Map.from_costs(costs * scale, neighbours=neighbours), cost_graph(costs, neighbours)
    expected = optimum(graph, (0, 0), goal)
    for heuristic in None, "euclidean", "zero":
        assert astar(space, (0, 0), goal, heuristic=heuristic).cost / scale == pytest.approx(expected, rel=1e-12)
    for build in *LEARNERS, partial(LSS, budget=4, sight=1):
        assert list(build(space, (0, 0), goal).trials())[-1].cost / scale == pytest.approx(expected, rel=1e-9)
    if (trip := TBA(space, (0, 0), goal, budget=2).run()).found:
        assert trip.cost / scale == pytest.approx(nx.path_weight(graph, trip.path, "weight"))


@settings(max_examples=60)
@given(generators, st.sampled_from([nx.Graph, nx.DiGraph]), scales)
def test_scaling_a_graphs_costs_scales_the_answer(rng, kind, scale):
    graph = random_graph(rng, list(range(9)), kind, scale=scale)
    graph.add_edge(1, "trap", weight=scale / 2)
    graph.add_edge("apart", "too", weight=1e20)
    space = Graph(graph)
    for start, goal in (0, 8), (5, 2), (8, 0), (0, "apart"):
        expected = pytest.approx(optimum(graph, start, goal), rel=1e-12, abs=0)
        assert astar(space, start, goal).cost == expected
        assert [list(build(space, start, goal).trials())[-1].cost for build in LEARNERS] == [expected] * 3


@settings(max_examples=60)
@given(generators, st.sampled_from([10**6, 10**12, 10**14]))
def test_a_large_offset_hides_no_difference(rng, offset):
    graph = random_graph(rng, list(range(12)), offset=offset)
    space = Graph(graph)
    for goal in graph:
        steps = {node: offset * count for node, count in nx.shortest_path_length(graph, goal).items()}
        for heuristic in None, steps:
            assert Fraction(astar(space, 0, goal, heuristic=heuristic).cost) == optimum(graph, 0, goal)
    costs = rng.integers(1, 10, (5, 5)) + float(offset)
    assert astar(Map.from_costs(costs, neighbours=4), (0, 0), (4, 4)).cost == optimum(
        cost_graph(costs, 4), (0, 0), (4, 4)
    )
