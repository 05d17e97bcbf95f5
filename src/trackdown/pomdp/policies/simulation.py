"""Measure a POMDP policy on simulated runs, many at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

import numpy as np

from trackdown.core.arrays import Floats, Ints, Seed, Sparse, frozen
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.seeding import generator, in_batches
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.threads import spans
from trackdown.core.solutions import PolicyFunction
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.pointbased.solver import Solution, check_that_runs_end
from trackdown.pomdp.policies.policy import Policy

_MOST_STEPS = 10_000_000
_BATCH = 5000
_MOST_NUMBERS_A_BATCH = 2**21


def simulate(
    policy: Policy | Solution | PolicyFunction[Floats],
    runs: int = 10_000,
    *,
    model: POMDP | None = None,
    horizon: int | None = None,
    by_belief: bool = False,
    rng: Seed = None,
    progress: Progress = silent,
) -> Estimate:
    """Estimate what a policy earns from the start.

    A run ends at the horizon, in a state that nothing leaves or pays in, or when all that it could still earn is
    under a ten-thousandth of the returns' spread.

    Parameters
    ----------
    policy
        What `solve` or `qmdp` returns, or any callable from a (states,) belief to an action's name.
    runs
        How many runs to make.
    model
        The model to run a callable in. A solver's policy has its own.
    horizon
        The most actions in a run. By default it is the policy's own, if that has one.
    by_belief
        Let a solver's policy take its best alpha vector at each belief. Following its graph is much quicker.
    rng
        The same seed gives the same estimate at any thread count.
    progress
        Hears how many runs are done.

    Returns
    -------
    Estimate
        The mean discounted return, or cost, with its interval.

    Examples
    --------
    >>> coin = POMDP([[[1, 0], [0, 1]]] * 2, [[[1, 0], [0, 1]]] * 2, [[1, 0], [0, 1]], 1)
    >>> round(simulate(lambda belief: belief.argmax(), 1000, model=coin, horizon=3, rng=0).mean, 1)
    2.5
    """
    runs = checks.whole_number(runs, "runs")
    horizon = None if horizon is None else checks.whole_number(horizon, "horizon")
    policy = policy.policy if isinstance(policy, Solution) else policy
    if not isinstance(policy, Policy):
        batches = _run_function(policy, model, runs, horizon, generator(rng))
    elif model is None or model is policy.model:
        batches = _run_policy(policy, runs, horizon, by_belief, rng)
    else:
        raise InputError(
            "this policy has a model of its own; to run it in another, pass `lambda belief: policy(belief)`"
        )
    earned = Estimate()
    for batch in batches:
        earned += batch
        progress("Simulating", earned.count, runs)
    return earned


def _run_policy(policy: Policy, runs: int, horizon: int | None, by_belief: bool, rng: Seed) -> Iterator[Estimate]:
    model, graph = policy.model, policy._graph
    if horizon and policy.horizon and horizon > policy.horizon:
        raise InputError(f"the policy is planned for {policy.horizon} steps, not for {horizon}")
    world = _World(model, horizon or policy.horizon, np.unique(graph.actions))
    if graph.successors is not None and not by_belief:
        return in_batches(
            partial(world.play, partial(_GraphAgents, graph.actions, graph.successors)), runs, _BATCH, rng
        )

    def choose(beliefs: Floats, step: int) -> Ints:
        return graph.actions[policy._best_alpha_vectors(beliefs, step)]

    size = _batch_size(max(model.n_states, len(graph.actions)))
    return in_batches(partial(world.play, partial(_BeliefAgents, model, choose)), runs, size, rng)


def _run_function(
    policy: PolicyFunction[Floats], model: POMDP | None, runs: int, horizon: int | None, rng: np.random.Generator
) -> Iterator[Estimate]:
    if not callable(policy):
        raise InputError(f"a policy must be callable with a belief, which a {type(policy).__name__} is not")
    if not isinstance(model, POMDP):
        raise InputError("a policy that no solver made needs the POMDP to run in, as `model=`")
    check_that_runs_end(model, horizon)

    def choose(beliefs: Floats, step: int) -> Ints:
        return np.array([model.actions.index(policy(belief)) for belief in frozen(beliefs.view())])

    world = _World(model, horizon, np.arange(model.n_actions))
    # A user's function need not be safe to call from several threads.
    for batch in spans(runs, _batch_size(model.n_states)):
        yield world.play(partial(_BeliefAgents, model, choose), batch.stop - batch.start, rng)


def _batch_size(numbers_a_run: int) -> int:
    return max(1, min(_BATCH, _MOST_NUMBERS_A_BATCH // numbers_a_run))


class _Agents(Protocol):
    """One agent for each run of a batch. Actions and observations are indices."""

    def act(self, step: int) -> Ints: ...

    def observe(self, actions: Ints, observations: Ints) -> None: ...


class _GraphAgents:
    def __init__(self, actions: Ints, successors: Sparse, count: int) -> None:
        self._actions, self._successors = actions, successors
        self._nodes = np.zeros(count, np.intp)

    def act(self, step: int) -> Ints:
        return self._actions[self._nodes]

    def observe(self, actions: Ints, observations: Ints) -> None:
        self._nodes = np.asarray(self._successors[self._nodes, observations]) - 1


class _BeliefAgents:
    def __init__(self, model: POMDP, choose: Callable[[Floats, int], Ints], count: int) -> None:
        self._model, self._choose = model, choose
        self._beliefs = np.tile(model.start, (count, 1))

    def act(self, step: int) -> Ints:
        return self._choose(self._beliefs, step)

    def observe(self, actions: Ints, observations: Ints) -> None:
        # A new array, since the policy may have kept the beliefs that it was given.
        after = np.empty_like(self._beliefs)
        for action in np.unique(actions).tolist():
            own = actions == action
            after[own] = self._model._update(self._beliefs[own], action, observations[own])
        self._beliefs = after


class _World:
    """Plays runs of a model, for agents that take only the `actions` given."""

    def __init__(self, model: POMDP, horizon: int | None, actions: Ints) -> None:
        self._model, self._horizon = model, horizon
        paid = model._rewards[:, actions]
        self._middle_reward = (paid.max() + paid.min()) / 2
        self._reward_radius = np.ptp(paid) / 2
        pairs = np.arange(model._rewards.size)
        stays = np.asarray(model._transitions[pairs, pairs // model.n_actions]) == 1
        self._final = (stays.reshape(model._rewards.shape) & (model._rewards == 0)).all(axis=1)

    def play(self, make_agents: Callable[[int], _Agents], count: int, rng: np.random.Generator) -> Estimate:
        model, agents = self._model, make_agents(count)
        # Expected rewards have the same mean as those drawn, and vary less.
        rewards, sign = model._rewards.ravel(), model.mdp._sign
        states = rng.choice(model.n_states, count, p=model.start)
        returns = np.zeros(count)
        for step in range(_MOST_STEPS):
            actions = agents.act(step)
            returns += model.discount**step * rewards[states * model.n_actions + actions]
            states, observations, _ = model._step(states, actions, rng)
            if step + 1 == self._horizon or self._final[states].all():
                return Estimate.of(sign * returns)
            if self._horizon is None and model.discount < 1 and step % 8 == 0:
                steps_left = model.discount ** (step + 1) / (1 - model.discount)
                if self._is_negligible(steps_left, returns):
                    return Estimate.of(sign * (returns + steps_left * self._middle_reward))
            agents.observe(actions, observations)
        raise InputError(f"the runs have not ended after {_MOST_STEPS:,} steps")

    def _is_negligible(self, steps_left: float, returns: Floats) -> bool:
        negligible = max(1e-4 * returns.std(), 1e-12 * abs(returns.mean()), 1e-40 * self._reward_radius)
        return bool(steps_left * self._reward_radius <= negligible)
