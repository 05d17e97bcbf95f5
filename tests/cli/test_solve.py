"""What ``trackdown solve`` says."""

import io
from pathlib import Path

import pytest
from rich.console import Console

from trackdown import pomdp

TIGER = Path(__file__).parents[2] / "examples/tiger.pomdp"
ALL = "--action-values", "--tree", 2, "--sample-run", 3, "--controller", "1%", "--simulate", 100
# Two states that each action shows, of which "b" is the cheaper in one.
COSTS = """discount: 0.5
values: cost
states: 2
actions: a b
observations: 2
start: 0 1
T: * identity
O: * 1 0 0 1
R: a : * : * : * 5
R: b : 0 : * : * 9
R: b : 1 : * : * 1
"""


@pytest.fixture
def written(tmp_path):
    def write(text, name="model.pomdp"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_the_first_action_and_the_bounds_are_in_words(cli):
    first, optimum, earned, stopped = cli("solve", TIGER).out.splitlines()
    assert first == "First action: listen"
    assert optimum.startswith("The best possible reward at a discount of 0.95 is between 19.37")
    assert earned.startswith("This policy earns at least 19.37")
    assert stopped.startswith("The search reached the gap")
    assert "More --seconds" in cli("solve", TIGER, "--seconds", 1e-9).out
    assert "over 2 steps with no discount is -2." in cli("solve", TIGER, "--horizon", 2, "--discount", 1).out


def test_json_keeps_its_keys_and_has_all_that_was_asked_for(cli):
    plain = cli("solve", TIGER, "--json").json
    assert list(plain) == ["lower", "upper", "converged", "stopped_by", "seconds", "values", "first_action"]
    full = cli("solve", TIGER, "--json", *ALL).json
    assert full["first_action"] == full["action_values"][0]["action"] == full["tree"]["action"] == "listen"
    assert [branch["probability"] for branch in full["tree"]["branches"]] == pytest.approx([0.5, 0.5])
    assert len(full["sample_run"]["steps"]) == 3
    assert full["controller"]["nodes"][0]["next"][0] == {"observation": "hear-left", "node": 1}
    assert full["lower"] <= full["controller"]["value"] <= full["upper"]


def test_costs_are_called_costs(cli, written):
    out = cli("solve", written(COSTS), *ALL).out
    assert "First action: b\nThe least possible cost at a discount of 0.5 is 2.\n" in out
    assert "has 1 node. It costs 2 on average" in out
    assert not any(word in out for word in ("earn", "eward", "alue"))


@pytest.mark.parametrize(
    ("start", "first", "said"), [("start: 1", 1, "number 1"), ("", None, "it depends on the state")]
)
def test_an_mdp_has_a_first_action_if_its_start_settles_one(cli, written, start, first, said):
    text = f"discount: 0.5\nvalues: reward\nstates: 2\nactions: 2\n{start}\nT: * identity\nR: 0:0:* 1\nR: 1:1:* 2"
    path = written(text, "model.mdp")
    answer = cli("solve", path, "--json").json
    assert list(answer) == ["lower", "upper", "converged", "states", "values", "policy", "first_action"]
    assert answer["first_action"] == first
    out = cli("solve", path).out
    assert out.startswith(f"First action: {said}")
    assert out.endswith("State  Value  Action\n0          2  0\n1          4  1\n")
    assert "--controller is for POMDPs" in cli("solve", path, "--controller", 0).err


@pytest.mark.parametrize(("option", "arrows"), [(("--tree", 2), 2), (("--controller", 0), 8)])
def test_the_tree_or_the_controller_is_drawn(cli, tmp_path, option, arrows):
    assert cli("solve", TIGER, *option, "--draw", tmp_path / "tiger.dot").code == 0
    assert (tmp_path / "tiger.dot").read_text().count("->") == arrows


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--controller", "some"], "such as 0.5 or 2%"),
        (["--controller", "-1%"], "such as 0.5 or 2%"),
        (["--controller", "1", "--controller-seconds", "0"], "--controller-seconds"),
        (["--draw", "x.dot"], "either --tree or --controller"),
        (["--draw", "x.dot", "--tree", "2", "--controller", "1"], "either --tree or --controller"),
        (["--draw", "x.png", "--tree", "2"], "dot -Tpng"),
        (["-o", "x.csv"], "--output must end in .npz, .alpha"),
        (["--draw", "x.dot", "--tree", "2", "-o", "x.dot"], "written over"),
    ],
)
def test_bad_options_are_refused_before_the_search(cli, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    outcome = cli("solve", TIGER, *options)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_a_model_too_large_for_a_controller_is_refused_before_the_search(cli, monkeypatch):
    monkeypatch.setattr("trackdown.pomdp.policies.small.finding._MOST_NUMBERS", 100)
    monkeypatch.setattr(pomdp, "solve", None)
    outcome = cli("solve", TIGER, "--controller", 1)
    assert (outcome.code, outcome.out) == (2, "")
    assert "too many states" in outcome.err


def test_a_controller_that_loses_too_much_is_told(cli):
    outcome = cli("solve", TIGER, "--controller", 1, "--controller-seconds", 1e-9)
    assert "No controller was found within a loss of 1. The best has 1 node" in outcome.out
    assert "more --controller-seconds" in outcome.err


def test_too_little_time_for_any_controller_names_its_flag(cli, monkeypatch):
    model = pomdp.POMDP([[[0, 1], [1, 0]]] * 2, [[1], [1]], [1, 1], start=0, available=[[True, False], [False, True]])
    monkeypatch.setattr(pomdp, "read", lambda *_, **__: model)
    outcome = cli("solve", TIGER, "--controller", 1, "--controller-seconds", 1e-9)
    assert outcome.code == 2
    assert "only available actions; allow more --controller-seconds" in outcome.err


def test_the_first_action_can_depend_on_what_is_seen(cli, monkeypatch):
    world = pomdp.Factored(["left", "right"], discount=0.5)
    world.state("door", ["left", "right"], observed=True)
    world.reward(lambda door, action: door == action)
    monkeypatch.setattr(pomdp, "read", lambda *_, **__: world.build())
    answer = cli("solve", TIGER, "--json", *ALL).json
    assert answer["first_action"] is None
    assert answer["first_actions"] == [{"seen": door, "action": door} for door in ("left", "right")]
    for options in (), ALL:
        assert "Seen   Action\nleft   left\nright  right\n" in cli("solve", TIGER, *options).out


def test_the_first_action_alone_does_not_put_the_policy_together(cli, monkeypatch):
    monkeypatch.delattr(pomdp.Solution, "policy")
    assert cli("solve", TIGER, "--json").json["first_action"] == "listen"


def test_a_narrow_terminal_without_unicode(cli, monkeypatch):
    screen = Console(file=io.TextIOWrapper(io.BytesIO(), "ascii"), width=40, force_terminal=True)
    monkeypatch.setattr("trackdown.cli.terminal.out", screen)
    out = cli("solve", TIGER, "--tree", 2).out
    assert "|- hear-left (50%): listen, value 21.44\n`- hear-right" in out
    assert max(map(len, out.splitlines())) <= 40
