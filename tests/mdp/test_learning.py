import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from trackdown import InputError, solve
from trackdown import mdp as m
from trackdown.gym import MDPEnv

WORLD = m.from_grid("..../.#../....", terminal={(3, 0): 1, (3, 1): -1}, discount=0.9)
CLEAN = "episode,step,state,action,reward\n1,0,W,a,0.5\n1,1,X,b,10\n1,2,Z,,\n2,0,W,b,-1.5\n2,1,Z,,\n"


def test_first_visit_on_the_four_episodes(example):
    assert [line.split(", with")[0] for line in example("monte_carlo").output.splitlines()] == [
        "V(W) = 5, from 4 episodes",
        "V(X) = 5, from 2 episodes",
        "V(Y) = 6, from 3 episodes",
        "V(Z) = 0, from 4 episodes",
    ]


def test_every_visit_differs_and_the_unvisited_is_unknown():
    episodes = m.Episodes.from_lists([["s", "a", 1, "s", "a", 1, "t", "b", 1, "end"]])
    assert m.monte_carlo(episodes).value("s") == 3
    assert m.monte_carlo(episodes, first_visit=False).value("s") == 2.5
    assert np.isnan(m.monte_carlo(episodes, by_action=True).value("s", "b"))
    assert episodes[0][-4:] == ["t", "b", 1, "end"]


@pytest.mark.parametrize("first_visit", [True, False])
@pytest.mark.parametrize("by_action", [True, False])
def test_standard_errors_are_honest(first_visit, by_action):
    truth = m.evaluate(WORLD, "uniform")
    scores = []
    for seed in range(40):
        found = m.monte_carlo(m.simulate(WORLD, "uniform", 500, rng=seed), first_visit=first_visit, by_action=by_action)
        scores.append(
            (found.values - (truth.q if by_action else truth.values))[~WORLD.terminal]
            / found.standard_errors[~WORLD.terminal]
        )
    assert abs(np.mean(scores)) < 0.3
    assert 0.85 < np.std(scores) < 1.2


def test_cut_episodes_do_not_bias_the_estimate():
    forever = m.from_outcomes({("s", "a"): [("s", 1, 1)]}, discount=0.5)
    episodes = m.simulate(forever, "uniform", 3, max_steps=40)
    assert m.monte_carlo(episodes, discount=0.5, first_visit=False).value("s") == pytest.approx(2, abs=1e-5)
    with pytest.raises(InputError, match="cut short"):
        m.monte_carlo(episodes, discount=1)


def test_temporal_differences_reach_the_exact_values():
    episodes = m.simulate(WORLD, "uniform", 60_000, rng=0)
    np.testing.assert_allclose(m.td_zero(episodes).values, m.evaluate(WORLD, "uniform").values, atol=0.03)
    np.testing.assert_allclose(m.q_learning(episodes).values, solve(WORLD).q, atol=0.04)
    np.testing.assert_allclose(m.q_learning(WORLD, 100_000, epsilon=0.6, rng=0).values, solve(WORLD).q, atol=0.05)


def test_monte_carlo_control_finds_the_best_soft_policy():
    q = solve(WORLD).q
    for _ in range(300):
        q = m.bellman_q(WORLD, q, m.epsilon_greedy(WORLD, q, 0.5))
    np.testing.assert_allclose(m.monte_carlo_control(WORLD, 300_000, epsilon=0.5, rng=0).values, q, atol=0.05)


def test_learning_minimises_costs():
    mdp = m.from_outcomes({("s", "dear"): [("end", 5, 1)], ("s", "cheap"): [("end", 1, 1)]}, costs=True)
    for learned in m.q_learning(mdp, 99, rng=0), m.q_learning(m.simulate(mdp, "uniform", 99, rng=0)):
        assert (learned("s"), learned.value("s", "dear")) == ("cheap", 5)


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


@pytest.mark.parametrize(
    "mdp",
    [WORLD, m.from_outcomes({("s", "a"): [("t", 2, 1)], ("t", "b"): [("s", 1, 0.5), ("end", 4, 0.5)]}, costs=True)],
)
def test_the_environment_passes_the_checker_and_pays_the_values(mdp):
    env, solution = MDPEnv(mdp, render_mode="ansi"), solve(mdp)
    check_env(env, skip_render_check=True)
    total = 0.0
    for seed in range(3000):
        (state, _), weight, over = env.reset(seed=seed), 1, False
        while not over:
            state, reward, over, _, _ = env.step(solution.policy[state])
            total, weight = total + weight * reward, weight * mdp.discount
    assert total / 3000 == pytest.approx(mdp._sign * mdp.start @ solution.values, rel=0.05)
    assert "state" in env.render()
