"""One round of a ghost's filter: as it should be, and with each of the usual mistakes."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.ghosts.world.game import View
from trackdown.ghosts.world.maze import MOVES
from trackdown.ghosts.world.rules import Rules, mechanics_of

Reference: TypeAlias = Literal["exact", "hints"]

UPDATE_MISTAKES = {
    "half of the hunter's cell": (
        "The hunter's cell is ruled out after the ghosts' move, but not before it. A ghost that the hunter stepped "
        "on was caught, and never moved. Rule the cell out both times, or neither."
    ),
    "a move before the first reading": "In round 0 no ghost has moved yet. Only weigh the prior by the reading.",
    "the reading before the move": "The reading is of where the ghost is now. Move the belief first, then weigh it.",
    "no move": "The belief stays where it was. From round 1 on, move it by the ghost's law before weighing it.",
    "no reading": "The belief moves, but the reading changes nothing. Multiply each cell by the reading's probability.",
    "no memory": "Each belief rests on the last reading alone. Multiply the likelihood by the belief that you had.",
    "the move backwards": (
        "A cell gets its neighbours' beliefs times its own probabilities of moving to them. It must get them times "
        "their probabilities of moving to it, which differ beside walls."
    ),
    "ghosts that never stay": "Staying is one of a ghost's legal moves.",
    "the wrong kind of ghost": "The belief moves as for random ghosts. Use rules.move_probabilities.",
    "the hunter's last cell in the move": "The hunter moves first, so the ghosts react to its new cell, view.hunter.",
    "the hunter's last cell in the reading": "The reading is taken from the hunter's new cell, view.hunter.",
    "the distance through the maze": "The sensor measures the Manhattan distance, straight through the walls.",
    "readings below 0": (
        "A reading is never below 0, so a reading of 0 has the probability of every error that reaches 0 or less."
    ),
}
"""What to tell the author of a filter that each of these fits."""


def updated(rules: Rules, before: Floats, views: Sequence[View], reference: Reference, mistake: str = "") -> Floats:
    """What the last of `views` makes of the beliefs `before`, of shape (runs, ghosts, cells). Not normalised."""
    moved = predicted(rules, before, views, reference, mistake)
    return moved if mistake == "the reading before the move" else moved * likelihoods(rules, views, reference, mistake)


def predicted(rules: Rules, before: Floats, views: Sequence[View], reference: Reference, mistake: str = "") -> Floats:
    """The beliefs after the ghosts' move, and before their readings."""
    beliefs = np.ones_like(before) if mistake == "no memory" else before.copy()
    if reference == "exact" and len(views) > 1 and mistake not in ("half of the hunter's cell", "no memory"):
        beliefs[..., views[-1].hunter] = 0
    if mistake == "the reading before the move":
        beliefs *= likelihoods(rules, views, reference)
    if mistake in ("no move", "no memory") or (len(views) == 1 and mistake != "a move before the first reading"):
        return beliefs

    hunter = views[-2:][0].hunter if mistake == "the hunter's last cell in the move" else views[-1].hunter
    targets = rules.maze.targets
    law = rules.move_probabilities(hunter, np.arange(rules.jail))
    if mistake == "the wrong kind of ghost":
        law = (targets >= 0) / (targets >= 0).sum(axis=1, keepdims=True)
    if mistake == "ghosts that never stay" and rules.kind != "stationary":
        law[:, MOVES.index("stay")] = 0
        law /= law.sum(axis=1, keepdims=True)
    after = np.zeros_like(beliefs)
    for move in range(len(MOVES)):
        sources = np.flatnonzero(targets[:, move] >= 0)
        ends = targets[sources, move]
        giving, taking = (ends, sources) if mistake == "the move backwards" else (sources, ends)
        after[..., taking] += beliefs[..., giving] * law[sources, move]
    return after


def likelihoods(rules: Rules, views: Sequence[View], reference: Reference, mistake: str = "") -> Floats:
    """Of each ghost's last reading, on each cell."""
    _, sensor = mechanics_of(rules)
    hunter = views[-2:][0].hunter if mistake == "the hunter's last cell in the reading" else views[-1].hunter
    distances = rules.maze.steps_from(hunter) if mistake == "the distance through the maze" else rules.manhattan(hunter)
    readings = np.array([reading or 0 for reading in views[-1].readings])[:, None]
    if mistake == "no reading":
        table = np.ones((rules.n_ghosts, rules.jail))
    elif mistake == "readings below 0":
        table = sensor.error_probabilities(readings - distances)
    else:
        table = sensor.reading_probabilities(readings, distances)
    if reference == "exact":
        table[:, views[-1].hunter] = 0
    return table


def normalised(weights: Floats) -> Floats:
    """Each row divided by its sum. One that is all zero stays so."""
    totals = weights.sum(axis=-1, keepdims=True)
    return np.asarray(weights / np.where(totals > 0, totals, 1))
