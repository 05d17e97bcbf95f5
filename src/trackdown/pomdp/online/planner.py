"""The online planner: a policy that searches from each belief that it is asked about."""

import time
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Floats, Seed
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.reading.inputs import VectorLike
from trackdown.core.running.progress import Progress, silent
from trackdown.particles.resampling import ancestors
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.online import tabular
from trackdown.pomdp.online.beliefs import PARTICLES, ParticleBelief
from trackdown.pomdp.online.bounds import Bounds, DefaultPolicy, ValueFunction, from_function
from trackdown.pomdp.online.controller import OnlineController
from trackdown.pomdp.online.episodes import play
from trackdown.pomdp.online.exact import Exact, Tables
from trackdown.pomdp.online.model import GenerativeModel, check_functions
from trackdown.pomdp.online.plan import Plan
from trackdown.pomdp.online.scheduling import Scheduler
from trackdown.pomdp.online.search import Task
from trackdown.pomdp.pointbased.solver import check_that_runs_end
from trackdown.pomdp.policies.endings import unpaid_states
from trackdown.pomdp.policies.reach import reachable_by_actions
from trackdown.pomdp.policies.unmet import unmet_returns

Belief: TypeAlias = ParticleBelief | VectorLike | ArrayLike | None

_MOST_TABLE_VALUES = 2**25


