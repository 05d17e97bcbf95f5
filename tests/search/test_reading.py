"""Input is read by what it says, or refused."""

from collections import namedtuple
from decimal import Decimal
from io import StringIO
from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from trackdown import Grid, InputError
from trackdown.search import LRTA, LSS, Agent, Graph, Map, astar

ARCS = [("a", "b", 2), ("b", "c", 3), ("a", "c", 9), ("c", "d", 4)]
FRAME = pd.DataFrame(ARCS, columns=["source", "target", "cost"])
MULTI = nx.MultiDiGraph([(one, to, {"weight": cost + extra}) for one, to, cost in ARCS for extra in (1, 0)])
Road = namedtuple("Road", "cost target source")


def named(*columns):
    return FRAME.set_axis(columns, axis=1)


def costs_of(space):
    return {pair: astar(space, *pair).cost for pair in permutations(space.labels, 2)}


def shortest(arcs):
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(arcs)
    lengths = nx.floyd_warshall(graph)
    return {(one, to): lengths[one][to] for one, to in permutations(graph, 2)}


TABLES = {
    "text": FRAME.astype(str),
    "decimals": FRAME.assign(cost=FRAME.cost.map(Decimal)),
    "text beside a name": FRAME.astype(str).assign(road="High Street"),
    "source as index": FRAME.set_index("source"),
    "source as unnamed index": FRAME.set_index("source").rename_axis(None),
    "target as index": FRAME.set_index("target"),
    "both as index": FRAME.set_index(["target", "source"]),
    "both as unnamed index": FRAME.set_index(["source", "target"]).rename_axis([None, None]),
    "series": FRAME.set_index(["target", "source"]).cost,
    "identifier": named("from", "to", "km").assign(edge_id=[7, 8, 9, 10]),
    "saved index": pd.read_csv(StringIO(named("home", "work", "minutes").to_csv())),
    "suffixes": named("source_id", "target_id", "cost").iloc[:, ::-1],
    "camel case": named("FromNode", "ToNode", "TravelTime").iloc[:, ::-1],
    "mixed words": named("origin_city", "dest", "km").iloc[:, ::-1],
    "numbered": named("city1", "city2", "km").iloc[:, ::-1],
    "times beside": named("source", "target", "km").assign(start_time=1, end_time=2),
    "named axes": FRAME.rename_axis(index="edge", columns="field"),
    "a flag beside": named("source", "target", "km").assign(toll=True),
    "records": FRAME.iloc[:, ::-1].to_dict("records"),
    "rows": [row for _, row in FRAME.iterrows()],
    "named tuples": [Road(*arc[::-1]) for arc in ARCS],
    "itertuples": list(FRAME.itertuples()),
    "record array": FRAME.iloc[:, ::-1].to_records(),
    "pivot": FRAME.pivot(index="source", columns="target", values="cost"),
    "pivot, turned": FRAME.pivot(index="target", columns="source", values="cost"),
    "pivot of all values": FRAME.pivot(index="source", columns="target"),
    "pivot without names": FRAME.pivot(index="source", columns="target", values="cost").rename_axis(
        index=None, columns=None
    ),
    "multigraph's attributes": nx.get_edge_attributes(MULTI, "weight"),
    "multigraph's edges": list(MULTI.edges(keys=True, data=True)),
    "multigraph's frame": nx.to_pandas_edgelist(MULTI, edge_key="key"),
    "closed road": [*ARCS, ("a", "d", np.inf), ("d", "a", np.inf)],
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_of_edges(name):
    assert costs_of(Graph(TABLES[name], directed=True)) == shortest(ARCS)


@pytest.mark.parametrize("build", [Graph, Graph.from_sparse])
@pytest.mark.parametrize("arcs", [[("a", "b", 2), ("b", "c", 3), ("d", "c", 5)], [(0, 1, 2), (1, 2, 3), (3, 2, 5)]])
def test_a_pivot_with_fewer_columns_than_rows(build, arcs):
    pivot = pd.DataFrame(arcs, columns=["p", "q", "km"]).pivot(index="p", columns="q", values="km")
    assert costs_of(build(pivot, directed=True)) == shortest(arcs)


@pytest.mark.parametrize("size", [3, 4, 5])
@pytest.mark.parametrize("diagonal", [0, np.inf, None])
def test_a_matrix_in_nested_lists(size, diagonal):
    rows = np.random.default_rng(size).integers(1, 9, (size, size)).tolist()
    expected = shortest([(one, to, rows[one][to]) for one, to in permutations(range(size), 2)])
    for node in range(size):
        rows[node][node] = diagonal
    assert costs_of(Graph(rows)) == costs_of(Graph(tuple(map(tuple, rows)))) == expected


def test_rarer_matrices():
    expected = shortest([(0, 1, 1), (1, 0, 1), (1, 2, 1), (2, 1, 1)])
    for rows in [[1, 1, 0], [1, 1, 1], [0, 1, 1]], [["0", "1", "0"], [Decimal(1), 0, 1], [0, 1, 0]]:
        assert costs_of(Graph(rows)) == costs_of(Graph(iter(rows))) == expected
    assert costs_of(Graph([[False, True], [False, False]], directed=True)) == {(0, 1): 1, (1, 0): np.inf}


@pytest.mark.parametrize("text", [",0,1,2\n0,0,4,0\n1,0,0,5\n2,0,0,0", "from,1,2\n0,4,\n1,,5", "from,2,1\n1,5,\n0,,4"])
def test_a_matrix_from_a_csv_file(text):
    frame = pd.read_csv(StringIO(text), index_col=0)
    assert costs_of(Graph.from_sparse(frame, directed=True)) == shortest([(0, 1, 4), (1, 2, 5)])


@pytest.mark.parametrize("column", ["edge_id", "Unnamed: 0", "index"])
def test_an_identifier_is_no_cost(column):
    assert astar(Graph(named("source", "target", column)), "a", "d").cost == 2


def test_a_closed_direction_and_a_node_without_a_way():
    assert costs_of(Graph({"a": {"b": 2}, "b": {"a": np.inf}})) == {("a", "b"): 2, ("b", "a"): np.inf}
    assert not LRTA(Graph([("a", "b", np.inf)]), "a", "b").run().found


@pytest.mark.parametrize("length", ["9.0", Decimal(9)])
def test_an_attribute_that_is_no_float(length):
    graph = nx.Graph([(0, 1, {"length": length})])
    assert astar(Graph(graph, weight="length"), 0, 1).cost == 9
    with pytest.raises(InputError, match=r"one of \['length'\]"):
        Graph(graph)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Graph(FRAME.assign(cost="1,5")), "1,5"),
        (lambda: Graph(FRAME.assign(cost="1,5", road="A")), "1,5"),
        (lambda: Graph(named("source", "target", "km").assign(km="1,5", minutes="2,5")), r"\['km', 'minutes'\]"),
        (lambda: Graph(named("source", "target", "year")), r"one of \['year'\]"),
        (lambda: Graph(named("source", "target", "edge_wt")), r"one of \['edge_wt'\]"),
        (lambda: Graph(pd.DataFrame([[4, 0], [0, 5], [0, 6]], columns=[1, 2])), "'source' and 'target'"),
        (lambda: Graph([(0, 1, 0, 2), (1, 2, 0, 3), (2, 3, 0, 1), (3, 4, 0, 2)]), "an edge must be"),
        (lambda: Graph(FRAME, weight="km"), "no edge has 'km'"),
        (lambda: Graph(pd.DataFrame({"target": [1, 2], "lanes": [2, 1]})), "'source' and 'target'"),
        (lambda: Graph(pd.DataFrame({"next": ["b"], "road": ["c"]}, ["a"])), "the index could hold ends"),
        (lambda: Graph(pd.read_csv(StringIO(",a,b\na,0,1\nb,1,0"))), "looks like a matrix"),
        (lambda: Graph([{"source": "a", "target": "b", "cost": 2}, {"source": "b", "target": "c"}]), "costs nan"),
        (lambda: Graph([{"source": "a", "target": "b"}, {"source": "b"}]), "row 1 lacks an end"),
        (lambda: Graph([Road(1, "a", "b"), ("a", "c", 1)]), "in one form"),
        (lambda: Graph([[0, 5], [5, 0]]), "two edges or a matrix"),
        (lambda: Graph(ARCS, directed="False"), "directed must be True or False"),
        (lambda: LSS(Graph(ARCS), "a", "b", avoid_depressions="no"), "True or False"),
        (lambda: LSS(Graph(ARCS), "a", "b").run(keep_path="False"), "True or False"),
        (lambda: Graph(ARCS, positions=pd.DataFrame(np.ones((4, 3)), [*"abcd"], [*"pqr"])), "'x' and 'y'"),
        (lambda: Map("\n  #  \n  #  \n     \n"), "floor or indentation"),
    ],
)
def test_a_guess_is_refused(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


NUMBERED = [(0, 2, 1), (2, 3, 1), (0, 1, 9), (1, 3, 10), (0, 3, 5)]
PLACES = np.array([[0, 0], [-8, 0], [1, 0], [2, 0]])
DISTANCES = [2, 10, 1, 0]


@pytest.mark.parametrize("edges", [NUMBERED, np.array(NUMBERED, float), {edge[:2]: edge[2] for edge in NUMBERED}])
def test_entry_i_of_an_array_is_for_node_i(edges):
    assert astar(Graph(edges), 0, 3, heuristic=DISTANCES).cost == 2
    assert Agent(Graph(edges, positions=PLACES), 0, 3, heuristic="euclidean").heuristic.tolist() == DISTANCES


def test_an_array_for_a_networkx_graph_in_another_order():
    graph = nx.Graph()
    graph.add_weighted_edges_from(NUMBERED)
    for attempt in lambda: Graph(graph, positions=PLACES), lambda: astar(Graph(graph), 0, 3, heuristic=DISTANCES):
        with pytest.raises(InputError, match="or in NetworkX's: 0, 2, 3, 1"):
            attempt()
    assert astar(Graph(graph, nodes=range(4)), 0, 3, heuristic=DISTANCES).cost == 2
    learned = Agent(Graph(graph), 0, 3, heuristic=dict(enumerate(DISTANCES))).heuristic
    assert astar(Graph(graph), 0, 3, heuristic=learned).cost == 2


def test_positions_beside_other_columns():
    frame = pd.DataFrame(PLACES, columns=["x", "y"]).assign(people=[900, 10, 500, 70])
    with_ids = frame.assign(id=range(4)).iloc[::-1, ::-1].reset_index(drop=True)
    for each in frame, frame.iloc[::-1], with_ids, with_ids.drop(columns="people").set_axis(["id", "n", "e"], axis=1):
        assert Agent(Graph(NUMBERED, positions=each), 0, 3, heuristic="euclidean").heuristic.tolist() == DISTANCES


@pytest.mark.parametrize(
    "rows",
    [
        ["  #  ", "  #  ", "     "],
        ["   ", " # ", "   "],
        ["#  ", "#  "],
        [" .#  ", "  #  "],
        [" . ", " # ", "   "],
        ["  #", "  #"],
        ["   ", "   "],
    ],
)
def test_spaces_as_floor(rows, tmp_path):
    expected, text = [[cell != "#" for cell in row] for row in rows], "\n".join(rows) + "\n"
    (tmp_path / "a.txt").write_text("\n" + text + "\n")
    (tmp_path / "a.map").write_text(f"type octile\nheight {len(rows)}\nwidth {len(rows[0])}\nmap\n{text}")
    grids = [Grid(each) for each in (rows, text, "/".join(rows), list(map(list, rows)))]
    grids += [Grid.from_text(text, walls="#"), Map.load(tmp_path / "a.map").grid]
    if text.strip():
        grids.append(Map.load(tmp_path / "a.txt").grid)
    assert [grid.is_open.tolist() for grid in grids] == [expected] * len(grids)


def test_indentation_and_an_editors_spaces_are_not_floor():
    for text in "\n    ####\n    #  #\n    ####\n    ", "####  \n#  #\n#### \n", "\n  ####\n  #..#\n  ####\n":
        assert Grid(text).points.tolist() == [[1, 1], [2, 1]]


def test_a_whole_number_for_the_walls_does_not_round_the_values():
    assert Grid("..#").spread([0.5, 0.25], walls=-1).tolist() == [[0.5, 0.25, -1]]
