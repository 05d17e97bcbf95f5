from functools import partial
from itertools import pairwise, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from trackdown import InputError
from trackdown.grid import read_scenarios
from trackdown.search import LRTA, LSS, TBA, Agent, Graph, Map, astar, run_scenarios

AGENTS = {
    "astar": Agent,
    "lrta": LRTA,
    "weighted lrta": partial(LRTA, weight=8),
    "lss 1": partial(LSS, budget=1),
    "lss 9": partial(LSS, budget=9, weight=8, avoid_depressions=False),
    "avoiding lss": partial(LSS, budget=5, weight=1, avoid_depressions=True),
    "tba 1": partial(TBA, budget=1),
    "tba 4": partial(TBA, budget=4),
}
EXPLORERS = {
    "blind lss": partial(LSS, budget=12, sight=1),
    "lss with sight": partial(LSS, budget=30, sight=3, avoid_depressions=True),
}
LINE = Graph([("s0", "s1"), ("s1", "s2"), ("s2", "s3")])


def random_map(seed):
    """A map, the same as a NetworkX graph, and two of its points."""
    rng = np.random.default_rng(seed)
    is_open, neighbours = rng.random(rng.integers(3, 16, 2)) > rng.choice([0.1, 0.3, 0.4]), rng.choice([4, 8, 8])
    graph = nx.Graph()
    graph.add_nodes_from((int(x), int(y)) for y, x in np.argwhere(is_open))
    for (x, y), dx, dy in product(list(graph), (-1, 0, 1), (-1, 0, 1)):
        clear = all(point in graph for point in [(x + dx, y + dy), (x + dx, y), (x, y + dy)])
        if clear and 0 < abs(dx) + abs(dy) <= neighbours // 4:
            graph.add_edge((x, y), (x + dx, y + dy), weight=np.hypot(dx, dy))
    return Map(is_open, neighbours=neighbours), graph, *(list(graph)[k] for k in rng.integers(len(graph), size=2))


def optimum(graph, start, goal):
    return nx.dijkstra_path_length(graph, start, goal) if nx.has_path(graph, start, goal) else np.inf


@pytest.mark.parametrize(
    ("ties", "expected"),
    [("highest", "s1 0000 s2 0100 s3 0110"), ("lowest", "s1 0000 s0 0100 s1 2100 s2 2100 s3 2110")],
)
def test_lrta_on_the_line(ties, expected):
    trace = LRTA(LINE, "s1", "s3", ties=ties).trace()
    assert " ".join(f"{at} {''.join(f'{value:g}' for value in h)}" for at, h in trace) == expected


def test_two_tie_orders_give_two_paths(example):
    assert "['s', 'left', 'g']\n" in (output := example("lrta").output)
    assert "['s', 'right', 'g']\n" in output
    assert [LRTA(Map("../..", neighbours=4), (0, 0), (1, 1), ties=[way]).step() for way in ("east", "south")] == [
        (1, 0),
        (0, 1),
    ]


@pytest.mark.parametrize("name", AGENTS | EXPLORERS)
def test_every_agent_walks_a_real_path_within_its_budget(name):
    build, blocked = (AGENTS | EXPLORERS)[name], 0
    for seed in range(150):
        space, graph, start, goal = random_map(seed)
        agent, trip, steps = build(space, start, goal), build(space, start, goal).run(), []
        while not agent.done:
            before = agent.expansions
            steps.append(agent.step())
            assert name == "astar" or agent.expansions - before <= getattr(build, "keywords", {}).get("budget", 1)
        if optimum(graph, start, goal) == np.inf:
            blocked += 1
            assert (trip.found, trip.cost, agent.step()) == (False, np.inf, None)
            assert trip.path == [] if name in AGENTS else nx.is_path(graph, trip.path)
        else:
            assert (trip.path, trip.path[-1]) == ([start, *steps], goal)
            assert trip.cost == pytest.approx(sum(graph[a][b]["weight"] for a, b in pairwise(trip.path)))
    assert blocked > 5


