"""Each option has its effect, and long or hopeless work can be stopped."""

import _thread
import copy
import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from trackdown import InputError, TrackdownError
from trackdown.grid import Scenario, read_scenarios
from trackdown.search import (
    LRTA,
    LSS,
    TBA,
    Agent,
    DStarLite,
    Graph,
    Map,
    agent_for,
    astar,
    run_scenarios,
    suboptimality,
)

LINE = Graph([("s0", "s1"), ("s1", "s2"), ("s2", "s3")])
POCKET = "........./.@@@@@@@./.......@./.......@./.@@@@@@@./........."
TINY = Graph([("a", "b", 1e-13), ("b", "goal", 1)])


def test_costs_and_walls_in_numbers():
    inf = np.inf
    assert astar(Map([[1, inf, 1], [1, inf, 1], [1, 1, 1]], neighbours=4), (0, 0), (2, 0)).cost == 6
    assert astar(Map.from_costs([[1, 9, 1], [1, 1, 1]], neighbours=4), (0, 0), (2, 0)).cost == 4
    assert astar(Map(Map.from_costs([[1, 9, 1], [1, 1, 1]]), neighbours=4), (0, 0), (2, 0)).cost == 4
    assert [astar(Map.from_costs([[2, 7]]), *ends).cost for ends in ([(0, 0), (1, 0)], [(1, 0), (0, 0)])] == [7, 2]
    assert not any(astar(space, (0, 0), (2, 0)).found for space in (Map(".W."), Map(Map(".W."), neighbours=4)))
    assert astar(Map("..."), pd.Series({"y": 0, "x": 2}), (0, 0)).cost == 2


def test_directions():
    def costs(space):
        return astar(space, "a", "b").cost, astar(space, "b", "a").cost

    arcs = [("a", "b", 9), ("b", "a", 1)]
    assert costs(Graph({"a": {"b": 9}, "b": {"a": 1}})) == costs(Graph(arcs, directed=True)) == (9, 1)
    assert costs(Graph({"a": [("b", 9)], "b": [["a", 1]]})) == (9, 1)
    assert costs(Graph(arcs, directed=False)) == costs(Graph([("a", "b", 9), ("a", "b", 1)])) == (1, 1)
    assert costs(Graph({"a": ["b"]}, directed=True)) == (1, np.inf)
    assert costs(Graph({"a": [], "b": []})) == (np.inf, np.inf)
    road = nx.Graph([("a", "b", {"weight": 5})])
    assert costs(Graph(nx.DiGraph([("a", "b", {"weight": 4})]).adj)) == (4, np.inf)
    assert costs(Graph(road, weight=None)) == (1, 1)
    assert costs(Graph(road, directed=True)) == (5, 5)
    assert costs(Graph(road, weight=lambda one, *_: 3 if one == "a" else None)) == (3, np.inf)


def test_a_frame_whose_rows_are_x_is_turned():
    frame = pd.DataFrame([[1, 5], [2, 6], [3, 7]]).rename_axis(index="x", columns="y")
    assert astar(Map.from_costs(frame), (0, 0), (2, 0)).cost == 2 + 3


@pytest.mark.parametrize(("name", "distance"), [("manhattan", 7), ("euclidean", 5), ("octile", 1 + 3 * 2**0.5)])
def test_the_named_heuristics_of_a_graph(name, distance):
    graph = Graph([("a", "b", 9)], positions={"a": (3, 4), "b": (0, 0)})
    assert Agent(graph, "a", "b", heuristic=name).heuristic.tolist() == pytest.approx([distance, 0])


@pytest.mark.parametrize(("ties", "first"), [("lowest", (1, 0)), ("highest", (0, 1)), (["south"], (0, 1))])
def test_ties_on_a_map(ties, first):
    assert LRTA(Map("../..", neighbours=4), (0, 0), (1, 1), ties=ties).step() == first


def test_a_path_can_be_left_out():
    with pytest.raises(InputError, match="keep_path=False"):
        _ = LRTA(LINE, "s0", "s3").run(keep_path=False).path


def test_a_limit_spreads_its_problems_evenly():
    problems = [Scenario((0, 0), (x, 0), x, x) for x in range(1, 10)]
    assert run_scenarios(Map("." * 10), problems, limit=3).moves.mean == (2 + 5 + 8) / 3


