"""Every agent, on random spaces that are directed, weighted, free in places, unknown or changing."""

import copy
import os
from functools import partial
from itertools import pairwise, product

import networkx as nx
import numpy as np
import pytest
from tiers import both_ways

from trackdown.search import LRTA, LSS, TBA, Agent, DStarLite, Graph, Map, astar

# Raise this for a longer hunt.
SEEDS = int(os.environ.get("TRACKDOWN_SEARCH_SEEDS", "25"))
KNOWING = {
    "astar": Agent,
    "dstar": DStarLite,
    "dstar, other ties": partial(DStarLite, heuristic="zero", ties="highest"),
    "lrta": LRTA,
    "weighted lrta": partial(LRTA, weight=3),
    "lss": partial(LSS, budget=4),
    "plain lss": partial(LSS, budget=2, avoid_depressions=False),
    "tba 1": partial(TBA, budget=1),
    "tba 5": partial(TBA, budget=5),
}
EXPLORING = {
    "blind lrta": partial(LRTA, knows_map=False),
    "blind lss": partial(LSS, budget=5, sight=1),
    "lss with sight": partial(LSS, budget=3, sight=2),
    "blind dstar": partial(DStarLite, sight=1),
    "dstar with sight": partial(DStarLite, sight=2),
}
AGENTS = KNOWING | EXPLORING
OPTIMAL = {"astar", "dstar", "dstar, other ties"}
CONVERGING = set(AGENTS) - {"weighted lrta", "tba 1", "tba 5"}
PALETTES = [[1], [1], [1, 2, 9], [0.3, 1, 1.7], [0, 0, 1, 3], [0]]
close_to = partial(pytest.approx, rel=1e-9, abs=1e-12)


def distances(graph, goal):
    found = nx.single_source_dijkstra_path_length(graph.reverse(copy=False), goal)
    return {node: found.get(node, np.inf) for node in graph}


def random_digraph(rng):
    graph = nx.gnm_random_graph(
        n := int(rng.integers(2, 25)), int(n * rng.uniform(1, 3)), int(rng.integers(2**30)), True
    )
    back = rng.choice([0, 0.7, 1])
    graph.add_edges_from([(b, a) for a, b in graph.edges if rng.random() < back])
    palette = [*PALETTES, [0, 1e-13, 1, 2], [0, *rng.random(9)]][rng.integers(8)]
    nx.set_edge_attributes(graph, {edge: float(rng.choice(palette)) for edge in graph.edges}, "weight")
    return graph


@pytest.mark.parametrize("name", [*KNOWING, "blind lrta"])
def test_directed_graphs_with_free_edges(name):
    outcomes = set()
    for seed in *range(4 * SEEDS), 188, 1335:  # These two mix free edges with tiny ones.
        graph = random_digraph(rng := np.random.default_rng(seed))
        truth, options = distances(graph, 1), {}
        if seed % 2 and "dstar" not in name:  # Never too high, but inconsistent.
            options["heuristic"] = {node: min(cost, 50) * rng.choice([0, 0.5, 1]) for node, cost in truth.items()}
        agent = AGENTS[name](Graph(graph), 0, 1, **options)
        trip = agent.run(max_moves=10**5)
        outcomes.add(trip.found)
        assert nx.is_path(graph, trip.path), seed
        assert truth[agent.position] == (0 if trip.found else np.inf), seed
        if name in KNOWING:
            assert trip.found == (truth[0] < np.inf), seed
        if trip.found:
            assert trip.cost == close_to(nx.path_weight(graph, trip.path, "weight")), seed
            assert name not in OPTIMAL or trip.cost == close_to(truth[0]), seed
            if name in CONVERGING and (last := list(agent.trials(5000))[-1]).found:
                assert last.cost == close_to(truth[0]), seed
    assert outcomes == {True, False}


class World:
    """A map, and beside it a table of costs that gets the same changes."""

    def __init__(self, seed, side=8):
        self.rng = rng = np.random.default_rng(seed)
        self.palette, self.neighbours = PALETTES[seed % len(PALETTES)], int(rng.choice([4, 8]))
        self.costs = np.where(rng.random(rng.integers(2, side, 2)) < 0.25, np.inf, 1)
        self.start, self.goal = (0, 0), (self.costs.shape[1] - 1, self.costs.shape[0] - 1)
        self.costs[0, 0] = self.costs[-1, -1] = 1
        self.water = rng.random(self.costs.shape) < (0.1 if seed % 5 == 0 else 0)
        if len(self.palette) > 1 and not self.water.any() and rng.random() < 0.5:
            self.costs *= rng.choice([cost for cost in self.palette if cost], self.costs.shape)
            self.map = Map.from_costs(self.costs, neighbours=self.neighbours)
        else:
            self.map = Map(self.costs < np.inf, neighbours=self.neighbours, water=self.water)
        self.measure()

    def measure(self):
        height, width = self.costs.shape
        self.graph = nx.DiGraph()
        self.graph.add_nodes_from(product(range(width), range(height)))
        kinds = {(x, y): self.water[y, x] for x, y in self.graph if self.costs[y, x] < np.inf}
        for (x, y), dx, dy in product(kinds, (-1, 0, 1), (-1, 0, 1)):
            crossed = (x + dx, y + dy), (x + dx, y), (x, y + dy)
            if 0 < abs(dx) + abs(dy) <= self.neighbours // 4 and all(kinds.get(at) == kinds[x, y] for at in crossed):
                self.graph.add_edge((x, y), crossed[0], weight=(dx * dx + dy * dy) ** 0.5 * self.costs[y + dy, x + dx])
        self.truth = distances(self.graph, self.goal)

    def change(self):
        """Any cell may change, be it the goal or under an agent."""
        for _ in range(self.rng.integers(1, 4)):
            y, x = map(int, self.rng.integers(self.costs.shape))
            self.costs[y, x] = np.inf if self.rng.random() < 0.3 else self.rng.choice(self.palette)
            self.map.set_cost((x, y), self.costs[y, x])
        self.measure()


