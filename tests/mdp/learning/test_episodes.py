"""Episodes from simulation and from files."""

import unicodedata

import pytest
from decision_models import journey

from trackdown import InputError
from trackdown import mdp as m

CLEAN = "episode,step,state,action,reward\n1,0,W,a,0.5\n1,1,X,b,10\n1,2,Z,,\n2,0,W,b,-1.5\n2,1,Z,,\n"


def test_both_spellings_of_an_accent_are_one_state(tmp_path):
    rows = [f"{k},{unicodedata.normalize(form, 'café')},go,{k}\n" for k, form in enumerate(["NFC", "NFD"])]
    (tmp_path / "log.csv").write_text("episode,state,action,reward\n" + "".join(rows), "utf-8")
    assert m.monte_carlo(m.Episodes.read_csv(tmp_path / "log.csv")).value("café") == 0.5


@pytest.mark.parametrize(
    ("flags", "values", "cut"),
    [
        ("terminated", ["true", "False"], [False, True]),
        ("truncated", ["1", "0"], [True, False]),
        ("done", ["yes", "no"], [False, True]),
    ],
)
def test_a_file_can_say_which_episodes_were_cut_short(tmp_path, flags, values, cut):
    rows = [f"{k},s,go,1,{value}\n" for k, value in enumerate(values)]
    (tmp_path / "log.csv").write_text(f"episode,state,action,reward,{flags}\n" + "".join(rows))
    episodes = m.Episodes.read_csv(tmp_path / "log.csv")
    assert episodes.cut.tolist() == cut
    assert m.td_zero(episodes).counts.tolist() == [1]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffMy episodes\r\n\r\n" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n;;;;\r\n"),
        CLEAN.replace(",", "\t").replace("episode", " Episode ").replace("reward", "REWARD (points)"),
        "reward,action,state,t,episode\n10,b,X,1,1\n-1.5,b,W,0,2\n,,Z,2,1\n0.5,a,W,0,1\n,,Z,1,2",
        "episode, state, action, reward, next_state\n1, W, a, 0.5, X\n1, X, b, 10, Z\n2, W, b, -1.5, Z\n",
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    (tmp_path / "e.csv").write_bytes(text.encode())
    assert list(m.Episodes.read_csv(tmp_path / "e.csv")) == [["W", "a", 0.5, "X", "b", 10, "Z"], ["W", "b", -1.5, "Z"]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",10", ",ten", "line 3, reward: 'ten' is not a number"),
        (",10", ",", "line 3, reward: is empty"),
        (",10", ',"1,000"', "line 3, reward: '1,000' could be thousands"),
        (",10", ",10,5", "line 3: has more cells"),
        ("a,0.5", "a,0,5,1", "line 2: has more cells"),
        (",10", ",10,5,1", "line 3: has more cells"),
        ("X,b", "X,", "line 3, action: is empty"),
        ("1,1,X", "1,0,X", "line 2, step: '0' comes twice"),
        (CLEAN, "episode;state;action;reward\n1;a;go;1.200\n1;b;go;5", "line 2, reward: '1.200' could be thousands"),
        (CLEAN, "episode\tstate\taction\treward\n1\ta\tgo\t1,200\n1\tb\tgo\t5", "line 2, reward: '1,200' could"),
        (CLEAN, "episode,s,a,r,s'\n1,a,go,1,c\n1,b,go,5,c", "line 2, next state: 'c' is not the next row's"),
        ("reward", "pay", "no column is called 'reward'"),
    ],
)
def test_a_bad_csv_names_the_line(tmp_path, old, new, message):
    (tmp_path / "e.csv").write_text(CLEAN.replace(old, new))
    with pytest.raises(InputError, match=f"e.csv: {message}"):
        m.Episodes.read_csv(tmp_path / "e.csv")