class OnlinePlanner:
    """A policy that plans when it is called, by a tree search over sampled scenarios (DESPOT).

    Its cost does not depend on the number of states. Building it tries the model out, and compiles the search.

    Parameters
    ----------
    model : GenerativeModel or POMDP
        For a `POMDP`, the functions below see states as indices, and the default bounds come from its tables.
    seconds, simulations
        The budget for each decision; 0.1 seconds if neither is given. A simulation is one trial from the root, with all
        the scenarios. Without `seconds`, the same `rng` gives the same decisions.
    default_policy : an action's name, or ``default_policy(states) -> action indices``, optional
        What to do beyond the tree. It may use only the parts of a state that the agent knows, and is refused if it
        tells apart states with one history. By default: the best of repeating one action, and acting at random.
    default_value : ``default_value(states) -> (particles,) values``, optional
        What the default policy earns, which spares the search from running it. Columns can hold several policies'
        values. Without `default_policy`, it is taken on trust that they are of policies which do not see the state.
    heuristic : ``heuristic(states) -> (particles,) values``, optional
        No less than the best policy earns, or no more than it costs. This one may use the hidden state.
        By default: the best reward that has been met, at every step.
    horizon
        The most actions in an episode. `default_value` and `heuristic` then also take each particle's steps left.
    depth
        How far to look ahead. By default: until the discount has fallen to 1%, or the horizon, or episodes end.
    scenarios
        How many to sample for a search. By default it grows with the budget.
    particles
        How many a controller's belief keeps. A `POMDP`'s belief is exact.
    megabytes
        A search stops when its tree fills so many.
    clock
        What measures `seconds`, such as `time.process_time`.
    rng : int or numpy.random.Generator, optional

    References
    ----------
    Ye, Somani, Hsu and Lee (2017), "DESPOT: Online POMDP planning with regularization".

    Examples
    --------
    >>> coin = POMDP([np.eye(2)] * 2, np.eye(2), [[1, 0], [0, 1]], actions=["heads", "tails"])
    >>> OnlinePlanner(coin, simulations=10, rng=0)([0.3, 0.7])
    'tails'
    """

    def __init__(
        self,
        model: GenerativeModel | POMDP,
        *,
        seconds: float | None = None,
        simulations: int | None = None,
        default_policy: DefaultPolicy = None,
        default_value: ValueFunction | None = None,
        heuristic: ValueFunction | None = None,
        horizon: int | None = None,
        depth: int | None = None,
        scenarios: int | None = None,
        particles: int = PARTICLES,
        megabytes: float = 500,
        clock: Callable[[], float] = time.perf_counter,
        rng: Seed = None,
    ) -> None:
        if not isinstance(model, GenerativeModel | POMDP):
            raise InputError(f"an online planner takes a GenerativeModel or a POMDP, not a {type(model).__name__}")
        check_functions(default_value=default_value, heuristic=heuristic, clock=clock)
        horizon, depth = _optional_count(horizon, "horizon"), _optional_count(depth, "depth")
        simulations, scenarios = _optional_count(simulations, "simulations"), _optional_count(scenarios, "scenarios")
        self._scheduler = Scheduler(seconds, simulations, scenarios, megabytes, clock)
        self._particles = checks.whole_number(particles, "particles")
        self._model, self._horizon, self._rng = model, horizon, generator(rng)
        simulator = self._simulator = tabular.as_generative(model) if isinstance(model, POMDP) else model

        timed = horizon is not None
        lower = None if default_value is None else from_function(simulator, default_value, "default_value", timed)
        upper = None if heuristic is None else from_function(simulator, heuristic, "heuristic", timed)
        self._tables: Tables | None = None
        if isinstance(model, POMDP):
            _check_tables(model, horizon)
            tables = Tables(model, horizon)
            upper = upper or tabular.from_table(tables.informed)
            if default_policy is None and lower is None:
                self._tables, lower = tables, tabular.from_table(tables.blind)
        self._bounds = Bounds(simulator, default_policy, lower, upper, depth, horizon, self._rng)
        self._must_check = isinstance(model, GenerativeModel) or callable(default_policy)
        if self._must_check:
            self._bounds.check_runs(self._rng)
        self._bounds.check_default_value(self._steps_left(0), self._rng)
        self._scheduler.warm_up(Task(simulator, self._bounds, self._steps_left(0), True, self._rng))

    @property
    def model(self) -> GenerativeModel | POMDP:
        """The model that it plans in."""
        return self._model

    @property
    def horizon(self) -> int | None:
        """The most actions in an episode, if that is limited."""
        return self._horizon

    @property
    def depth(self) -> int:
        """How many steps it looks ahead."""
        return self._bounds.depth

    def __call__(self, belief: Belief, step: int = 0) -> Hashable:
        """The action for a belief, by name. The arguments are those of `plan`."""
        return self.plan(belief, step).action

    def plan(self, belief: Belief = None, step: int = 0, *, rng: Seed = None) -> Plan:
        """Search from a belief.

        Parameters
        ----------
        belief
            For a `POMDP`, probabilities. Otherwise a `ParticleBelief`, or an array of equally likely states.
            By default it is the start. If that has several `openings`, give ``model.openings.belief(seen)``.
        step
            With a horizon, how many actions have been taken.
        rng
            By default the planner's own.

        Returns
        -------
        Plan
            The best action, and each action's value.
        """
        rng = self._rng if rng is None else generator(rng)
        steps, held = self._steps_left(step), self._read(belief, rng)
        states, weights = (held.states, held.weights) if isinstance(held, ParticleBelief) else _support(held)
        is_exact = not (isinstance(held, ParticleBelief) and held.ignored)

        def spread(count: int) -> Array:
            scenarios = states[ancestors(np.array(weights), 1.0, "stratified", rng, count)]
            if self._must_check and is_exact:
                self._bounds.check_belief(scenarios, rng)
            return scenarios

        def draw(count: int, rng: np.random.Generator) -> Array:
            return states[rng.choice(len(states), count, p=weights)]

        # The scenarios may miss a rare state that lacks an action.
        offered = (
            self._model._offered(held) if isinstance(self._model, POMDP) and isinstance(held, np.ndarray) else True
        )
        found = self._scheduler.search(Task(self._simulator, self._bounds, steps, offered, rng), spread)
        exact = Exact(self._tables, found[0], held, step) if self._tables and isinstance(held, np.ndarray) else None
        return Plan(*found, draw, int(rng.integers(2**63)), exact)

    def controller(self, belief: Belief = None, *, rng: Seed = None) -> OnlineController:
        """Begin an episode.

        Parameters
        ----------
        belief, rng
            As for `plan`.

        Returns
        -------
        OnlineController
            It holds the first `action`, and its `observe` gives each later one.
        """
        rng = self._rng if rng is None else generator(rng)
        return OnlineController(self, self._read(belief, rng), rng)

    def simulate(
        self, runs: int = 100, *, horizon: int | None = None, rng: Seed = None, progress: Progress = silent
    ) -> Estimate:
        """Estimate what the planner earns from the start. Every step of every run takes a whole budget.

        Parameters
        ----------
        runs
        horizon
            The most actions in a run. By default it is the planner's own. Without one, a run ends at random once the
            discount has fallen to 0.1%, in a way that leaves the mean as it is.
        rng
            The world has a stream of its own for each run, so planners that are given one seed meet the same starts.
        progress
            Hears how many runs are done.

        Returns
        -------
        Estimate
            The mean discounted return, or cost. For a `POMDP` its interval allows for what no run met, as in
            `trackdown.pomdp.simulate`.
        """
        horizon = _optional_count(horizon, "horizon") or self._horizon
        if horizon and self._horizon and horizon > self._horizon:
            raise InputError(f"the planner's horizon is {counted(self._horizon, 'step')}, not {horizon}")
        model, returns, root = self._model, [], int(generator(rng).integers(2**63))
        met, longest = np.zeros(model._rewards.shape if isinstance(model, POMDP) else 0, np.bool_), 0
        for run in range(checks.whole_number(runs, "runs")):
            world, agent = np.random.default_rng([root, run]).spawn(2)
            if isinstance(model, POMDP):
                state = np.array(world.choice(model.n_states, p=model.start))
                controller = self.controller(model.openings._belief_in(int(state)), rng=agent)
            else:
                state, controller = model.start(world), self.controller(rng=agent)
            earned, path = play(self._simulator, state, controller, horizon, world)
            returns.append(earned)
            if isinstance(model, POMDP):
                met[tuple(np.array(path).T)] = True
                longest = max(longest, len(path))
            progress("Simulating", run + 1, runs)
        if not isinstance(model, POMDP):
            return Estimate.of(returns)
        met[unpaid_states(model)] = True
        actions = np.arange(model.n_actions)
        reachable = partial(reachable_by_actions, model, actions, horizon)
        return replace(Estimate.of(returns), unmet=unmet_returns(model, horizon, actions, reachable, met, longest))

    def _read(self, belief: Belief, rng: np.random.Generator) -> ParticleBelief | Floats:
        model = self._model
        if isinstance(belief, ParticleBelief):
            if belief._model is not model:
                raise InputError("this belief is about another model than the planner's")
            return belief
        if isinstance(model, POMDP):
            if belief is None and len(model.openings) > 1:
                raise InputError(
                    "the first action depends on what is seen at the start; "
                    f"give the belief `model.openings.belief(seen)`, for one of {model.openings.names}"
                )
            return model.start if belief is None else model._belief(belief)
        count = self._particles if belief is None else None
        return ParticleBelief(model, belief, count=count, rng=rng)  # type: ignore[arg-type]

    def _steps_left(self, step: int) -> int:
        step = checks.whole_number(step, "step", least=0)
        if self._horizon is not None and step >= self._horizon:
            raise InputError(f"with a horizon of {self._horizon}, the last step is {self._horizon - 1}")
        return self.depth if self._horizon is None else self._horizon - step

    def __repr__(self) -> str:
        return f"OnlinePlanner({self._model!r}, {self._scheduler})"


def _optional_count(value: int | None, name: str) -> int | None:
    return None if value is None else checks.whole_number(value, name)


def _support(belief: Floats) -> tuple[Array, Floats]:
    states = np.flatnonzero(belief)
    return states, belief[states]


def _check_tables(model: POMDP, horizon: int | None) -> None:
    check_that_runs_end(model, horizon)
    longest = max(_MOST_TABLE_VALUES // (model.n_states * model.n_actions), 1)
    if horizon is not None and horizon > longest:
        raise InputError(f"this model's horizon can be at most {longest:,}; leave it out, and use a discount")
