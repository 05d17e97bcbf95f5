"""Forecasts as a filter with one of the usual mistakes makes them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Sparse
from trackdown.wumpus import readings
from trackdown.wumpus.behaviour import Motion, Noise
from trackdown.wumpus.cave import MAX_GPS_RADIUS, Cave
from trackdown.wumpus.model import STAY, States, intended_moves, or_else_stay, transition_matrix

ANOTHER_START = "another start"
SWAPPED_AXES = "swapped axes"
NOT_NORMALISED = "not normalised"

_ADVICE = {
    "independent microphones": "All microphones hear the same noise N. Multiply their probabilities for a given N, "
    "and only then average over N.",
    "no last direction": "The Wumpus tends to keep its direction, so a state is a square and the last action.",
    "no prediction step": "This is where the Wumpus is now. The portal opens a step later, so move it once more.",
    "one prediction step too many": "Apply the motion once between two readings, and once after the last.",
    SWAPPED_AXES: "A square is written x,y, and the forecast has a row for each y: it is read as forecast[y][x].",
    "upside down": "Row 0 of the forecast is y = 0.",
    "wrong handling of walls": "After a move, the probability of each blocked direction goes to staying. After a stay, "
    "the open sides share the whole probability of moving.",
    "wrong probabilities of motion": "Compare yours with the rules, after a stay and after a move.",
    "the same noise for moving and staying": "The noise is {noise}.",
    "wrong ranges of the noise": "In this cave the noise is {noise}.",
    "wrong radius of the GPS": "In this cave a fix is one of the {side} x {side} squares round the true one.",
    "GPS cut off at the edge": "The GPS can report a square outside the cave, so each fix has 1/{fixes} everywhere.",
    "a sensor left out": "Multiply the likelihoods of all the sensors that a step has.",
    "only the last reading": "Carry the belief from each reading to the next.",
    NOT_NORMALISED: "The probabilities must add up to 1.",
    ANOTHER_START: "The course does not publish the start, and after ten readings it hardly matters.",
}


def advice_on(mistake: str, cave: Cave) -> str:
    """How to mend a mistake, with the cave's own numbers."""
    noise = "from {:g} to {:g} after a move, and {:g} to {:g} after a stay".format(*cave.noise.move, *cave.noise.stay)
    side = 2 * cave.gps_radius + 1
    return _ADVICE[mistake].format(noise=noise, side=side, fixes=side**2)


@dataclass(frozen=True, eq=False)
class Forecaster:
    """The forward algorithm, with each of its parts open to change."""

    cave: Cave
    states: States
    start: Floats
    transition: Sparse
    likelihoods: Callable[[Floats], Floats]
    last_transition: Sparse | None = None
    steps_ahead: int = 1
    remembers: bool = True
    layout: Callable[[Floats], Floats] = np.asarray

    @classmethod
    def exact(cls, cave: Cave) -> "Forecaster":
        """The one without a mistake."""
        states = States.of(cave.grid)
        transition = transition_matrix(cave.motion, states)
        return cls(cave, states, states.start(transition), transition, _likelihoods_in(cave, states))

    def moving(self, action_probabilities: Floats) -> "Forecaster":
        """With other motion, from the start on."""
        transition = self.states.transition(action_probabilities)
        return replace(self, start=self.states.start(transition), transition=transition)

    def __call__(self, rows: Floats) -> Floats:
        """The next square's probabilities, (height, width)."""
        (by_cell,) = self.forecasts(self.likelihoods(rows)[:, :, None], len(rows))
        return self.layout(self.cave.grid.spread(by_cell[:, 0]))

    def forecasts(self, likelihoods: Floats, first: int) -> Iterator[Floats]:
        """The next cell's probabilities, (cells, runs), after `first` readings and after each further one.

        `likelihoods` is (steps, states, runs). The runs go through the filter side by side.
        """
        predicted = self.start[:, None]
        for step, likelihood in enumerate(likelihoods, 1):
            belief = predicted * likelihood
            totals = belief.sum(axis=0)
            if not totals.all():
                # A mistake can make a reading impossible, and then it is passed over.
                belief = np.where(totals > 0, belief, predicted)
                totals = belief.sum(axis=0)
            belief *= 1 / np.maximum(totals, 1e-300)
            if step >= first:
                by_cell = self._to_cells @ belief
                yield by_cell / np.maximum(by_cell.sum(axis=0), 1e-300)
            if self.remembers:
                predicted = self._arrivals @ belief

    @cached_property
    def _arrivals(self) -> Sparse:
        return sparse.csr_array(self.transition.T)

    @cached_property
    def _to_cells(self) -> Sparse:
        """From a belief to its forecast, (cells, states)."""
        size = len(self.start)
        to_cells = sparse.csr_array((np.ones(size), (self.states.cells, np.arange(size))))
        for _ in range(self.steps_ahead):
            to_cells = to_cells @ (self.transition if self.last_transition is None else self.last_transition).T
        return sparse.csr_array(to_cells)