def test_columns_are_not_taken_for_nodes():
    with pytest.raises(InputError, match="columns of a table"):
        Graph({"source": ["a", "b"], "target": ["b", "c"], "weight": [5, 2]})
    assert astar(Graph({"source": ["a"], "a": ["target"], "target": ["a"]}), "source", "target").cost == 2


def test_a_copy_of_an_agent_goes_on_by_itself():
    space = Map(POCKET)
    expected, agent = LRTA(space, (2, 2), (8, 3)).run().path, LRTA(space, (2, 2), (8, 3))
    agent.step(5)
    assert (copy.copy(agent).run().path, agent.position, agent.run().path) == (expected, expected[5], expected)


@pytest.mark.parametrize("build", [LRTA, partial(LSS, budget=1), agent_for("lrta"), agent_for("lss", budget=1)])
@pytest.mark.parametrize("weight", [1, 2.5])
def test_weight_multiplies_the_cost_that_is_learned(build, weight):
    agent = build(LINE, "s0", "s3", weight=weight)
    agent.step()
    assert agent.heuristic.tolist() == [weight, 0, 0, 0]


@pytest.mark.parametrize(
    ("options", "build"),
    [
        ("--agent lrta --weight 8", partial(LRTA, weight=8)),
        ("--agent lrta --heuristic zero", partial(LRTA, heuristic="zero")),
        ("--agent lss --budget 3", partial(LSS, budget=3)),
        ("--agent lss --budget 3 --weight 8", partial(LSS, budget=3, weight=8)),
        ("--agent lss --budget 3 --no-avoid-depressions", partial(LSS, budget=3, avoid_depressions=False)),
        ("--agent lss --sight 1", partial(LSS, sight=1)),
        ("--agent dstar --sight 1", partial(DStarLite, sight=1)),
        ("--agent tba --budget 1", partial(TBA, budget=1)),
    ],
)
def test_each_option_of_the_command_changes_the_trip(cli, tmp_path, options, build):
    (tmp_path / "a.map").write_text(POCKET.replace("/", "\n"))
    line = "search", tmp_path / "a.map", "--start", "2,2", "--goal", "8,3", "--json"
    path = cli(*line, *options.split()).json["path"]
    assert list(map(tuple, path)) == build(Map(POCKET), (2, 2), (8, 3)).run().path
    assert path != cli(*line, *options.split()[: -1 if "--no" in options else -2]).json["path"]


def test_no_option_is_ignored_in_silence(cli, tmp_path):
    (tmp_path / "a.map").write_text("...")
    line = "search", tmp_path / "a.map", "--start", "0,0", "--goal", "2,0"
    lacks = {
        "astar": ["--budget=5", "--weight=2", "--sight=2", "--avoid-depressions", f"--trials={tmp_path / 'a.png'}"],
        "lrta": ["--budget=5", "--sight=2", "--no-avoid-depressions"],
        "tba": ["--weight=1", "--sight=2", "--avoid-depressions", f"--trials={tmp_path / 'a.png'}"],
        "dstar": ["--budget=5", "--weight=2", f"--trials={tmp_path / 'a.png'}"],
        "lss": ["--colour=white=1", "--levels"],
    }
    for agent, options in lacks.items():
        assert cli(*line, "--agent", agent).out.splitlines()[-1].split() == ["Path", "0,0", "1,0", "2,0"]
        assert [cli(*line, "--agent", agent, option).code for option in options] == [2] * len(options)
    assert "has no --budget; leave it out, or choose lss or tba" in cli(*line, "--budget=5").err
    assert [cli(*line, option, 2).code for option in ("--limit", "--weight", "--sight")] == [2, 2, 2]


@pytest.mark.parametrize("header", ["", "version 0\n", "version 0.0\n"])
def test_scenarios_of_version_0(tmp_path, header):
    (path := tmp_path / "a.scen").write_text(f"{header}0 my map.map 0 0 2 1 2.41\n")
    (problem,) = read_scenarios(path, Map(".../...").grid)
    assert (problem.start, problem.goal, problem.length) == ((0, 0), (2, 1), 2.41)
    path.write_text(f"{header}0 a.map 3 2 0 0 2 1\n")
    with pytest.raises(InputError, match="expected bucket"):
        read_scenarios(path, Map(".../...").grid)


