"""Measure a POMDP policy on simulated runs, with an interval that allows for what they have missed."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Bools, Floats, Ints, Matrix, Seed, Sparse, frozen
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.seeding import generator, in_batches
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.threads import spans
from trackdown.core.solutions import PolicyFunction
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.online.planner import OnlinePlanner
from trackdown.pomdp.pointbased.solver import Solution, check_that_runs_end
from trackdown.pomdp.policies.policy import Policy
from trackdown.pomdp.policies.reach import reachable_by_actions, reachable_by_graph
from trackdown.pomdp.policies.runs import BeliefAgents, GraphAgents, Played, World
from trackdown.pomdp.policies.small.result import SmallController
from trackdown.pomdp.policies.unmet import unmet_returns

_BATCH = 5000
_MOST_NUMBERS_A_BATCH = 2**21
_DENSE_ENTRIES_A_RUN, _MOST_DENSE_ENTRIES = 1000, 2**23


class _Experiment(NamedTuple):
    """The runs of a policy that takes only some `actions`. `reachable` works out the (states, actions) it can meet."""

    model: POMDP
    horizon: int | None
    actions: Ints
    batches: Iterator[Played]
    reachable: Callable[[], Bools]


def simulate(
    policy: Policy | Solution | SmallController | PolicyFunction[Floats],
    runs: int = 10_000,
    *,
    model: POMDP | None = None,
    horizon: int | None = None,
    by_belief: bool = False,
    rng: Seed = None,
    progress: Progress = silent,
) -> Estimate:
    """Estimate what a policy earns from the start.

    A run ends at the horizon, where nothing more can be paid, or when all that it could still earn is
    under a ten-thousandth of the returns' spread.

    Parameters
    ----------
    policy
        What `solve`, `qmdp` or `Policy.small_controller` returns, an `OnlinePlanner`, or any callable from a
        (states,) belief to an action's name.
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
        The mean discounted return, or cost, with its interval. Where the policy can reach a state that no run met, or
        a reward beyond those met, the interval allows for 3 runs in `runs` that earn the most or the least possible.

    Examples
    --------
    >>> coin = POMDP([[[1, 0], [0, 1]]] * 2, [[[1, 0], [0, 1]]] * 2, [[1, 0], [0, 1]], 1)
    >>> round(simulate(lambda belief: belief.argmax(), 1000, model=coin, horizon=3, rng=0).mean, 1)
    2.5
    """
    runs = checks.whole_number(runs, "runs")
    horizon = None if horizon is None else checks.whole_number(horizon, "horizon")
    if isinstance(policy, OnlinePlanner) and model in (None, policy.model):
        return policy.simulate(runs, horizon=horizon, rng=rng, progress=progress)
    policy = policy.policy if isinstance(policy, Solution | SmallController) else policy
    if not isinstance(policy, Policy):
        experiment = _run_function(policy, model, runs, horizon, generator(rng))
    elif model is None or model is policy.model:
        experiment = _run_policy(policy, runs, horizon, by_belief, rng)
    else:
        raise InputError("this policy has its own model; to run it in another, pass `lambda belief: policy(belief)`")

    earned, met, steps = Estimate(), np.zeros(experiment.model._rewards.shape, np.bool_), 0
    for batch in experiment.batches:
        earned += batch.returns
        met |= batch.met
        steps = max(steps, batch.steps)
        progress("Simulating", earned.count, runs)
    model, horizon, actions, _, reachable = experiment
    return replace(earned, unmet=unmet_returns(model, horizon, actions, reachable, met, steps))


def _run_policy(policy: Policy, runs: int, horizon: int | None, by_belief: bool, rng: Seed) -> _Experiment:
    model, graph = policy.model, policy._graph
    if horizon and policy.horizon and horizon > policy.horizon:
        raise InputError(f"the policy is planned for {counted(policy.horizon, 'step')}, not for {horizon}")
    horizon = horizon or policy.horizon
    actions = policy._actions_in_use()

    def choose(beliefs: Floats, step: int) -> Ints:
        return graph.actions[policy._best_alpha_vectors(beliefs, step)]

    agents: partial[GraphAgents] | partial[BeliefAgents]
    if graph.successors is None or by_belief:
        agents, size = partial(BeliefAgents, model, choose), _batch_size(max(model.n_states, len(graph.actions)))
        reachable = partial(reachable_by_actions, model, actions, horizon)
    else:
        successors = _quick_to_index(graph.successors, runs)
        agents, size = partial(GraphAgents, graph.actions, successors), _BATCH
        reachable = partial(reachable_by_graph, model, graph.actions, successors, horizon)
    batches = in_batches(partial(World(model, horizon, actions).play, agents), runs, size, rng)
    return _Experiment(model, horizon, actions, batches, reachable)


def _run_function(
    policy: PolicyFunction[Floats], model: POMDP | None, runs: int, horizon: int | None, rng: np.random.Generator
) -> _Experiment:
    if not callable(policy):
        raise InputError(f"a policy must be callable with a belief, which a {type(policy).__name__} is not")
    if not isinstance(model, POMDP):
        raise InputError("a policy that no solver made needs the POMDP to run in, as `model=`")
    check_that_runs_end(model, horizon)

    def choose(beliefs: Floats, step: int) -> Ints:
        return np.array([model.actions.index(policy(belief)) for belief in frozen(beliefs.view())])

    actions = np.arange(model.n_actions)
    world, agents = World(model, horizon, actions), partial(BeliefAgents, model, choose)
    # A user's function need not be safe to call from several threads.
    batches = (world.play(agents, span.stop - span.start, rng) for span in spans(runs, _batch_size(model.n_states)))
    return _Experiment(model, horizon, actions, batches, partial(reachable_by_actions, model, actions, horizon))


def _quick_to_index(table: Sparse, runs: int) -> Matrix:
    """Dense, unless filling that would take longer than the runs."""
    size = table.shape[0] * table.shape[1]
    return table.toarray() if size <= min(_DENSE_ENTRIES_A_RUN * runs, _MOST_DENSE_ENTRIES) else table


def _batch_size(numbers_a_run: int) -> int:
    return max(1, min(_BATCH, _MOST_NUMBERS_A_BATCH // numbers_a_run))
