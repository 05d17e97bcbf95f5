"""From the hunter's views to a belief about each ghost."""

from typing import Literal, Protocol, TypeAlias

import numpy as np

from trackdown.core.arrays import Floats, Ints, Seed
from trackdown.core.errors import InputError
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.ghosts.own_filter import FilterClass, OwnFilter, loaded
from trackdown.ghosts.world.game import Game, View
from trackdown.ghosts.world.rules import Rules, RulesLike, mechanics_of, rules_of
from trackdown.hmm import BeliefFilter
from trackdown.particles import JointFilter, ParticleFilter

FilterName: TypeAlias = Literal["exact", "hints", "particles", "joint"]
FilterLike: TypeAlias = FilterName | str | FilterClass
"""The name of one of our filters, a class of your own, or ``FILE.py:NAME`` for one in a file."""

MAX_PARTICLES = 10_000_000
# A capture is news about ghosts that react to the caught one. But if fewer particles than this saw it
# coming, keeping only those would lose far more than the news is worth.
_ENOUGH_WITNESSES = 10


class Tracker(Protocol):
    """Follows one game."""

    @property
    def recoveries(self) -> int:
        """How often the particles had to begin again."""

    def update(self, view: View) -> Floats:
        """Take the next round's view.

        Parameters
        ----------
        view : View
            Each view of the game, once and in order.

        Returns
        -------
        ndarray of shape (ghosts, cells + 1)
            The belief about each ghost. The last column is jail.
        """


def default_filter(rules: Rules) -> FilterName:
    """The filter that has the ghosts' true law.

    Parameters
    ----------
    rules : Rules
        The game.

    Returns
    -------
    "exact" or "joint"
        Dispersing ghosts depend on each other, so two or more need the joint one.
    """
    return "joint" if rules.kind == "dispersing" and rules.n_ghosts > 1 else "exact"


def tracker_for(
    rules: RulesLike, name: FilterLike | None = None, *, particles: int | None = None, rng: Seed = None
) -> Tracker:
    """A tracker for one game.

    Parameters
    ----------
    rules : Rules, Maze or path
        The game. A maze stands for random ghosts in it.
    name : "exact", "hints", "particles", "joint", a class or "FILE.py:NAME", optional
        By default it is the joint one for two or more dispersing ghosts, and else the exact one.
        A class of your own is called with the rules, and with `rng` and `particles` if it has such parameters.
        Its ``update(view)`` returns a belief for each ghost: a row over the cells and jail, or a dict whose keys
        are cells or points, and "jail".
    particles : int, optional
        By default there are 300 for each ghost, or 600 joint ones.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    Tracker
    """
    rules, rng = rules_of(rules), generator(rng)
    if particles is not None and checks.whole_number(particles, "particles") * rules.n_ghosts > MAX_PARTICLES:
        raise InputError(f"particles times ghosts can be at most {MAX_PARTICLES:,}")
    chosen = default_filter(rules) if name is None else loaded(name)
    if not isinstance(chosen, str):
        return OwnFilter(chosen, rules, particles, rng)
    match chosen:
        case "exact" | "hints":
            if particles is not None:
                raise InputError(f"the {chosen} filter has no particles; choose the filter 'particles' or 'joint'")
            filters: list[BeliefFilter] = [rules.model.online() for _ in range(rules.n_ghosts)]
            return _Separate(rules, filters, uses_misses=chosen == "exact")
        case "particles":
            count = 300 if particles is None else particles
            return _Separate(rules, [ParticleFilter(rules.model, count, rng=rng) for _ in range(rules.n_ghosts)])
        case "joint":
            return _Joint(
                rules, JointFilter(rules.model, rules.n_ghosts, 600 if particles is None else particles, rng=rng)
            )
    raise InputError(f"unknown filter {name!r}; choose exact, hints, particles or joint, or give FILE.py:NAME")


def _elsewhere(rules: Rules, hunter: int) -> Floats:
    """The likelihood of not having been stepped on."""
    free = np.empty(rules.jail + 1)
    free.fill(1)
    free[hunter] = free[rules.jail] = 0
    return free


