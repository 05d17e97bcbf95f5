"""Edges of cost 0 are edges, whatever holds them."""

from itertools import product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from trackdown import InputError
from trackdown.search import Graph, astar

N = 7


def containers(graph):
    edges = list(graph.edges(data="weight"))
    origins, targets, costs = map(list, zip(*edges, strict=True))
    stored = sparse.coo_array((costs, (origins, targets)), (N, N))
    return {
        "triples": edges,
        "array": np.array(edges),
        "pairs": {edge[:2]: edge[2] for edge in edges},
        "mappings": {a: {b: data["weight"] for b, data in near.items()} for a, near in graph.adjacency()},
        "frame": pd.DataFrame(edges, columns=["source", "target", "cost"]),
        "networkx": graph,
        "multigraph": nx.MultiDiGraph(graph),
        "masked": np.ma.masked_invalid(nx.to_numpy_array(graph, nonedge=np.inf)),
        **{form: stored.asformat(form) for form in ("coo", "csr", "csc", "lil")},
    }


@pytest.mark.parametrize("seed", range(8))
def test_free_edges_in_every_container(seed):
    rng, graph = np.random.default_rng(seed), nx.gnm_random_graph(N, 14, seed=seed, directed=True)
    # The first seed makes every edge free.
    nx.set_edge_attributes(graph, {edge: int(rng.choice([0, 0, 1, 5])) * bool(seed) for edge in graph.edges}, "weight")
    lengths = nx.floyd_warshall(graph)
    for name, each in containers(graph).items():
        space = Graph(each, nodes=range(N), directed=True)
        for start, goal in product(graph, graph):
            trip = astar(space, start, goal)
            assert trip.cost == lengths[start][goal], name
            assert not trip.found or nx.path_weight(graph, trip.path, "weight") == trip.cost


@pytest.mark.parametrize(
    ("edges", "cost"), [([(0, 1, 0), (1, 2, 0), (2, 3, 0)], 0), ([(1, 2, 0), (2, 3, 1), (0, 1, 5)], 6)]
)
def test_three_triples_are_edges(edges, cost):
    assert astar(Graph(edges), 0, 3).cost == cost


def test_a_stored_false_is_no_edge():
    assert not astar(Graph(sparse.coo_array(([False], ([0], [1])), (2, 2))), 0, 1).found


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([(0, 1, 2), (1, 0, 3), (2, 1, 0)], "three edges or a matrix"),
        (np.array([[0, 0, np.inf], [1, 0, 2], [np.inf, 3, 0]]), "could be edges of cost 0"),
        (pd.DataFrame({"u": [*"ab"], "v": [*"bc"], "km": [0, 1]}).pivot(index="u", columns="v"), "edges of cost 0"),
        (sparse.csr_array(np.eye(4, k=1)).tobsr((2, 2)), "could be padding"),
        ([("a", "b", -1)], "must be from 0"),
    ],
)
def test_a_doubtful_zero_is_refused(edges, message):
    with pytest.raises(InputError, match=message):
        Graph(edges, directed=True)