def other_starts(exact: Forecaster) -> Iterator[Forecaster]:
    """Any of these is as right as ours, which has the Wumpus act once from rest before the first reading."""
    states, transition = exact.states, exact.transition
    by_state = np.full(len(states.cells), 1 / len(states.cells))
    by_square = 1 / np.bincount(states.cells)[states.cells] / exact.cave.grid.n_cells
    starts = [states.start(transition, lead_in) for lead_in in (0, 200)]
    for start in *starts, by_state, by_state @ transition, by_square, by_square @ transition:
        yield replace(exact, start=np.asarray(start))


def mistaken(exact: Forecaster) -> dict[str, list[Forecaster]]:
    """The ways to make each mistake, with the most usual first. A sensor is left out in the order of the cave's."""
    cave, states = exact.cave, exact.states
    sensing = partial(_sensing, exact)
    forgetful = list(_without_direction(cave.motion, states))
    radii = sorted({1, max(cave.gps_radius - 1, 0), min(cave.gps_radius + 1, MAX_GPS_RADIUS)} - {cave.gps_radius})

    def sensing_by(**rules: object) -> Forecaster:
        return sensing(_likelihoods_in(cave.but(**rules), states))

    return {
        "independent microphones": [sensing(partial(_microphone_by_microphone, exact.likelihoods))],
        "no last direction": [
            *map(exact.moving, forgetful),
            *(replace(exact, last_transition=states.transition(each)) for each in forgetful),
        ],
        "no prediction step": [replace(exact, steps_ahead=0)],
        "one prediction step too many": [replace(exact, steps_ahead=2)],
        SWAPPED_AXES: list(_with_swapped_axes(exact)),
        "upside down": [replace(exact, layout=np.flipud)],
        "wrong handling of walls": list(map(exact.moving, _wrong_at_walls(cave.motion, states))),
        "wrong probabilities of motion": list(map(exact.moving, _other_probabilities(cave.motion, states))),
        "the same noise for moving and staying": [sensing(each) for each in _deaf_to_moving(cave, states)],
        "GPS cut off at the edge": [sensing(partial(_cut_off_gps, exact))] * ("gps" in cave.sensors),
        "wrong ranges of the noise": [sensing_by(noise=Noise())] * (cave.noise != Noise()),
        "wrong radius of the GPS": [sensing_by(gps_radius=radius) for radius in radii if "gps" in cave.sensors],
        "a sensor left out": [
            sensing(partial(_without, exact.likelihoods, np.s_[:, getattr(readings, sensor.upper())]))
            for sensor in cave.sensors
            if len(cave.sensors) > 1
        ],
        "only the last reading": [replace(exact, remembers=False)],
    }


def _sensing(exact: Forecaster, likelihoods: Callable[[Floats], Floats]) -> Forecaster:
    return replace(exact, likelihoods=likelihoods)


def _likelihoods_in(cave: Cave, states: States) -> Callable[[Floats], Floats]:
    return states.sensors(cave).likelihoods


def _without(likelihoods: Callable[[Floats], Floats], part: tuple[slice, slice | int], rows: Floats) -> Floats:
    rest = rows.copy()
    rest[part] = np.nan
    return likelihoods(rest)


def _microphone_by_microphone(likelihoods: Callable[[Floats], Floats], rows: Floats) -> Floats:
    product = _without(likelihoods, np.s_[:, readings.MICROPHONES], rows)
    for column in range(readings.MICROPHONES.start, rows.shape[1]):
        reports, picks = np.unique(rows[:, column], return_inverse=True)
        alone = np.full((len(reports), rows.shape[1]), np.nan)
        alone[:, column] = reports
        product *= likelihoods(alone)[picks]
    return product