@pytest.mark.parametrize("heuristic", [None, "zero", "euclidean"])
def test_astar_is_optimal_on_maps(heuristic):
    for seed in range(500):
        space, graph, start, goal = random_map(seed)
        assert astar(space, start, goal, heuristic=heuristic).cost == pytest.approx(optimum(graph, start, goal)), seed


@pytest.mark.parametrize("name", AGENTS)
def test_graphs_with_inconsistent_heuristics(name):
    for seed in range(60):
        rng, graph = np.random.default_rng(seed), nx.connected_watts_strogatz_graph(30, 4, 0.2, seed=seed)
        nx.set_edge_attributes(graph, {edge: rng.uniform(0.1, 3) for edge in graph.edges}, "weight")
        truth = nx.single_source_dijkstra_path_length(graph, 17)
        space = (
            Graph.from_networkx(graph) if seed % 2 else Graph.from_sparse(sparse.triu(nx.to_scipy_sparse_array(graph)))
        )
        trip = AGENTS[name](space, 0, 17, heuristic={node: cost * rng.random() for node, cost in truth.items()}).run()
        assert trip.cost == pytest.approx(nx.path_weight(graph, trip.path, "weight"))
        assert name != "astar" or trip.cost == pytest.approx(truth[0])


@pytest.mark.parametrize("build", [LRTA, *(partial(LSS, budget=6, sight=sight) for sight in (None, 1))])
def test_trials_converge_on_an_optimal_path(build):
    for seed in range(80):
        space, graph, start, goal = random_map(seed)
        assert list(build(space, start, goal).trials())[-1].cost == pytest.approx(optimum(graph, start, goal)), seed


def test_an_unseen_wall_is_not_avoided():
    space = Map("......./....@../....@../....@../.......")
    assert LSS(space, (0, 2), (6, 2), sight=1).step(3) == (3, 2) != LSS(space, (0, 2), (6, 2)).step(3)


