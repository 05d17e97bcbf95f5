"""What changing a map does, and how each agent ends where there is no path."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest

from trackdown import InputError, TrackdownError
from trackdown.search import LRTA, LSS, TBA, Agent, DStarLite, Graph, Map, astar

POCKET = "........./.@@@@@@@./.......@./.......@./.@@@@@@@./........."
EXPLORERS = [partial(LRTA, knows_map=False), partial(LSS, budget=5, sight=1), partial(DStarLite, sight=1)]
KNOWING = [Agent, DStarLite, LRTA, partial(LSS, budget=5), partial(TBA, budget=2)]


def test_a_cell_keeps_its_cost_and_its_water_while_closed():
    space, lake = Map.from_costs([[1, 7, 1, np.inf]]), Map("WW.")
    for each in space, lake:
        each.close((1, 0))
        assert each.grid.is_open[0, :3].tolist() == [True, False, True]
        assert (1, 0) not in list(each.labels)
        each.open((1, 0))
    assert astar(space, (0, 0), (2, 0)).cost == 8
    assert [astar(lake, (1, 0), end).found for end in [(0, 0), (2, 0)]] == [True, False]
    with pytest.raises(InputError, match="never had a cost"):
        space.open((3, 0))


@pytest.mark.parametrize("cost", [-1, -np.inf, np.nan, 1e300, 10**400, True, "dear", None, [1, 2]])
def test_a_bad_cost_changes_nothing(cost):
    with pytest.raises(InputError, match="cost"):
        (space := Map("...")).set_cost((1, 0), cost)
    assert astar(space, (0, 0), (2, 0)).cost == 2


def test_points_are_checked():
    (space := Map("...")).close((1, 0))
    for change in space.close, space.open, partial(space.set_cost, cost=2):
        with pytest.raises(InputError, match="off the map"):
            change((-1, 0))
    with pytest.raises(InputError, match=r"the goal \(1, 0\) is on a wall"):
        astar(space, (0, 0), (1, 0))


@pytest.mark.parametrize("twin_of", [Map, copy.copy, copy.deepcopy, lambda space: pickle.loads(pickle.dumps(space))])
def test_a_copy_of_a_map_changes_by_itself(twin_of):
    twin = twin_of(space := Map.from_costs(costs := np.ones((1, 3))))
    twin.set_cost((1, 0), 5)
    twin.close((2, 0))
    space.set_cost((1, 0), 2)
    assert (astar(space, (0, 0), (2, 0)).cost, astar(twin, (0, 0), (1, 0)).cost, costs.sum()) == (3, 5, 3)


@pytest.mark.parametrize("twin_of", [Map, copy.copy])
def test_a_copy_of_a_map_keeps_its_neighbours(twin_of):
    space = Map("../..", neighbours=4)
    assert astar(twin_of(space), (0, 0), (1, 1)).cost == 2
    assert astar(Map(space, neighbours=8), (0, 0), (1, 1)).moves == 1


def test_a_trip_keeps_the_costs_that_it_paid():
    space = Map.from_costs([[1, 2, 3]])
    trips = astar(space, (0, 0), (2, 0)), LRTA(space, (0, 0), (2, 0)).run()
    space.set_cost((2, 0), 9)
    space.close((1, 0))
    assert [trip.to_frame().step_cost.tolist() for trip in trips] == [[0, 2, 3]] * 2


def test_a_new_cost_is_not_lost_in_rounding():
    space = Map(".../.@./...", neighbours=4)
    agent = DStarLite(space, (0, 1), (2, 1))
    for dearer, row in ((1, 0), 2), ((0, 2), 0):
        space.set_cost(dearer, 1 + (3 - row) * 1e-12)
        agent.restart()
        assert agent.run().path[2] == astar(space, (0, 1), (2, 1)).path[2] == (1, row)


@pytest.mark.parametrize("build", KNOWING + EXPLORERS)
def test_a_door_that_opens_wakes_an_agent(build):
    agent = build(space := Map("..@.."), (0, 0), (4, 0))
    assert not agent.run().found
    assert (agent.done, agent.reachable, agent.step()) == (True, False, None)
    space.open((2, 0))
    assert (agent.done, agent.reachable, agent.run().path[-1]) == (False, True, (4, 0))


@pytest.mark.parametrize("build", EXPLORERS)
def test_an_explorer_cannot_tell_two_maps_apart_before_it_sees_the_difference(build):
    shut, passable = (build(Map(text), (0, 0), (9, 0)) for text in ("........@.", ".........."))
    assert [shut.step() for _ in range(7)] == [passable.step() for _ in range(7)]
    assert (shut.run().found, passable.run().found) == (False, True)


@pytest.mark.parametrize("build", EXPLORERS + KNOWING)
def test_a_small_prison_is_found_out_soon_on_a_large_map(build):
    agent = build(space := Map(np.ones((300, 300))), (10, 10), (290, 290))
    for k in range(7, 14):
        for cell in (k, 7), (k, 13), (7, k), (13, k):
            space.close(cell)
    assert not agent.run(max_moves=400).found


def test_the_textbooks_lrta_runs_for_ever():
    agent = LRTA(Map("..@."), (0, 0), (3, 0), gives_up=False, heuristic="zero")
    with pytest.raises(InputError, match="max_moves"):
        agent.run()
    with pytest.raises(TrackdownError, match="after 1,000 moves"):
        agent.run(max_moves=1000)
    assert (agent.done, agent.heuristic.tolist()) == (False, [999, 1000, 0])
    query = Map(POCKET), (5, 2), (8, 3)
    assert LRTA(*query, gives_up=False).run(max_moves=999).path == LRTA(*query).run().path


@pytest.mark.parametrize("build", [LRTA, partial(LSS, budget=3), partial(TBA, budget=1)])
def test_a_door_elsewhere_does_not_hold_an_agent_back(build):
    still, restless = (Map(POCKET + "/@@@@@@@@@/.........") for _ in range(2))
    agent, expected = build(restless, (5, 2), (8, 3)), build(still, (5, 2), (8, 3)).run()
    for move in range(expected.moves):
        (restless.open if move % 2 else restless.close)((4, 7))
        agent.step()
    assert agent.run().path == expected.path


def test_tba_turns_round_as_soon_as_its_plan_is_cut():
    agent = TBA(space := Map("......../.@@@@@@./........"), (1, 0), (7, 0))
    assert agent.step() == (2, 0)
    space.close((6, 0))
    assert agent.step() == (1, 0)


def test_tba_waits_at_a_one_way_edge():
    street = Graph([(k, k + 1) for k in range(9)], directed=True)
    agent = TBA(street, 0, 9, budget=3)
    assert [agent.step() for _ in range(4)] == [0, 0, 1, 2]
    assert ((trip := agent.run()).path, trip.cost, trip.moves, trip.most_expansions) == ([*range(10)], 9, 11, 3)


@pytest.mark.parametrize("build", [Agent, LRTA, partial(LSS, budget=2)])
def test_an_outdated_heuristic_is_not_used(build):
    space = Map(POCKET)
    learner = LRTA(space, (6, 2), (8, 2))
    list(learner.trials())
    agent = build(space, (5, 2), (8, 2), heuristic=(learned := learner.heuristic))
    space.open((7, 3))
    assert list(agent.trials())[-1].cost == astar(space, (5, 2), (8, 2)).cost < 5
    with pytest.raises(InputError, match="before its map changed"):
        astar(space, (5, 2), (8, 2), heuristic=learned)


def test_dstar_repairs_only_what_a_change_touches():
    space = Map(np.random.default_rng(0).random((60, 60)) > 0.1)
    agent = DStarLite(space, space.grid.point(0), space.grid.point(space.grid.n_cells - 1))
    agent.step()
    first, twin = agent.expansions, copy.copy(agent)
    space.close((58, 1))
    assert agent.run().expansions == first
    space.close(agent.run().path[4])
    assert first < twin.run().expansions < 1.5 * first


def test_dstar_takes_ties_and_named_heuristics():
    square = Map("../..", neighbours=4), (0, 0), (1, 1)
    assert [DStarLite(*square, heuristic="zero", ties=[way]).step() for way in ("east", "south")] == [(1, 0), (0, 1)]
    line = Graph([(k, k + 1) for k in range(20)], positions=[[k, 0] for k in range(21)])
    assert [DStarLite(line, 5, 10, heuristic=name).run().expansions for name in ("euclidean", "zero")] == [6, 10]
    for heuristic in "manhattan", {(0, 0): 1}:
        with pytest.raises(InputError, match="heuristic"):
            DStarLite(Map(".."), (0, 0), (1, 0), heuristic=heuristic)
