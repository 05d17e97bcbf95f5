"""Actions that depend on the state, and episodes that end."""

from functools import cache
from itertools import count, islice

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from oracles.pomdps import controller_value, lookalikes, restricted_expectimax

from trackdown import POMDP, InputError, mdp, pomdp
from trackdown.core import jit
from trackdown.gym import POMDPEnv


def random_case(seed, n=7):
    """Tables with one or two entries a row, in which a missing action would pay best; with `available`, `terminal`."""
    rng = np.random.default_rng(seed)

    def rows(*shape):
        first, second = np.eye(shape[-1])[rng.integers(shape[-1], size=(2, *shape[:-1]))]
        return first + (second - first) * rng.choice([0, 0.3], (*shape[:-1], 1))

    available = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 0]], bool)[rng.integers(2 + seed % 2, size=n)]
    terminal = (np.arange(n) == 3) & (seed % 3 == 0)
    rewards = np.where(available, rng.normal(size=(n, 3)) - 1, 50)
    return (rows(3, n, n), rows(3, n, 4), rewards, rows(1, n)[0]), available, terminal


def can_tell(tables, available, terminal):
    first, second = np.nonzero(lookalikes(tables, available, terminal))
    return (available[first] == available[second]).all()


def built(tables, available, terminal, discount=0.8, sign=1):
    options = {"available": available, "terminal": terminal, "costs": sign < 0}
    return POMDP(*tables[:2], sign * tables[2], discount, start=tables[3], **options)


@cache
def good_cases():
    """Those in which the agent can tell, though it is often unsure of the state, and meets several sets of actions."""

    def is_good(case):
        alike = lookalikes(*case)
        met = alike.diagonal()
        return can_tell(*case) and alike.sum() > met.sum() + 3 and len(np.unique(case[1][met], axis=0)) > 1

    return list(islice(filter(is_good, map(random_case, count())), 16))


def test_a_model_is_refused_just_when_the_agent_cannot_tell():
    verdicts = []
    for case in map(random_case, range(300)):
        verdicts.append(can_tell(*case))
        if verdicts[-1]:
            built(*case)
            continue
        with pytest.raises(InputError, match="can look alike") as refusal:
            built(*case)
        has, lacks, *_, action = (int(word.strip(";,")) for word in str(refusal.value).split() if word[0].isdigit())
        assert lookalikes(*case)[has, lacks]
        assert case[1][[has, lacks], action].tolist() == [True, False]
    assert 20 < sum(verdicts) < 280


@pytest.mark.parametrize("number", range(16))
def test_a_horizon_matches_expectimax(number):
    case, sign = good_cases()[number], (-1) ** number
    exact = restricted_expectimax(*case, case[0][3], 5, 0.9)
    with jit.compiling("never" if number < 3 else "always"):
        solution = pomdp.solve(built(*case, 0.9, sign), horizon=5, gap=1e-8)
    assert solution.lower <= sign * exact <= solution.upper <= solution.lower + 1e-8
    assert restricted_expectimax(*case, case[0][3], 5, 0.9, solution) == pytest.approx(exact)


@pytest.mark.parametrize("number", range(16))
@pytest.mark.parametrize("gap", [100, 1e-3])
def test_an_endless_policy_earns_its_bound_by_available_actions(number, gap):
    case = good_cases()[number]
    model = built(*case)
    solution, quick = pomdp.solve(model, gap=gap), pomdp.qmdp(model)
    long = pomdp.solve(model, horizon=60, gap=1e-3)
    assert solution.lower - 1e-4 <= long.upper
    assert long.lower <= solution.upper + 1e-4 <= quick.value(model.start) + 2e-4

    moves = np.array([each.toarray() for each in model.mdp.transitions])
    emissions = model.emissions.toarray().reshape(3, model.n_states, -1)
    tables = moves, emissions, np.nan_to_num(model.mdp.rewards, nan=-1e9), model.start
    assert solution.lower - 1e-9 <= controller_value(tables, solution.policy, 0.8) <= solution.upper + 1e-9
    # A simulation refuses any action that is not available.
    for policy, by_belief in (solution, False), (solution, True), (quick, True):
        assert pomdp.simulate(policy, 100, by_belief=by_belief, rng=0).mean <= solution.upper + 1


@pytest.mark.parametrize("number", range(16))
def test_a_policy_takes_an_available_action_at_any_belief(number):
    _, available, terminal = case = good_cases()[number]
    model, rng = built(*case), np.random.default_rng(number)
    for policy in pomdp.solve(model, gap=0.01).policy, pomdp.qmdp(model):
        for held in rng.integers(7, size=(20, 2)):
            belief = np.bincount(held, minlength=7) / 2
            offered = np.flatnonzero((available[held] | terminal[held, None]).all(axis=0)).tolist()
            assert model.available_actions(belief) == offered
            if offered:
                assert policy(belief) in offered
                assert np.isfinite(policy.value(belief))
            else:
                with pytest.raises(InputError, match="no action in common"):
                    policy(belief)


