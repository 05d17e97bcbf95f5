"""A POMDP given as a simulator, whose functions act on many particles at once."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Bools, Floats, Ints, Seed, kernel_array
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks

Noise: TypeAlias = np.random.Generator | Floats
Step: TypeAlias = Callable[[Array, Ints, Any], Sequence[ArrayLike]]
History: TypeAlias = Sequence[tuple[int, Array]]


class Outcomes(NamedTuple):
    """What followed one step of many particles. `rewards` are to be maximised, so costs are negated."""

    states: Array
    observations: Array
    rewards: Floats
    ended: Bools


class GenerativeModel:
    """A POMDP whose states need not be listed: you say how to draw a start, and how to draw what follows an action.

    Every function takes and returns arrays with a row for each particle. It can be plain NumPy, or a loop that Numba
    compiles. A state is a number, an array of any fixed shape, or a record. Functions see actions and observations
    as indices.

    Parameters
    ----------
    start : ``start(count, rng) -> states``
        Draws from the agent's first belief. Whatever the agent knows by then is the same in all of them.
    step : ``step(states, actions, rng) -> next_states, observations, rewards`` and optionally ``ended``
        It may change `states` and return them. An observation is a whole number, or a row of them. The agent knows
        whether the episode has ended, but learns nothing from a reward unless the observation holds it too.
    actions
        Their number, or their names.
    discount
        From 0 to 1.
    draws
        If given, `step` takes a (particles, draws) array of uniform numbers in place of `rng`. All actions are then
        tried on the same luck, which compares them more precisely; and compiled code takes an array much faster.
    legal : ``legal(states) -> (particles, actions) booleans``, optional
        It may depend only on what the agent has seen.
    likelihood : ``likelihood(next_states, action, observation) -> (particles,) probabilities``, optional
        Lets a belief weigh its particles. Without it, a belief keeps those that draw the very same observation.
    redraw : ``redraw(history, count, rng) -> states``, optional
        Draws from the belief after a `history` of (action, observation) pairs, when few different particles are left.
    observations
        Names for the observations 0, 1, 2 and so on.
    costs
        Take the rewards as costs to minimise. All values are then costs too.

    Examples
    --------
    >>> def guess(coins, actions, rng):
    ...     return coins, coins, 1.0 * (coins == actions)
    >>> GenerativeModel(lambda count, rng: rng.integers(2, size=count), guess, ["heads", "tails"])
    GenerativeModel(2 actions, discount=0.95)
    """

    def __init__(
        self,
        start: Callable[[int, np.random.Generator], ArrayLike],
        step: Step,
        actions: int | Iterable[Hashable],
        discount: float = 0.95,
        *,
        draws: int | None = None,
        legal: Callable[[Array], ArrayLike] | None = None,
        likelihood: Callable[[Array, int, Any], ArrayLike] | None = None,
        redraw: Callable[[History, int, np.random.Generator], ArrayLike] | None = None,
        observations: Iterable[Hashable] | None = None,
        costs: bool = False,
    ) -> None:
        if start is None or step is None:
            raise InputError("a generative model needs the functions `start` and `step`")
        check_functions(start=start, step=step, legal=legal, likelihood=likelihood, redraw=redraw)
        self._draw_start, self._draw_step, self._is_legal = start, step, legal
        self._likelihood, self._redraw = likelihood, redraw
        self._actions = _labels("action", actions)
        self._observations = None if observations is None else _labels("observation", observations)
        self._discount = checks.fraction(discount, "discount")
        self._draws = None if draws is None else checks.whole_number(draws, "draws", least=0)
        self._sign = -1.0 if checks.boolean(costs, "costs") else 1.0
        self._example = _particles(start(2, np.random.default_rng(0)), 2, "the states from `start`")

    @property
    def actions(self) -> Labels:
        """The actions' names."""
        return self._actions

    @property
    def discount(self) -> float:
        """What a reward one step later is worth."""
        return self._discount

    @property
    def costs(self) -> bool:
        """Whether the rewards are costs to minimise."""
        return self._sign < 0

    def start(self, rng: Seed = None) -> Array:
        """Draw the true state of one episode."""
        return np.array(self._start(1, generator(rng))[0])

    def step(self, state: ArrayLike, action: Hashable, rng: Seed = None) -> tuple[Array, Hashable | Array, float, bool]:
        """Draw what follows an action in one state: the model as the world.

        Parameters
        ----------
        state
            It is not changed.
        action
            By name.
        rng
            In a loop, pass one `Generator` to all calls.

        Returns
        -------
        next_state, observation
            The observation is by name.
        reward : float
            Or the cost, in a model of costs.
        ended : bool
        """
        states = self._states(np.array([state]), 1, "states")
        outcomes = self._step(states, np.array([self._legal_index(states, action)]), self._noise(1, generator(rng)))
        seen = outcomes.observations[0]
        if self._observations is not None:
            if seen.ndim or not 0 <= seen < len(self._observations):
                raise InputError(f"`step` gave the observation {seen}, but {len(self._observations)} have names")
            seen = self._observations[seen]
        return outcomes.states[0], seen, self._sign * float(outcomes.rewards[0]), bool(outcomes.ended[0])

    def _legal_index(self, states: Array, action: Hashable) -> int:
        index = self._actions.index(action)
        if not self._legal(states[:1].copy())[0, index]:
            raise InputError(f"the {self._actions.describe(index)} is not legal here")
        return index

    def _start(self, count: int, rng: np.random.Generator) -> Array:
        # A copy, since `step` may change it, and `start` may have given a part of its own data.
        return self._states(self._draw_start(count, rng), count, "the states from `start`").copy()

    def _noise(self, count: int, rng: np.random.Generator) -> Noise:
        return rng if self._draws is None else rng.random((count, self._draws))

    def _step(self, states: Array, actions: Ints, noise: Noise) -> Outcomes:
        """Checked outcomes. `states` may be changed."""
        count, drawn = len(states), self._draw_step(states, actions, noise)
        if not isinstance(drawn, tuple | list) or len(drawn) not in (3, 4):
            raise InputError("`step` must return next states, observations, rewards and, optionally, which have ended")
        rewards = a_number_each(drawn[2], count, "the rewards from `step`")
        ended = _one_each(drawn[3] if len(drawn) == 4 else False, count, "`ended` from `step`")
        if ended.dtype != np.bool_ and not np.isin(ended, (0, 1)).all():
            raise InputError("`ended`, the fourth result of `step`, must hold booleans")
        return Outcomes(
            self._states(drawn[0], count, "the states from `step`"),
            _discrete(_particles(drawn[1], count, "the observations from `step`")),
            -rewards if self.costs else rewards,
            kernel_array(ended, np.bool_),
        )

    def _legal(self, states: Array) -> Bools:
        shape = len(states), len(self._actions)
        if self._is_legal is None:
            return np.ones(shape, np.bool_)
        legal = np.asarray(self._is_legal(states))
        if legal.shape != shape or legal.dtype != np.bool_:
            raise InputError(f"`legal` must return booleans of shape {shape}, not {legal.dtype} of shape {legal.shape}")
        return legal

    def _states(self, given: ArrayLike, count: int | None, name: str) -> Array:
        """States in the form that `start` gives them."""
        states, example = _particles(given, count, name), self._example
        if states.shape[1:] != example.shape[1:]:
            raise InputError(f"{name} each have shape {states.shape[1:]}, but a start has shape {example.shape[1:]}")
        if states.dtype == example.dtype:
            return states
        rounds = states.dtype.kind == example.dtype.kind == "f"
        if not (states.dtype.names or example.dtype.names) and states.dtype.kind not in "SU":
            with np.errstate(invalid="ignore"):
                converted = states.astype(example.dtype)
            if rounds or (converted == states).all():
                return converted
        raise InputError(f"{name} are {states.dtype}, which a start's {example.dtype} cannot hold; use one type")

    def _observation(self, given: Hashable | ArrayLike) -> Array:
        """One observation, from its name."""
        return _discrete(np.asarray(given if self._observations is None else self._observations.index(given)))

    def __repr__(self) -> str:
        return f"GenerativeModel({counted(len(self._actions), 'action')}, discount={self._discount:g})"