@pytest.mark.parametrize("length", [0, 6.41, 99])
@pytest.mark.parametrize("space", [Map(POCKET), Map.from_costs(np.where(Map(POCKET).grid.is_open, 1e-6, np.inf))])
def test_suboptimality_does_not_trust_the_lengths_of_another_map(space, length):
    ends = (2, 2), (8, 3)
    ratio = LRTA(space, *ends).run().cost / astar(space, *ends).cost
    assert run_scenarios(space, [Scenario(*ends, length, 1)], LRTA).worst_suboptimality == ratio > 1
    assert run_scenarios(space, [Scenario(*ends, length, 1)]).worst_suboptimality == 1


def test_suboptimality_does_not_trust_the_lengths_once_a_wall_has_opened():
    space = Map("...../.###./.....")
    ends = (0, 1), (4, 1)
    for x in 1, 2, 3:
        space.open((x, 1))

    def detour(space, start, goal):
        return Agent(space, start, goal, heuristic={(1, 1): 9, (2, 1): 9, (3, 1): 9})

    cost = detour(space, *ends).run().cost
    assert cost > 4
    assert run_scenarios(space, [Scenario(*ends, cost, 1)], detour).worst_suboptimality == cost / 4


def test_suboptimality_beside_a_free_path():
    assert (suboptimality(0.0, 0.0), suboptimality(1.0, 0.0)) == (1, np.inf)


def test_a_learned_heuristic_belongs_to_its_map():
    agent = LRTA(Map(POCKET), (2, 2), (8, 5))
    best = list(agent.trials())[-1].cost
    assert LRTA(Map(POCKET), (2, 2), (8, 5), heuristic=agent.heuristic).run().cost == best
    assert type(agent.heuristic.sum()) is np.float64
    mirrored = Map("/".join(row[::-1] for row in POCKET.split("/")))
    with pytest.raises(InputError, match="learned on another map"):
        astar(mirrored, (2, 2), (8, 5), heuristic=agent.heuristic.copy())
    (agent := LRTA(LINE, "s1", "s3")).run()
    with pytest.raises(InputError, match="learned for another goal"):
        astar(LINE, "s2", "s0", heuristic=agent.heuristic)


LEARNERS = [LRTA, partial(LRTA, weight=3), partial(LSS, budget=1, avoid_depressions=False), partial(LSS, budget=3)]


@pytest.mark.parametrize("build", LEARNERS)
@pytest.mark.parametrize("tiny", [1e-9, 1e-13, 1e-30])
def test_tiny_edges_do_not_hold_an_agent(build, tiny):
    for seed in range(12):
        rng, graph = np.random.default_rng(seed), nx.connected_watts_strogatz_graph(14, 4, 0.3, seed=seed)
        nx.set_edge_attributes(graph, {edge: rng.choice([tiny, 3 * tiny, 1, 2, 5]) for edge in graph.edges}, "weight")
        graph.add_edge(7, 14, weight=4)
        agent = build(Graph(graph), 0, 14)
        trip = agent.run(max_moves=10**6)
        assert trip.cost == pytest.approx(nx.path_weight(graph, trip.path, "weight"))
        if build is not LEARNERS[1]:
            truth = nx.single_source_dijkstra_path_length(graph, 14)
            assert all(h <= truth[node] * (1 + 1e-14) for node, h in enumerate(agent.heuristic))
            assert list(agent.trials(1000))[-1].cost == pytest.approx(truth[0])


@pytest.mark.parametrize("build", [LRTA, partial(LSS, budget=2), partial(LSS, budget=3, sight=1)])
def test_tiny_cells_do_not_hold_an_agent(build):
    costs = np.ones((6, 6))
    costs[:3, :3] = 1e-13
    trips = list(build(Map.from_costs(costs, neighbours=4), (0, 0), (5, 5)).trials(2000))
    assert trips[-1].cost == pytest.approx(6)


