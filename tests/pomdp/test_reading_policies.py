"""A policy's action values, tree and sample run."""

import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from oracles.pomdps import expectimax, random_tables

from trackdown import POMDP, InputError, pomdp
from trackdown.core.labels import Labels
from trackdown.pomdp.policies.words import belief_in_words

TIGER = Path(__file__).parents[2] / "examples/tiger.pomdp"


@pytest.fixture(scope="module")
def tiger():
    return pomdp.solve(pomdp.read(TIGER)).policy


def solved(seed, sign, horizon=4):
    tables = moves, emissions, rewards, start = random_tables(seed)
    model = POMDP(moves, emissions, sign * rewards, 0.9, start=start, costs=sign < 0)
    return tables, pomdp.solve(model, horizon=horizon, gap=1e-9).policy


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("seed", range(4))
def test_each_action_earns_at_least_its_value(seed, sign):
    tables, policy = solved(seed, sign)
    for belief, first in (tables[3], 0), (np.full(4, 0.25), 1):
        values = policy.action_values(belief, first)
        assert next(iter(values.items())) == (policy(belief, first), policy.value(belief, first))
        for action, value in values.items():

            def forced(belief, step, action=action, first=first):
                return action if step == first else policy(belief, step)

            assert expectimax(tables, belief, 4, 0.9, forced, first) >= sign * value - 1e-9


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("seed", range(4))
def test_the_tree_follows_bayes_rule_up_to_the_horizon(seed, sign):
    tables, policy = solved(seed, sign)
    moves, emissions, _, start = tables

    def check(tree, belief, step):
        assert tree.belief == pytest.approx(belief)
        assert sign * tree.value == pytest.approx(expectimax(tables, belief, 4, 0.9, step=step), abs=1e-6)
        assert tree.action == policy(tree.belief, step)
        shares = [branch.probability for branch in tree.branches]
        assert sum(shares) + tree.folded_probability == pytest.approx(int(step < 3))
        assert all(share >= 0.2 for share in shares[1:])
        joint = belief @ moves[tree.action] * emissions[tree.action].T
        assert joint[list(tree.folded)].sum() == pytest.approx(tree.folded_probability)
        for branch in tree.branches:
            assert joint[list(branch.observations)].sum() == pytest.approx(branch.probability)
            for seen in branch.observations:
                check(branch, joint[seen] / joint[seen].sum(), step + 1)

    tree = policy.tree(9, fold_below=0.2)
    check(tree, start, 0)
    check(policy.tree(9, belief=[0.25] * 4, step=3), np.full(4, 0.25), 3)
    assert str(tree).startswith(f"action {tree.action}, {'value' if sign > 0 else 'cost'} ")


def test_the_tree_in_print(tiger):
    assert str(tiger.tree(4, max_branches=1)).splitlines() == [
        "listen, value 19.37",
        "├─ hear-left (50%): listen, value 21.44",
        "│  ├─ hear-left (74%): open-right, value 25.08",
        "│  │  └─ hear-left or hear-right (100%): listen, value 19.37",
        "│  └─ 1 other observation (26%)",
        "└─ 1 other observation (50%)",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 0}, "steps"),
        ({"steps": 101}, "at most 100"),
        ({"steps": 30}, "too many to read"),
        ({"fold_below": 5}, "fold_below"),
        ({"max_branches": 0}, "max_branches"),
        ({"step": 1}, "needs the `belief`"),
        ({"belief": [1, 1]}, "belief"),
    ],
)
def test_bad_trees_are_refused(tiger, options, message):
    with pytest.raises(InputError, match=message):
        tiger.tree(**options)


