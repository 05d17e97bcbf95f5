import numpy as np
import pytest
from matplotlib.figure import Figure

import trackdown as td


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()


def legend(ax):
    return [text.get_text().strip() for text in ax.get_legend().get_texts()]


def test_state_names_stay_text(ax):
    model = td.HMM([0.5, 0.5], np.eye(2), np.full((2, 2), 0.5), states=["$\\bad$", "_quiet"])
    assert legend(td.plot.beliefs(model.filter([0, 1]), ax=ax)) == ["\\$\\bad\\$", "_quiet"]


def test_many_states_become_a_heat_map(ax):
    posterior = td.HMM(np.full(20, 0.05), np.full((20, 20), 0.05), np.eye(20)).filter([3, 4, 5])
    np.testing.assert_allclose(td.plot.beliefs(posterior, ax=ax).collections[0].get_array(), posterior.beliefs.T)


def test_decoded_states_cover_their_steps(ax):
    decoding = td.HMM([0.5, 0.5], np.full((2, 2), 0.5), np.eye(2)).viterbi([0, 1, 0])
    ground = td.plot.decoded([0, 1, 0], decoding, ax=ax).collections[1].get_paths()[0].vertices[:, 0]
    assert (ground.min(), ground.max()) == (0.5, 1.5)


def test_arrows_point_where_the_policy_goes(ax):
    grid = td.Grid.from_text("../#.")
    solution = td.solve(td.mdp.from_grid(grid, terminal={(1, 1): 1}))
    arrows = td.plot.grid_policy(grid, solution, ax=ax).collections[0]
    assert np.sign([arrows.U, arrows.V]).T.tolist() == [[1, 0], [0, 1]]
    assert td.plot.grid_values(grid, [1, 2, 3], ax=ax).texts[-1].get_position() == (1, 1)


def test_a_cave_shows_its_forecast_and_the_best_portal(ax):
    percept = {"sensors": [{"tracker": "5,0"}, {"tracker": "6,0"}], "remaining-attempts": 3}
    td.plot.cave_belief(percept, td.wumpus.Cave(walls=[(6, 1)]), wumpus=(7, 0), ax=ax)
    assert {text.get_position(): text.get_text() for text in ax.texts} == {(6, 0): "40", (7, 0): "60"}
    assert legend(ax) == ["Tracker fix", "Wall", "Wumpus", "Best portal: 7,0"]
    assert [text.get_text() for text in td.plot.cave_belief(percept, ahead=False, ax=Figure().subplots()).texts] == [
        "100"
    ]


def test_a_games_arrows_tell_the_players_apart(ax, example):
    td.plot.game_graph(example("four_fields", as_main=False).game, players=("A", "$B"), ax=ax)

    def arrows(width, style):
        return {tuple(each._posA_posB) for each in ax.patches if (each.get_lw(), each.get_ls()) == (width, style)}

    assert legend(ax)[3:] == ["A's move", "\\$B's move", "Transition"]
    assert arrows(1.8, "solid") == {
        ((1, 4), (2, 4)), ((3, 4), (2, 4)), ((2, 3), (1, 3)), ((2, 3), (4, 3)), ((1, 2), (3, 2)),
    }  # fmt: skip
    assert arrows(1.8, "--") == {
        ((2, 4), (2, 3)), ((1, 3), (1, 2)), ((1, 3), (1, 4)), ((3, 2), (3, 1)), ((3, 2), (3, 4)),
    }  # fmt: skip
    assert len(arrows(0.7, "solid")) == 7


def test_a_game_of_named_positions_needs_places(ax):
    game = td.mdp.MarkovGame("home", lambda _: {"out": "away"}, lambda _: {"back": "home"}, lambda _: 1, discount=0.5)
    with pytest.raises(td.InputError, match="'home' needs a place"):
        td.plot.game_graph(game, ax=ax)
    td.plot.game_graph(game, place={"home": (0, 0), "away": (1, 2)}.get, ax=ax)
    assert [each._posA_posB for each in ax.patches] == [[(0, 0), (1, 2)], [(1, 2), (0, 0)]]
