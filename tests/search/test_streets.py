"""Graphs in the form that OSMnx gives them, beside NetworkX's Dijkstra."""

import networkx as nx
import numpy as np
import pytest

from trackdown import InputError
from trackdown.search import Graph, astar


def streets(scale=1):
    """With ids past a float's precision, one-way and parallel streets, a loop, and two nodes in one place."""
    rng, graph = np.random.default_rng(0), nx.MultiDiGraph(crs="epsg:4326", simplified=True)
    ids = (2**60 + rng.permutation(40)).tolist()
    places = dict(zip(ids, np.array([13.4, 52.5]) + rng.random((40, 2)) / 100, strict=True))
    places[ids[1]] = places[ids[0]]
    graph.add_nodes_from((node, {"x": x * scale, "y": y * scale}) for node, (x, y) in places.items())
    for one, to in [(ids[0], ids[1]), (ids[2], ids[2]), *rng.choice(ids, (70, 2)).tolist()]:
        for _ in range(rng.integers(1, 3)):
            length = np.hypot(*(places[one] - places[to])) * 1e5 * rng.uniform(1, 2)
            data = {"osmid": [1, 2], "oneway": rng.random() < 0.4, "maxspeed": "50", "length": length}
            data["travel_time"] = length / rng.choice([3, 30])
            graph.add_edges_from([(one, to, data)] if data["oneway"] else [(one, to, data), (to, one, data)])
    return graph


def assert_optimal(space, graph, weight, heuristic=None):
    for start in list(graph)[:6]:
        lengths = nx.single_source_dijkstra_path_length(graph, start, weight=weight)
        for goal in graph:
            trip = astar(space, start, goal, heuristic=heuristic)
            assert trip.cost == pytest.approx(lengths.get(goal, np.inf))
            assert nx.is_path(graph, trip.path)


@pytest.mark.parametrize("heuristic", [None, "euclidean", "manhattan", "octile"])
@pytest.mark.parametrize("scale", [1, 1e5], ids=["degrees", "metres"])
def test_no_named_heuristic_gives_a_wrong_route(scale, heuristic):
    graph = streets(scale)
    assert_optimal(Graph(graph), graph, "length", heuristic)
    assert_optimal(Graph.from_networkx(graph, weight="travel_time"), graph, "travel_time", heuristic)


def test_the_table_of_edges_keeps_one_way_streets():
    graph = streets()
    table = nx.to_pandas_edgelist(graph, "u", "v", edge_key="key").set_index(["u", "v", "key"])
    assert_optimal(Graph(table, nodes=graph), graph, "length")
    assert_optimal(Graph(table, nodes=graph, weight="travel_time"), graph, "travel_time")


def test_a_street_without_its_cost_is_refused():
    graph = streets()
    with pytest.raises(InputError, match=r"no edge has 'time'; set weight to one of \['length', 'travel_time'\]"):
        Graph(graph, weight="time")
    graph.add_edge(2**60, 7, length=5.0)
    with pytest.raises(InputError, match="to 7 has no 'travel_time'"):
        Graph(graph, weight="travel_time")
