"""From the hunter's views to a belief about each ghost."""

from typing import Literal, Protocol, TypeAlias

import numpy as np

from trackdown.core import checks
from trackdown.core.arrays import Floats, Ints, Seed
from trackdown.core.errors import InputError
from trackdown.core.seeding import generator
from trackdown.ghosts.game import View
from trackdown.ghosts.rules import Rules
from trackdown.hmm import BeliefFilter
from trackdown.particles import JointFilter, ParticleFilter

FilterName: TypeAlias = Literal["exact", "particles", "joint"]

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
        """Take the next round's view. Returns the beliefs, (ghosts, cells + 1); the last column is jail."""


def tracker_for(rules: Rules, name: FilterName = "exact", *, particles: int | None = None, rng: Seed = None) -> Tracker:
    """A tracker by name. There are 300 `particles` for each ghost by default, or 600 joint ones."""
    rng = generator(rng)
    if particles is not None and checks.whole_number(particles, "particles") * rules.n_ghosts > MAX_PARTICLES:
        raise InputError(f"particles times ghosts can be at most {MAX_PARTICLES:,}")
    match name:
        case "exact":
            if particles is not None:
                raise InputError("the exact filter has no particles; choose the filter 'particles' or 'joint'")
            return _Separate(rules, [rules.model.online() for _ in range(rules.n_ghosts)])
        case "particles":
            count = 300 if particles is None else particles
            return _Separate(rules, [ParticleFilter(rules.model, count, rng=rng) for _ in range(rules.n_ghosts)])
        case "joint":
            return _Joint(
                rules, JointFilter(rules.model, rules.n_ghosts, 600 if particles is None else particles, rng=rng)
            )
    raise InputError(f"unknown filter {name!r}; choose exact, particles or joint")


def _elsewhere(rules: Rules, hunter: int) -> Floats:
    """The likelihood of not having been stepped on."""
    free = np.ones(rules.jail + 1)
    free[hunter] = free[rules.jail] = 0
    return free


class _Separate:
    def __init__(self, rules: Rules, filters: list[BeliefFilter]) -> None:
        self._rules = rules
        self._filters = filters
        self._started = False

    @property
    def recoveries(self) -> int:
        return sum(getattr(each, "recoveries", 0) for each in self._filters)

    def update(self, view: View) -> Floats:
        rules = self._rules
        beliefs = np.zeros((len(self._filters), self._rules.jail + 1))
        chain = rules.chain(view.hunter)
        elsewhere = _elsewhere(rules, view.hunter)
        likelihoods = rules.likelihoods(view.hunter, [reading or 0 for reading in view.readings])
        for ghost, each in enumerate(self._filters):
            if view.readings[ghost] is None:
                beliefs[ghost, rules.jail] = 1
                continue
            if self._started:
                each.weigh(elsewhere)
                each.predict(chain)
            each.weigh(likelihoods[ghost])
            beliefs[ghost] = each.belief
        self._started = True
        return beliefs


class _Joint:
    def __init__(self, rules: Rules, cloud: JointFilter) -> None:
        self._rules = rules
        self._cloud = cloud
        self._started = False

    @property
    def recoveries(self) -> int:
        return self._cloud.recoveries

    def update(self, view: View) -> Floats:
        rules, cloud = self._rules, self._cloud

        def move(particles: Ints, rng: np.random.Generator) -> Ints:
            return rules.moved(particles, view.hunter, rng.random(particles.shape))

        if self._started:
            for ghost in view.pounced:
                self._jail(ghost, view.hunter)
            cloud.weigh(np.tile(_elsewhere(rules, view.hunter), (rules.n_ghosts, 1)))
            cloud.predict(move)
        for ghost, reading in enumerate(view.readings):
            if reading is None and ghost not in cloud.pinned:
                self._jail(ghost, rules.jail)
        cloud.weigh(rules.likelihoods(view.hunter, [reading or 0 for reading in view.readings]))
        self._started = True
        return cloud.belief

    def _jail(self, ghost: int, seen_on: int) -> None:
        rules, cloud = self._rules, self._cloud
        if rules.kind == "dispersing" and cloud.belief[ghost, seen_on] * cloud.effective_size >= _ENOUGH_WITNESSES:
            likelihoods = np.ones((rules.n_ghosts, rules.jail + 1))
            likelihoods[ghost] = np.arange(rules.jail + 1) == seen_on
            cloud.weigh(likelihoods)
        cloud.pin(ghost, rules.jail)