def test_episodes_of_costs_from_a_given_start():
    assert m.simulate(journey(), "uniform", start="shop")[0] == ["shop", "on", 2, "work"]
    episodes = m.simulate(journey(), "uniform", 50, rng=0)
    assert m.monte_carlo(episodes).value("shop") == 6
    learned = m.q_learning(episodes, step_size=1)
    assert (learned.value("home", "ride"), learned.value("home", "walk"), learned("home")) == (8, 4, "walk")
    assert m.td_zero(episodes, step_size=1).value("shop") == 6


def test_a_seed_gives_the_same_episodes_however_the_work_is_cut(monkeypatch):
    def outcomes():
        world = m.from_grid("....", terminal={(3, 0): 1})
        episodes = m.simulate(world, "uniform", 60, max_steps=9, rng=0)
        return list(episodes), episodes.cut.tolist(), m.q_learning(world, 60, rng=0).counts.tolist()

    whole = outcomes()
    monkeypatch.setattr("trackdown.mdp.learning.acting.BRIEF_STEPS", 20)
    assert outcomes() == whole


def test_a_function_is_asked_at_every_step():
    turns = iter(["ride", "walk", {"on": 1}])
    episodes = m.simulate(journey(), lambda _: next(turns), 2)
    assert list(episodes) == [["home", "ride", 4, "work"], ["home", "walk", 1, "shop", "on", 2, "work"]]
    with pytest.raises(InputError, match="'on' is not available in state 'home'"):
        m.simulate(journey(), lambda _: "on")


def test_a_plan_is_cut_short_at_its_horizon():
    episodes = m.simulate(journey(), m.solve_finite(journey(), 1))
    assert (episodes[0], episodes.cut.tolist()) == (["home", "walk", 1, "shop"], [True])


def test_episodes_and_estimates_as_tables():
    episodes = m.simulate(journey(), {"home": "walk"}, 2)
    assert episodes.to_frame().loc[1].to_numpy().tolist() == [
        [0, "home", "walk", 1, "shop", False, 0],
        [1, "shop", "on", 2, "work", True, 8],
    ]
    assert m.monte_carlo(episodes).to_frame().loc["home"].tolist() == [4, 2, 0]
    learned = m.q_learning(episodes, step_size=1).to_frame()
    assert learned.loc[("home", "walk"), ["value", "count", "greedy"]].tolist() == [4, 2, True]


def test_a_saved_table_keeps_costs_and_what_the_end_is_worth(tmp_path):
    m.simulate(journey(), "uniform", 20, rng=0).to_frame().iloc[::-1].to_csv(tmp_path / "log.csv")
    learned = m.q_learning(m.Episodes.read_csv(tmp_path / "log.csv"), step_size=1, discount=0.5).to_frame()
    # Riding costs 4 + 8 / 2, and walking 1 + 2 / 2 + 8 / 4.
    assert learned.loc[("home", "ride"), ["value", "greedy"]].tolist() == [8, False]
    assert learned.loc[("home", "walk"), ["value", "greedy"]].tolist() == [4, True]


def test_a_column_of_costs_beside_the_rewards_is_left_alone(tmp_path):
    (tmp_path / "log.csv").write_text("episode,state,action,cost,reward\n1,s,go,high,3\n")
    episodes = m.Episodes.read_csv(tmp_path / "log.csv")
    assert (episodes.costs, episodes.rewards.tolist()) == (False, [3])


@pytest.mark.parametrize("rows", ["1,s,go,1,5,no\n1,s,go,1,,yes\n", "1,s,go,1,5,no\n"])
def test_only_the_end_has_a_final_value(tmp_path, rows):
    (tmp_path / "log.csv").write_text("episode,state,action,reward,final value,terminated\n" + rows)
    with pytest.raises(InputError, match=r"line 2, final value.*does not end"):
        m.Episodes.read_csv(tmp_path / "log.csv")


def test_a_missing_column_is_shown_with_the_header_and_not_with_a_title(tmp_path):
    (tmp_path / "e.csv").write_text("Episode\n\nrun no,where,what\n1,W,a\n")
    with pytest.raises(InputError, match="most like a header is 'run no,where,what'"):
        m.Episodes.read_csv(tmp_path / "e.csv")
