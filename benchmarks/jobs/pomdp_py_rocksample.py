"""pomdp-py's POMCP on its own RockSample, with the settings of its example. It runs in that package's Python."""

import contextlib
import io
import json
import random
import sys
import time

import pomdp_py
from pomdp_py.problems.rocksample import rocksample_problem as rs

size, rocks, runs, most_steps, seconds, seed = json.loads(sys.argv[1])
random.seed(seed)


def start():
    return rs.State((0, size // 2), [rs.RockType.random() for _ in rocks])


def play(first):
    """The return, and the number of steps."""
    places = {tuple(place): rock for rock, place in enumerate(rocks)}
    problem = rs.RockSampleProblem(size, len(rocks), first, places, pomdp_py.Particles([start() for _ in range(1000)]))
    agent, earned = problem.agent, 0
    planner = pomdp_py.POMCP(
        max_depth=30,
        discount_factor=0.95,
        planning_time=seconds,
        exploration_const=5,
        rollout_policy=agent.policy_model,
        num_visits_init=1,
    )
    for step in range(most_steps):
        action = planner.plan(agent)
        earned += 0.95**step * problem.env.state_transition(action, execute=True)
        if problem.env.state.terminal:
            break
        observation = problem.env.provide_observation(agent.observation_model, action)
        agent.update_history(action, observation)
        try:
            planner.update(agent, action, observation)
        except ValueError:  # It has no particle left, and would stop. Let it drive to the exit.
            earned += 10 * 0.95 ** (step + size - problem.env.state.position[0])
            break
    return earned, step + 1


results, steps, began = [], 0, time.process_time()
for _ in range(runs):
    first = start()
    with contextlib.redirect_stdout(io.StringIO()):
        earned, length = play(first)
    results.append((sum((kind == rs.RockType.GOOD) << rock for rock, kind in enumerate(first.rocktypes)), earned))
    steps += length
print(json.dumps([results, (time.process_time() - began) / steps]))