def _check(rules: Rules, view: View, rounds: int) -> None:
    """Refuse a view that does not follow the `rounds` that a tracker has seen."""
    if view.fingerprint not in (rules.fingerprint, None) or len(view.readings) != rules.n_ghosts:
        raise InputError(f"this tracker is for {rules}, and the view is of another game; make one with its rules")
    if view.round not in (rounds, None):
        raise InputError(
            f"the tracker expects round {rounds}, not {view.round}; give it each view once, and each game a new tracker"
        )
    rules.maze.grid.check_cell(view.hunter, "the hunter")
    n_readings = mechanics_of(rules)[1].n_readings
    for reading in view.readings:
        if reading is not None and not (isinstance(reading, (int, np.integer)) and 0 <= reading < n_readings):
            raise InputError(f"a reading in this maze is None, or from 0 to {n_readings - 1}, not {reading!r}")
    for ghost in view.pounced:
        if checks.whole_number(ghost, "a ghost in pounced", least=0) >= rules.n_ghosts:
            raise InputError(f"pounced must hold ghosts from 0 to {rules.n_ghosts - 1}, not {ghost}")


class Sight:
    """No filter: it tells where the ghosts of a game truly are."""

    recoveries = 0

    def __init__(self, game: Game) -> None:
        self._game = game

    def update(self, view: View) -> Floats:
        """Beliefs that are certain, and right."""
        return np.asarray(self._game.ghosts[:, None] == np.arange(self._game.rules.jail + 1), np.float64)


class _Separate:
    """One filter for each ghost. A round is: weigh by not being stepped on, predict, weigh by the reading.

    Without `uses_misses`, a free ghost may be believed to be on the hunter's cell.
    """

    def __init__(self, rules: Rules, filters: list[BeliefFilter], *, uses_misses: bool = True) -> None:
        self._uses_misses = uses_misses
        self._rules = rules
        self._filters = filters
        _, self._sensor = mechanics_of(rules)
        self._last_beliefs: dict[int, Floats] = {}
        self._rounds = 0

    @property
    def recoveries(self) -> int:
        return sum(getattr(each, "recoveries", 0) for each in self._filters)

    def update(self, view: View) -> Floats:
        rules = self._rules
        _check(rules, view, self._rounds)
        beliefs = np.zeros((len(self._filters), rules.jail + 1))
        chain = rules.chain(view.hunter)
        elsewhere = _elsewhere(rules, view.hunter)
        readings = [reading or 0 for reading in view.readings]
        likelihoods = self._sensor.likelihoods(view.hunter, readings)
        if not self._uses_misses:
            likelihoods[:, view.hunter] = self._sensor.reading_probabilities(np.array(readings), np.zeros(1, np.intp))
        for ghost, each in enumerate(self._filters):
            if view.readings[ghost] is None:
                beliefs[ghost, rules.jail] = 1
                continue
            if self._rounds:
                last = self._last_beliefs.get(ghost)
                # A step onto a cell that had no belief tells nothing.
                if self._uses_misses and (last is None or last.item(view.hunter)):
                    each.weigh(elsewhere)
                each.predict(chain)
            each.weigh(likelihoods[ghost])
            beliefs[ghost] = self._last_beliefs[ghost] = each.belief
        self._rounds += 1
        return beliefs


class _Joint:
    """One particle filter, in which each particle places all ghosts."""

    def __init__(self, rules: Rules, joint: JointFilter) -> None:
        self._rules = rules
        self._joint = joint
        self._motion, self._sensor = mechanics_of(rules)
        self._rounds = 0

    @property
    def recoveries(self) -> int:
        return self._joint.recoveries

    def update(self, view: View) -> Floats:
        rules, joint = self._rules, self._joint
        _check(rules, view, self._rounds)

        def move(particles: Ints, rng: np.random.Generator) -> Ints:
            return self._motion.moved(particles, view.hunter, rng.random(particles.shape))

        if self._rounds:
            for ghost in view.pounced:
                self._jail(ghost, view.hunter)
            joint.weigh(np.tile(_elsewhere(rules, view.hunter), (rules.n_ghosts, 1)))
            joint.predict(move)
        for ghost, reading in enumerate(view.readings):
            if reading is None and ghost not in joint.pinned:
                self._jail(ghost, rules.jail)
        joint.weigh(self._sensor.likelihoods(view.hunter, [reading or 0 for reading in view.readings]))
        self._rounds += 1
        return joint.belief

    def _jail(self, ghost: int, seen_on: int) -> None:
        rules, joint = self._rules, self._joint
        if rules.kind == "dispersing" and joint.belief[ghost, seen_on] * joint.effective_size >= _ENOUGH_WITNESSES:
            likelihoods = np.ones((rules.n_ghosts, rules.jail + 1))
            likelihoods[ghost] = np.arange(rules.jail + 1) == seen_on
            joint.weigh(likelihoods)
        joint.pin(ghost, rules.jail)