@pytest.mark.parametrize("sign", [1, -1])
def test_sample_runs_obey_the_model_and_earn_the_value(sign):
    (moves, emissions, rewards, start), policy = solved(1, sign)
    rng = np.random.default_rng(0)
    runs = [policy.sample_run(rng=rng) for _ in range(300)]
    totals = np.array([run.total for run in runs])
    assert totals.mean() == pytest.approx(policy.value(start), abs=3 * totals.std() / 300**0.5)
    for run in runs[:20]:
        assert (len(run.steps), run.ended) == (4, True)
        for before, after in zip(run.steps, run.steps[1:], strict=False):
            joint = before.belief @ moves[before.action] * emissions[before.action, :, before.observation]
            assert after.belief == pytest.approx(joint / joint.sum())
            assert moves[before.action, before.state, after.state] * joint[after.state] > 0
            assert before.reward == sign * rewards[before.state, before.action]
    assert list(runs[0].to_frame()) == ["state", "belief", "action", "observation", "reward" if sign > 0 else "cost"]


def test_a_run_that_is_cut_short_says_so_and_can_be_repeated(tiger):
    run = tiger.sample_run(3, rng=1)
    assert (len(run.steps), run.ended) == (3, False)
    assert "so far" in str(run)
    assert str(run) == str(tiger.sample_run(3, rng=1))
    assert len(pomdp.qmdp(tiger.model).sample_run(3, rng=1).steps) == 3


@pytest.mark.parametrize("solve", [lambda model: pomdp.solve(model).policy, pomdp.qmdp])
def test_a_terminal_state_pays_without_an_action_and_none_is_offered_that_is_lacking(solve):
    model = POMDP.from_rules(
        "home",
        lambda place: {"home": ["walk"], "stop": ["ride", "wait"], "work": []}[place],
        lambda place, action: {{"walk": "stop", "wait": "stop", "ride": "work"}[action]: 1},
        lambda action, place: {place: 1},
        state_reward=lambda place: 8 if place == "work" else -1,
        discount=0.5,
    )
    policy = solve(model)
    assert policy.action_values(model.start) == {"walk": pytest.approx(0.5)}
    assert str(policy.tree(9)).splitlines()[-1] == "   └─ work (100%): the end, value 8"
    run = policy.sample_run()
    assert [(step.action, step.reward) for step in run.steps] == [("walk", -1), ("ride", -1), (None, 8)]
    assert (run.ended, run.total) == (True, 0.5)


@pytest.mark.parametrize(
    ("belief", "said"),
    [
        ([0, 1, 0, 0], "surely state 1"),
        ([0.001, 0.999, 0, 0], "state 1 >99%, state 0 <1%"),
        ([0.25] * 4, "4 states, equally likely"),
        ([0.1, 0.2, 0.3, 0.4], "state 3 40%, state 2 30%, 2 others 30%"),
    ],
)
def test_beliefs_in_words(belief, said):
    assert belief_in_words(Labels("state", 4), np.array(belief)) == said


def test_a_factored_belief_is_told_by_variable(example):
    policy = pomdp.solve(example("rocksample", as_main=False).rocksample(3, 2)).policy
    run = policy.sample_run(rng=0)
    assert re.search(r"^The first state is \(x=0, .*\nStep  Changed.*\n +0  -.*\n +\d  x=1 ", str(run), re.DOTALL)
    beliefs = run.to_frame()["belief"]
    assert re.fullmatch(r"rock0=\w+ 50%, rock1=\w+ 50%", beliefs[0])
    assert len(set(beliefs)) > 2


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_names_stay_text_in_a_drawing():
    names = ['"]; x -> y [label="', "<b>&lt;\\N\\", "two\nlines\x1b[0m"]
    model = POMDP([np.eye(3)] * 3, np.eye(3), np.eye(3), 0.5, actions=names, observations=names)
    policy = pomdp.solve(model).policy
    for shown in policy.tree(2), policy.small_controller(0.001):
        assert "\x1b" not in str(shown)
        svg = subprocess.run(["dot", "-Tsvg"], input=shown.to_dot().encode(), capture_output=True, check=True).stdout
        drawn = "".join(ElementTree.fromstring(svg).itertext())
        assert all(name in drawn for name in [*names[:2], r"two\nlines\x1b[0m"])


def test_a_run_shows_the_reward_of_the_move_that_was_made():
    model = POMDP([np.full((2, 2), 0.5)], np.eye(2), [[[0, 10], [0, 10]]])
    steps = pomdp.qmdp(model).sample_run(20, rng=0).steps
    assert [step.reward for step in steps] == [10 * step.observation for step in steps]