@pytest.mark.parametrize("number", range(6))
def test_saved_and_exported_policies_keep_to_available_actions(number, tmp_path):
    case = good_cases()[number]
    (original := built(*case)).save(tmp_path / "model.npz")
    solution = pomdp.solve(original, gap=0.01)
    solution.policy.save(tmp_path / "policy.npz")
    model = POMDP.load(tmp_path / "model.npz")
    assert model.terminal.tolist() == original.terminal.tolist()
    for policy in pomdp.Policy.load(tmp_path / "policy.npz", model), pomdp.qmdp(model):
        policy.export(tmp_path / "policy.alpha")
        table = np.array((tmp_path / "policy.alpha").read_text().split(), float).reshape(-1, model.n_states + 1)
        rng, controller, belief = np.random.default_rng(0), policy.controller(), model.start
        state = rng.choice(model.n_states, p=belief)
        for _ in range(30):
            assert table[(table[:, 1:] @ belief).argmax(), 0] in model.available_actions(belief)
            state, observation, _ = model.step(state, controller.action, rng)
            belief = model.update(belief, controller.action, observation)
            controller.observe(observation)


def boxes(looks=2, **options):
    """A key lies in one of two boxes. Nothing shows how many looks are left, but the agent can count."""

    def step(state, action):
        box, left = state
        return [((box, left - 1), -0.1, 1)] if action == "look" else [(pomdp.END, 10 * (action == box), 1)]

    def observe(action, state):
        assert action == "look"
        return {"glint": 0.5, "dark": 0.5} if state[0] == "a" else {"dark": 1}

    start = {("a", looks): 0.5, ("b", looks): 0.5}
    return POMDP.from_rules(start, lambda state: ["a", "b"] + ["look"] * (state[1] > 0), step, observe, **options)


@pytest.mark.parametrize("looks", [1, 2, 3])
def test_rules_with_actions_that_the_agent_knows_by_counting(looks):
    paid_looks = sum(0.5 + 0.5 * 0.5**k for k in range(looks))
    exact = 10 * (1 - 0.5 * 0.5**looks) - 0.1 * paid_looks
    solution = pomdp.solve(boxes(looks, discount=1), gap=1e-7)
    assert solution.lower <= exact <= solution.upper <= exact + 1e-7
    assert pomdp.simulate(solution, 4000, rng=0).mean == pytest.approx(exact, abs=0.2)


def test_an_action_that_is_not_available_is_refused(tmp_path):
    model = boxes(1)
    after = model.update(model.start, "look", "dark")
    assert model.available_actions(after) == ["a", "b"]
    for call in (
        lambda: model.update(after, "look", "dark"),
        lambda: model.step(("a", 0), "look"),
        lambda: model.hmm("look"),
        lambda: pomdp.simulate(lambda belief: "look", 5, model=model),
    ):
        with pytest.raises(InputError, match="action 'look' is not available in state"):
            call()
    with pytest.raises(InputError, match="`save` can write any model"):
        pomdp.write(model, tmp_path / "boxes.pomdp")


def test_too_many_histories_are_refused(monkeypatch):
    monkeypatch.setattr("trackdown.pomdp.situations._MOST_WORK", 2000)
    with pytest.raises(InputError, match="let each observation show"):
        boxes(9)


def test_the_environment_masks_actions_and_ends():
    check_env(environment := POMDPEnv(boxes(1)), skip_render_check=True)
    assert environment.reset(seed=0)[1]["action_mask"].tolist() == [1, 1, 1]
    *_, ended, _, info = environment.step(2)
    assert (ended, info["action_mask"].tolist(), info["replaced"]) == (False, [1, 1, 0], False)
    *_, ended, _, info = environment.step(2)
    assert (ended, info["replaced"]) == (True, True)


@pytest.mark.parametrize("costs", [False, True])
def test_a_terminal_state_pays_its_value_once(costs):
    model = POMDP([[[0, 1], [0, 0]]], [[1], [1]], [1, 4], 0.5, terminal=["out"], states=["in", "out"], costs=costs)
    assert (list(model.states), model.terminal.tolist()) == (["in", "out", "end"], [False, True, True])
    assert pomdp.solve(model, gap=1e-9).policy.value([1, 0]) == pytest.approx(3)
    environment = POMDPEnv(model)
    environment.reset(seed=0)
    assert environment.step(0)[1:3] == (-3 if costs else 3, True)


def test_the_end_marker_in_the_rules_of_an_mdp():
    dice = mdp.from_rules("in", ["stay"], lambda *_: [("in", 4, 2 / 3), (mdp.END, 4, 1 / 3)], discount=1)
    assert mdp.solve(dice).values == pytest.approx([12])
    with pytest.raises(InputError, match="END is no state"):
        mdp.from_rules(mdp.END, ["stay"], lambda *_: {mdp.END: 1})
