"""Odd input gives an answer or an InputError. With NUMBA_BOUNDSCHECK=1, reading outside an array raises."""

from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from trackdown import Grid, InputError
from trackdown.grid import Scenario, steps_from
from trackdown.search import LRTA, LSS, TBA, Agent, DStarLite, Graph, Map, astar, run_scenarios

ODD = [
    *(None, -1, 0, 1, 5, 2**40, 2**70, 0.5, np.nan, np.inf, 1e308, True, 1j, "", "x", b"..", {1}, {}, [], [[]], [None]),
    *((0, 0), (-1, 0), (2**70, 0), (0.5, 0), [0, 1e308, 1e308], [[1, 2], [3]], [[None, 1]], [[1j]], [[{}, []]]),
    *(np.array(1.0), np.empty(0), np.empty((0, 3)), np.ones((2, 2, 2)), np.zeros(99), np.full((2, 2), np.nan)),
    *(pd.DataFrame(), pd.DataFrame([[0, pd.NA], [1, 0]]), pd.Series([1, 2]), {0: np.nan}, {0: [1, 2]}, {9: 1}),
]
SPACES = [
    (Map("../.@"), (0, 1), (1, 0)),
    (Map.from_costs([[1, 1e280], [1e-300, np.inf]]), (0, 0), (1, 0)),
    (Graph([(0, 1), (1, 2)]), 0, 2),
    (Graph([(0, 1, 3), (0, 2), (1, 0)], directed=True), 0, 1),
]
AGENTS = [
    Agent,
    LRTA,
    LSS,
    partial(LSS, sight=1, budget=1),
    TBA,
    DStarLite,
    partial(DStarLite, sight=9),
    partial(LRTA, knows_map=False),
]


def attempt(call, *arguments, **options):
    with suppress(InputError):
        return call(*arguments, **options)


def travel(build, *query, **options):
    agent = build(*query, **options)
    return agent.step(50), agent.heuristic


@pytest.mark.parametrize("odd", ODD, ids=lambda odd: repr(odd)[:20])
def test_odd_arguments(odd):
    grid = Grid("../.@")
    for call in Grid, Map, Map.from_costs, Graph, Graph.from_sparse, grid.point, grid.cell, partial(steps_from, grid):
        attempt(call, odd)
    attempt(Map, "..", water=odd)
    for change in Map("..").close, Map(".@").open, partial(Map("..").set_cost, (0, 0)):
        attempt(change, odd)
    attempt(Graph, [(0, 1, odd)])
    attempt(Graph, [(odd, 1)])
    attempt(Graph, {0: odd})
    attempt(lambda: astar(Graph([(0, 1)], positions=odd), 0, 1, heuristic="octile"))
    attempt(astar, odd, 0, 1)
    for (space, start, goal), build in product(SPACES, AGENTS):
        attempt(astar, space, start, goal, heuristic=odd)
        attempt(travel, build, space, odd, goal)
        attempt(travel, build, space, start, odd)
        attempt(lambda *query, build=build: build(*query).step(odd), *SPACES[0])
        for option in "heuristic", "ties":
            attempt(travel, build, space, start, goal, **{option: odd})
    for (space, start, goal), option in product(SPACES, ["budget", "weight", "sight"]):
        attempt(travel, LSS, space, start, goal, **{option: odd})
    attempt(run_scenarios, SPACES[0][0], [Scenario(odd, (0, 0), 1, 1)])


@pytest.mark.parametrize(("part", "value"), [("indices", 7), ("indices", -1), ("indptr", 99)])
def test_a_malformed_sparse_matrix(part, value):
    matrix = sparse.csr_array(np.ones((3, 3)))
    getattr(matrix, part)[1] = value
    for call in Graph, Graph.from_sparse, Grid, Map.from_costs:
        with pytest.raises(InputError):
            call(matrix)


def test_no_problems():
    with pytest.raises(InputError, match="no problems"):
        run_scenarios(Map(".."), [])