def _deaf_to_moving(cave: Cave, states: States) -> list[Callable[[Floats], Floats]]:
    moved, stayed = (
        _likelihoods_in(cave, states._replace(last_actions=np.full(len(states.cells), last))) for last in (0, STAY)
    )
    return [moved, lambda rows: moved(rows) + stayed(rows)]


def _cut_off_gps(exact: Forecaster, rows: Floats) -> Floats:
    cave, points = exact.cave, exact.cave.grid.points[exact.states.cells]
    before, after = points, np.array([cave.width, cave.height]) - 1 - points
    sides = np.minimum(before, cave.gps_radius) + 1 + np.minimum(after, cave.gps_radius)
    scaled: Floats = exact.likelihoods(rows) / sides.prod(axis=1)
    return scaled


def _with_swapped_axes(exact: Forecaster) -> Iterator[Forecaster]:
    cave = exact.cave
    # Worked out column by column, and then cut into rows; or the other way round.
    yield replace(exact, layout=lambda forecast: forecast.T.reshape(forecast.shape))
    yield replace(exact, layout=lambda forecast: forecast.reshape(forecast.T.shape).T)
    yield _sensing(exact, lambda rows: exact.likelihoods(np.hstack([rows[:, [1, 0, 3, 2]], rows[:, 4:]])))
    swapped = cave.model_copy(update={"microphones": tuple((y, x) for x, y in cave.microphones)})
    yield _sensing(exact, _likelihoods_in(swapped, exact.states))


def _without_direction(motion: Motion, states: States) -> Iterator[Floats]:
    at_rest = states._replace(last_actions=np.full(len(states.cells), STAY))
    yield or_else_stay(intended_moves(motion, at_rest), states)
    yield or_else_stay(states.open_sides / (states.open_sides.sum(axis=1, keepdims=True) + 1), states)
    yield or_else_stay(np.full(states.open_sides.shape, 0.2), states)

    exact = or_else_stay(intended_moves(motion, states), states)
    # Each square's mean over the last actions that lead to it: in the long run, or all alike.
    for weights in states.start(states.transition(exact), 200) + 1e-300, np.ones(len(exact)):
        by_cell = np.column_stack([np.bincount(states.cells, weights * column) for column in exact.T])
        yield (by_cell / by_cell.sum(axis=1, keepdims=True))[states.cells]

    # It knows whether the Wumpus moved, but not which way.
    moves = np.where(states.open_sides, motion.moving_on / 4, 0.0)
    yield or_else_stay(np.where(states.last_actions[:, None] == STAY, intended_moves(motion, states), moves), states)


def _wrong_at_walls(motion: Motion, states: States) -> Iterator[Floats]:
    rested = states.last_actions[:, None] == STAY
    exact_moves = intended_moves(motion, states)
    exact = or_else_stay(exact_moves, states)
    blind_moves = np.where(rested, (1 - motion.stay) / 4, exact_moves)

    # The probability of a blocked move is lost, or shared by all that is left, or by the other moves.
    lost = np.column_stack([blind_moves * states.open_sides, 1 - blind_moves.sum(axis=1)]).clip(0)
    shared = lost / np.maximum(lost.sum(axis=1, keepdims=True), 1e-300)
    still_open = np.maximum(lost[:, :STAY].sum(axis=1, keepdims=True), 1e-300)
    turned = or_else_stay(lost[:, :STAY] * (blind_moves.sum(axis=1, keepdims=True) / still_open), states)
    bounced = or_else_stay(blind_moves + np.roll(blind_moves * ~states.open_sides, 2, axis=1), states)
    for wrong in lost, shared, turned, bounced:
        yield wrong
        yield np.where(rested, exact, wrong)
    yield or_else_stay(blind_moves, states)


def _other_probabilities(motion: Motion, states: States) -> Iterator[Floats]:
    # The course's motion, in a cave that has its own.
    yield or_else_stay(intended_moves(Motion(), states), states)
    for name, value in motion:
        room = 1 - value if name == "stay" else 1 - motion.moving_on
        for other in max(value - 0.1, 0), value + min(room, 0.1):
            yield or_else_stay(intended_moves(motion.model_copy(update={name: other}), states), states)
