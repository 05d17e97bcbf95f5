"""Goals in MDPs, and POMDPs by their variables, online and as policies, from Python."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

import trackdown as td
from benchmarks.jobs.inputs import ring, rng, world
from trackdown import mdp, pomdp


def rows(states):
    """One to four actions a state, each with three random successors."""
    draw = rng()
    owners = np.repeat(np.arange(states), draw.integers(1, 5, states))
    n = len(owners)
    entries = draw.dirichlet([1] * 3, n).ravel(), (np.repeat(np.arange(n), 3), draw.integers(states, size=3 * n))
    return partial(mdp.from_rows, sparse.csr_array(entries, (n, states)), draw.random(n), 0.9, row_states=owners)


def drifts(states):
    """A walk between two ends, with a choice of drifting towards either."""
    up, down = (sparse.eye_array(states, k=k).tolil() for k in (1, -1))
    up[-1, -1] = down[0, 0] = 1
    moves = [share * up.tocsr() + (1 - share) * down.tocsr() for share in (0.35, 0.55)]
    return td.MDP(moves, np.ones((states, 2)), 1, terminal={0, states - 1}, costs=True)


def past_pits(cells):
    model = world(cells)
    pits = rng().random(model.n_states) < 0.03
    return partial(mdp.reach_probability, model, {(0, 0)}, avoid=pits)


def chase(states):
    """A robot that knows its place on a line, and a target that wanders there."""
    side = round(states**0.5)
    model = pomdp.Factored(["left", "right"], discount=0.9)
    model.state("robot", range(side), start=0, observed=True)
    model.state("target", range(side))
    model.observation("near", [False, True], lambda robot, target: abs(robot - target) <= 2)
    model.transition("target", lambda target: [((target + 1) % side, 0.3), (target, 0.7)])
    model.transition("robot", lambda robot: (robot - 1) % side, action="left")
    model.transition("robot", lambda robot: (robot + 1) % side, action="right")
    model.reward(lambda robot, target: 1.0 * (robot == target))
    return model.build()


def pomdpx_file(states):
    """A ring, with an entry for each move."""

    def table(tag, name, parents, entries):
        kind = "ValueTable" if tag == "Func" else "ProbTable"
        body = "".join(f"<Entry><Instance>{at}</Instance><{kind}>{value}</{kind}></Entry>\n" for at, value in entries)
        return f"<{tag}><Var>{name}</Var><Parent>{parents}</Parent><Parameter>{body}</Parameter></{tag}>"

    moves = [(f"a{a} s{k} s{(k + a + d) % states}", 0.5) for k in range(states) for a in (0, 1) for d in (0, 1)]
    colours = [(f"s{k} -", " ".join(map(str, row))) for k, row in enumerate(rng().dirichlet([1] * 3, states))]
    Path("ring.pomdpx").write_text(
        f"""<pomdpx><Discount>0.9</Discount><Variable>
        <StateVar vnamePrev="here" vnameCurr="next"><NumValues>{states}</NumValues></StateVar>
        <ObsVar vname="colour"><NumValues>3</NumValues></ObsVar>
        <ActionVar vname="move"><NumValues>2</NumValues></ActionVar><RewardVar vname="gain"/></Variable>
        <InitialStateBelief>{table("CondProb", "here", "null", [("s0", 1)])}</InitialStateBelief>
        <StateTransitionFunction>{table("CondProb", "next", "move here", moves)}</StateTransitionFunction>
        <ObsFunction>{table("CondProb", "colour", "next", colours)}</ObsFunction>
        <RewardFunction>{table("Func", "gain", "here", [(f"s{k}", 1) for k in range(0, states, 7)])}</RewardFunction>
        </pomdpx>"""
    )
    return "ring.pomdpx"


def darts():
    """Step towards a point whose side you hear now and then, or throw at it."""

    def step(places, actions, draw):
        moved = places + np.array([-1, 1, 0])[actions]
        heard = moved + draw.normal(0, 2, len(moved)) > 0
        return moved, heard, np.where(actions == 2, 10 - moved**2, -0.1), actions == 2

    return pomdp.GenerativeModel(lambda n, draw: draw.normal(0, 4, n), step, ["left", "right", "throw"], discount=0.95)


def planned(model, **options):
    return lambda: pomdp.OnlinePlanner(model, rng=0, **options).plan()


def on_policy(call):
    return lambda states: partial(call, pomdp.solve(ring(states), gap=1).policy)


def played(steps):
    return partial(pomdp.solve(ring(20), gap=1).policy.sample_run, steps, rng=0)


JOBS = {
    "`mdp.from_rows`, states": (50_000, rows),
    "`mdp.reach_probability`, a grid's cells": (5000, past_pits),
    "`mdp.reach_probability`, a walk's states": (10_000, lambda n: partial(mdp.reach_probability, drifts(n), n - 1)),
    "`mdp.reach_probability`, random states": (
        10_000,
        lambda n: partial(mdp.reach_probability, rows(n)(), set(range(n // 100)), avoid=set(range(n // 100, n // 20))),
    ),
    "`mdp.reach_cost`, a grid's cells": (10_000, lambda n: partial(mdp.reach_cost, world(n), {(0, 0)})),
    "`mdp.reach_cost`, a walk's states": (10_000, lambda n: partial(mdp.reach_cost, drifts(n), {0, n - 1})),
    "`Factored.build`, states": (40_000, lambda n: partial(chase, n)),
    "`pomdp.read` of POMDPX, states": (2000, lambda n: partial(pomdp.read, pomdpx_file(n))),
    "`OnlinePlanner.plan`, simulations": (100, lambda n: planned(darts(), simulations=n)),
    "`OnlinePlanner.plan`, scenarios": (500, lambda n: planned(darts(), simulations=20, scenarios=n)),
    "`OnlinePlanner.plan`, a POMDP's states": (2000, lambda n: planned(ring(n), simulations=20)),
    "`Policy.tree`, states": (2000, on_policy(lambda policy: policy.tree(4))),
    "`Policy.action_values`, states": (2000, on_policy(lambda policy: policy.action_values(policy.model.start))),
    "`Policy.small_controller`, states": (200, on_policy(lambda policy: policy.small_controller(2))),
    "`Policy.sample_run`, steps": (200, played),
}