@pytest.mark.parametrize("build", [LRTA, partial(LRTA, knows_map=False)])
@pytest.mark.parametrize(
    "costs",
    [[1e-13, 1e-13, 1, 1, 1, 1e15], [1e-4, 1e-4, 1, 1, 1, 1, 5000], [1e-12, 1e-12, 1e-8, 1e-8, 1e-4, 1e-4, 1, 1, 1e9]],
)
def test_nested_depressions_do_not_hold_an_agent(build, costs):
    corridor = Graph([(k, k + 1, cost) for k, cost in enumerate(costs)])
    agent = build(corridor, 0, len(costs))
    assert agent.run(max_moves=4 * 10**6, keep_path=False).found
    assert all(h <= sum(costs[k:]) * (1 + 1e-14) for k, h in enumerate(agent.heuristic))


def test_depressions_that_are_each_bearable_do_not_add_up():
    costs = [1e-7, 1] * 8
    corridor = Graph([(k, k + 1, cost) for k, cost in enumerate(costs)])
    assert LRTA(corridor, 0, len(costs)).run(max_moves=2 * 10**7, keep_path=False).found


@pytest.mark.parametrize("build", [*LEARNERS, partial(LSS, budget=1), partial(LSS, budget=2, sight=1)])
def test_a_prison_is_found_out_where_rounding_stops_all_learning(build):
    space = Map.from_costs([[1e-200] * 8 + [1, 1, 1]], neighbours=4)
    agent = build(space, (0, 0), (10, 0), heuristic=lambda node, goal: 2.0 * (node != goal))
    space.close((8, 0))
    assert not agent.run(max_moves=10**5).found


def test_a_stepped_agent_leaves_tiny_edges_by_the_same_path():
    agent, path = LRTA(TINY, "a", "goal"), ["a"]
    while not agent.done and len(path) < 5000:
        path.append(agent.step())
    assert (path, agent.run().cost) == (LRTA(TINY, "a", "goal").run().path, pytest.approx(1))


def test_a_cap_on_moves():
    with pytest.raises(TrackdownError, match="after 1,000 moves"):
        LRTA(TINY, "a", "goal").run(max_moves=1000)
    assert LRTA(LINE, "s0", "s3").run(max_moves=3).found


def test_a_long_trip_is_not_taken_for_a_hopeless_one():
    assert LRTA(Graph([("a", "b", 1e-7), ("b", "goal", 1)]), "a", "goal").run(keep_path=False).moves > 9_000_000


@pytest.mark.parametrize(
    "build",
    [
        Agent,
        LRTA,
        partial(LSS, budget=30),
        partial(LSS, budget=9, sight=2),
        partial(TBA, budget=7),
        DStarLite,
        partial(DStarLite, sight=1),
    ],
)
def test_a_trip_is_the_same_however_its_work_is_sliced(build):
    def figures(trip):
        return trip.path, trip.expansions, trip.most_expansions, trip.most_work, trip.busiest_move, trip.learned

    whole, sliced = Map(POCKET), Map(POCKET)
    sliced._edges = sliced._edges._replace(longest_slice=2)
    for search in lambda *query: build(*query).run(), astar:
        assert figures(search(sliced, (5, 2), (8, 3))) == figures(search(whole, (5, 2), (8, 3)))
    # As after Ctrl-C, at any point of the first moves.
    for calls in range(25):
        agent = build(sliced, (5, 2), (8, 3))
        for _ in range(calls):
            agent._walk(1)
        agent.restart()
        assert np.isfinite(agent.heuristic).all()
        assert agent.run().path[-1] == (8, 3)


def test_ctrl_c_stops_the_threads_of_an_evaluation():
    """With a cheap row beside the way, these trips would take years."""
    costs = np.full((300, 300), 1e-12)
    costs[-1, -2:] = costs[-2, -1] = 1
    first, stopped = iter([True]), threading.Event()

    class Endless(LRTA):
        def run(self, **options):
            if next(first, False):
                _thread.interrupt_main()
            try:
                return super().run(max_moves=2**31, **options)
            except CancelledError:
                stopped.set()
                raise

    with pytest.raises(KeyboardInterrupt):
        run_scenarios(Map.from_costs(costs), [Scenario((0, 0), (299, 299), 0, 1)] * 40, Endless)
    assert stopped.wait(60)


def test_a_script_can_end_holding_an_agent():
    script = "from trackdown.search import *; agent = LRTA(Map('...'), (0, 0), (2, 0)); agent.step()"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr == b""
