"""The kernels give the same results as plain Python and as compiled code."""

from functools import partial

import networkx as nx
import numpy as np
import pytest
from tiers import both_ways

from trackdown.grid import steps_from
from trackdown.search import LRTA, LSS, TBA, Agent, Graph, Map, astar

POCKET = "........./.@@@@@@@./.......@./.......@./.@@@@@@@./........."
AGENTS = {
    "astar": Agent,
    "lrta": partial(LRTA, weight=2),
    "lss": partial(LSS, budget=6),
    "plain lss": partial(LSS, budget=20, avoid_depressions=False),
    "tba": partial(TBA, budget=1),
    "tba with a larger budget": partial(TBA, budget=7),
}


def on_a_map(neighbours=8, heuristic=None, *, longest_slice=None):
    space = Map(POCKET, neighbours=neighbours)
    if longest_slice:
        space._edges = space._edges._replace(longest_slice=longest_slice)
    return space, (5, 2), (8, 3), heuristic


def on_costs():
    return Map.from_costs(np.random.default_rng(0).uniform(1, 9, (5, 6))), (0, 0), (5, 4), "euclidean"


def on_a_graph():
    """Its heuristic is inconsistent, so that A* opens nodes again."""
    rng, graph = np.random.default_rng(1), nx.connected_watts_strogatz_graph(40, 4, 0.1, seed=1)
    nx.set_edge_attributes(graph, {edge: rng.uniform(0.1, 3) for edge in graph.edges}, "weight")
    truth = nx.single_source_dijkstra_path_length(graph, 20)
    return Graph(graph), 0, 20, {node: cost * rng.integers(2) for node, cost in truth.items()}


QUERIES = {
    "map": on_a_map,
    "four neighbours": partial(on_a_map, 4),
    "short slices": partial(on_a_map, 8, "zero", longest_slice=2),
    "costs": on_costs,
    "graph": on_a_graph,
}


def figures(trip):
    counts = trip.moves, trip.expansions, trip.most_expansions, trip.most_work, trip.busiest_move, trip.learned
    return trip.path, counts, round(trip.cost, 9), trip.to_frame().step_cost.tolist()


def two_trips(build, query):
    """The second agent gets the memory of the first."""
    space, start, goal, heuristic = query()
    first = figures(build(space, start, goal, heuristic=heuristic).run())
    agent = build(space, start, goal, heuristic=heuristic)
    assert figures(agent.run()) == first
    return first, agent.heuristic.round(9).tolist()


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("name", AGENTS)
def test_agents(name, query):
    plain, compiled = both_ways(partial(two_trips, AGENTS[name], QUERIES[query]))
    assert plain == compiled


@pytest.mark.parametrize("query", ["map", "costs"])
def test_an_agent_that_explores(query):
    plain, compiled = both_ways(partial(two_trips, partial(LSS, budget=9, sight=2), QUERIES[query]))
    assert plain == compiled


@pytest.mark.parametrize("query", QUERIES)
def test_astar(query):
    def search():
        *ends, heuristic = QUERIES[query]()
        return figures(astar(*ends, heuristic=heuristic))

    plain, compiled = both_ways(search)
    assert plain == compiled


def test_a_trace_that_takes_several_moves():
    """The best node jumps between the two arms, each of which is longer than one move may trace."""
    plain, compiled = both_ways(lambda: TBA(Graph(nx.cycle_graph(70)), 0, 33, budget=1).run().path)
    assert plain == compiled
    assert nx.is_path(nx.cycle_graph(70), plain)


def test_walking_distances():
    assert both_ways(lambda: steps_from("..#./.#..", 1).tolist()) == [[1, 0, -1, 2, -1, -1]] * 2