def check_functions(**functions: object) -> None:
    """Refuse whatever is neither a function nor left out."""
    for name, function in functions.items():
        if function is not None and not callable(function):
            raise InputError(f"`{name}` must be a function, not a {type(function).__name__}")


def a_number_each(given: ArrayLike, count: int, name: str) -> Floats:
    """Finite numbers, (count,)."""
    values = kernel_array(_one_each(checks.numbers(given, name, copy=None), count, name))
    if not np.isfinite(values).all():
        raise InputError(f"{name} must be finite")
    return values


def _one_each(given: ArrayLike, count: int, name: str) -> Array:
    values = np.asarray(given)
    if values.ndim == 0:
        return np.full(count, values)
    if values.shape != (count,):
        raise InputError(f"{name} must have shape ({count},), one for each particle, not {values.shape}")
    return values


def _particles(given: ArrayLike, count: int | None, name: str) -> Array:
    try:
        rows = np.asarray(given)
    except ValueError:
        raise InputError(f"{name} must all have one shape") from None
    if rows.dtype.hasobject:
        raise InputError(f"{name} must be an array of numbers or records, not of Python objects")
    if rows.ndim == 0 or rows.size == 0 or count not in (None, len(rows)):
        wanted = "a row" if count is None else f"{count} rows, one"
        raise InputError(f"{name} must have {wanted} for each particle, but have shape {rows.shape}")
    return rows


def _discrete(observations: Array) -> Array:
    kind = observations.dtype.kind
    if kind not in "biuf":
        raise InputError("observations must be whole numbers; to call them by name, give the model `observations=`")
    if kind == "f" and not (np.isfinite(observations) & (observations == np.rint(observations))).all():
        raise InputError(
            "observations must be whole numbers, since the search branches on equal ones; "
            "put continuous readings into a few bins, as np.digitize does"
        )
    return kernel_array(observations, np.int64)


def _labels(kind: str, given: int | Iterable[Hashable]) -> Labels:
    if isinstance(given, Labels):
        return given
    if isinstance(given, Integral) or not isinstance(given, Iterable):
        return Labels(kind, checks.whole_number(given, f"the number of {kind}s"))
    names = given.tolist() if isinstance(given, np.ndarray) else list(given)
    return Labels(kind, checks.whole_number(len(names), f"the number of {kind}s"), names)