@pytest.mark.parametrize("name", AGENTS)
def test_corner_cases(name):
    build = AGENTS[name]
    assert not build(Map(".@."), (0, 0), (2, 0)).run().found
    assert not build(Map(".@/@."), (0, 0), (1, 1)).run().found
    assert not build(Map("..", water=[[0, 1]]), (0, 0), (1, 0)).run().found
    assert build(Map(".@/.."), (0, 0), (1, 1)).run().cost == 2
    trip = build(Map("."), (0, 0), (0, 0)).run()
    assert (trip.found, trip.cost, trip.path) == (True, 0, [(0, 0)])
    space = Map("...../.@@@./...@./.....")
    assert build(space, (2, 2), (4, 0)).run().path == build(space, (2, 2), (4, 0)).run().path


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Map(".?."), "line 1, column 2: '.' is neither open"),
        (lambda: Graph({0: [(1, 5)]}), "give the costs from 0 as"),
        (lambda: astar(Map(".@."), (1, 0), (0, 0)), r"the start \(1, 0\) is on a wall"),
        (lambda: astar(Map(".@."), (-1, 0), (0, 0)), r"the start \(-1, 0\) is off"),
        (lambda: astar(Map(".@."), (0, 0), (0, 2)), r"the goal \(0, 2\) is off"),
        (lambda: astar(LINE, "s0", "s9"), "the goal: unknown node 's9'"),
        (lambda: astar(LINE, "s0", "s1", heuristic="octile"), "positions"),
        (lambda: astar(LINE, "s0", "s1", heuristic=lambda *_: -1), "not negative"),
        *[(partial(Graph, [("a", "b", cost)]), "from 'a' to 'b' costs") for cost in (-1, -np.inf, np.nan)],
        (lambda: Graph([("a", "b", 9), ("b", "a", 1)]), "costs 9.0, and 1.0 back; pass directed=True"),
        (lambda: Graph({"a": {"b": 9}, "b": {"a": 1, "c": 1}}), "costs 9.0, and 1.0 back"),
        (lambda: Graph.from_sparse([[0, 1, 1], [1, 0, 0], [0, 0, 0]]), "from 0 to 2 has none back"),
        (lambda: Graph(nx.Graph([(0, 1, {"km": 5})])), r"no edge has 'weight'; set weight to one of \['km'\]"),
        (lambda: Graph(nx.Graph([(0, 1)]), weight="lenght"), "no edge has 'lenght'"),
        (lambda: Graph(pd.DataFrame({"c": [7], "a": [1], "b": [2]})), "'source' and 'target'"),
        (lambda: Graph(["1 2"]), "not a str"),
        (lambda: Map([[1, 9, 1], [1, 1, 1]]), r"the cell \(1, 0\) holds 9.*Map.from_costs"),
        (lambda: Map([[1, np.nan]]), "holds nan"),
        (lambda: Map([[0, np.inf, 1]]), "holds inf"),
        (lambda: Map([["0", "1"]]), "one character such as"),
        (lambda: Map(pd.DataFrame([[1, 1]], columns=["1", "1.1"])), "header=None"),
        (lambda: Map("..", water=[[0, 2]]), "water: the cell"),
        (lambda: Map.from_costs([[1, 0]]), "a wall is inf"),
        (lambda: Map.from_costs([[True, True]]), "not booleans"),
        (lambda: astar(Map("../.."), {0, 1}, (0, 0)), "two whole numbers"),
        (lambda: astar(LINE, "s0", "s1", heuristic=pd.Series({"s9": 1})), "unknown node 's9'"),
    ],
)
def test_bad_input_is_refused_by_name(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


@pytest.mark.parametrize(
    "name", ["arena", "den520d", "Berlin_0_256", "AR0011SR", "16room_000", "maze512-8-0", "random-32-32-10"]
)
def test_astar_matches_the_published_lengths(shared_data, name):
    space = Map.load(shared_data(f"movingai/{name}.map"))
    scenarios = read_scenarios(next(shared_data("movingai").glob(f"{name}*.scen")), space.grid)
    report = run_scenarios(space, scenarios, limit=300)
    assert (report.solved, report.suboptimality.mean, report.worst_suboptimality) == (report.problems, 1, 1)


@pytest.mark.parametrize("edges", [{("a", "b"): 5, ("b", "c"): 7}, {"a": {"b": 5}, "b": {"a": 5, "c": 7}}])
def test_a_mapping_of_edges_keeps_its_costs(edges):
    assert astar(Graph(edges), "a", "c").cost == 12


def test_the_command(cli, tmp_path):
    plan, problems = tmp_path / "a.map", tmp_path / "a.scen"
    plan.write_bytes(b"type octile\r\nHeight 2\r\nwidth 4\r\nmap\r\n.t.@\r\n...W")
    problems.write_text("version 1\n0\tmy map\t4\t2\t0\t0\t2\t0\t4\n0 a.map 4 2 0 0 3 1 0\n\n")
    for agent in "astar", "lrta", "lss", "tba":
        budget = ["--budget", 3] if agent in ("lss", "tba") else []
        report = cli("search", plan, problems, "--agent", agent, *budget, "--json").json
        assert (report["problems"], report["solved"], report["mean_suboptimality"]) == (2, 1, 1)
    assert cli("search", plan, "--start", "0,0", "--goal", "3,1").out == "No path\n"
    assert "--levels is for a picture" in cli("search", plan, problems, "--levels").err
    pictures = "--draw", tmp_path / "path.png", "--trials", tmp_path / "trials.svg"
    assert "Last cost" in cli("search", plan, "--start", "0,0", "--goal", "2,0", "--agent", "lrta", *pictures).out
    assert (tmp_path / "path.png").read_bytes().startswith(b"\x89PNG")
    problems.write_text("version 1\n0 a.map 4 2 1 0 2 0 4")
    assert "a.scen: line 2: the start (1, 0) is on a wall" in cli("search", plan, problems).err


def test_a_picture_marks_the_goal_that_was_not_reached(cli, tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr("trackdown.plot.save", lambda picture, path: drawn.extend(picture.lines))
    (walled := tmp_path / "walled.txt").write_text("..#.\n..#.\n")
    query = "--start", "0,0", "--goal", "3,0", "--agent", "dstar", "--sight", 1
    assert "No path" in cli("search", walled, *query, "--draw", tmp_path / "path.png").out
    assert [line.get_xydata().tolist() for line in drawn if line.get_label() == "Goal"] == [[[3, 0]]]