def checked_step(name, agent, world, paid):
    before, expansions = agent.position, agent.expansions
    agent.step()
    if 0 not in world.palette and "astar" not in name and "dstar" not in name:
        assert agent.expansions - expansions <= getattr(AGENTS[name], "keywords", {}).get("budget", 1)
    if agent.position != before:
        paid.append(world.graph[before][agent.position]["weight"])
        assert name not in OPTIMAL or paid[-1] + world.truth[agent.position] == close_to(world.truth[before])
    assert agent.reachable or world.truth[agent.position] == np.inf


def live_through(seed):
    """All agents share one changing map. Returns their paths."""
    world = World(seed)
    agents = {name: build(world.map, world.start, world.goal) for name, build in AGENTS.items()}
    paid, paths = {name: [] for name in agents}, []
    for _ in range(12):
        for name, agent in agents.items():
            for _ in range(world.rng.choice([0, 1, 1, 3])):
                checked_step(name, agent, world, paid[name])
        world.change()
    for name, agent in agents.items():
        expected = world.truth[agent.position] < np.inf
        for _ in range(5000):
            if agent.done:
                break
            checked_step(name, agent, world, paid[name])
        trip = agent.run(max_moves=0)
        assert trip.found == expected
        assert trip.to_frame().step_cost.tolist()[1:] == close_to(paid[name])
        assert trip.cost == close_to(sum(paid[name]) if expected else np.inf)
        paths.append(trip.path)
        last = list(agent.trials(5000))[-1]
        assert last.found == (world.truth[world.start] < np.inf)
        assert name not in CONVERGING or last.cost == close_to(world.truth[world.start])
        if name != "weighted lrta" and world.costs.min() < np.inf:
            assert all(h <= world.truth[at] + 1e-9 for at, h in zip(world.map.labels, agent.heuristic, strict=True))
    if max(world.costs[0, 0], world.costs[-1, -1]) < np.inf:
        for space in world.map, copy.copy(world.map):
            assert astar(space, world.start, world.goal).cost == close_to(world.truth[world.start])
    return paths


def test_maps_that_change():
    for seed in range(2 * SEEDS):
        live_through(seed)


def test_learning_between_changes():
    """Whole trips leave much that is learned, or searched, for a change to make wrong."""
    for seed in range(SEEDS):
        world = World(seed)
        agents = {name: AGENTS[name](world.map, world.start, world.goal) for name in sorted(CONVERGING)}
        for _ in range(6):
            for name, agent in agents.items():
                assert list(agent.trials(5000))[-1].cost == close_to(world.truth[world.start]), (seed, name)
            world.change()


def test_dstar_is_optimal_on_the_map_as_it_has_seen_it():
    for seed in (seed for seed in range(SEEDS) if seed % 5):  # Those without water.
        world, sight = World(seed, side=14), 1 + seed % 3
        agent, seen = DStarLite(world.map, world.start, world.goal, sight=sight), np.zeros(world.costs.shape, bool)
        belief, least = copy.copy(world), world.costs.min()
        for _ in range(15):
            x, y = here = agent.position
            if not agent.done:
                seen[max(y - sight, 0) : y + sight + 1, max(x - sight, 0) : x + sight + 1] = True
                belief.costs = np.where(seen, world.costs, least)
                belief.measure()
                there = agent.step()
                step = belief.graph[here][there]["weight"] if agent.reachable else np.inf
                assert step + belief.truth[there] == close_to(belief.truth[here]), seed
            world.change()
            least = min(least, world.map._edges.least_cost)


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_a_changing_map_uncompiled(seed):
    plain, compiled = both_ways(partial(live_through, seed))
    assert [path[-1:] for path in plain] == [path[-1:] for path in compiled]


def test_directed_graphs_uncompiled():
    def paths():
        graphs = [Graph(random_digraph(np.random.default_rng(seed))) for seed in range(12)]
        return [AGENTS[name](graph, 0, 1).run().path for name in [*KNOWING, "blind lrta"] for graph in graphs]

    plain, compiled = both_ways(paths)
    assert plain == compiled
    assert any(list(pairwise(path)) for path in plain)
