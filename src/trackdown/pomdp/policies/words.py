"""A POMDP's names, numbers and beliefs as people read them."""

from collections.abc import Iterable

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.display.words import counted, printable
from trackdown.core.labels import Labels

_MOST_STATES_NAMED, _MOST_LISTED = 3, 4


def name(labels: Labels, index: int) -> str:
    """An item's name, on one line. One that has none is called such as "action 2"."""
    return printable(labels[index]) if labels.named else labels.describe(index)


def any_of(labels: Labels, indices: Iterable[int], most: int = _MOST_LISTED) -> str:
    """Such as "red, green or blue", or "observation 2 or 5". Of more than `most`, the last ones are only counted."""
    names = [printable(labels[index]) for index in indices]
    if len(names) > most:
        names[most - 1 :] = [counted(len(names) - most + 1, "other")]
    listed = f"{', '.join(names[:-1])} or {names[-1]}" if len(names) > 1 else names[0]
    return listed if labels.named else f"{labels.kind} {listed}"


def number(value: float) -> str:
    """Four digits, or all of those before the point."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"


def percent(probability: float) -> str:
    """In whole percent. Only what is certain is called 100%."""
    if probability < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= probability < 1 - 1e-12 else f"{probability:.0%}"


def belief_in_words(states: Labels, belief: Floats) -> str:
    """Such as "left 85%, right 15%": the likeliest states, and a count of the rest."""
    held = np.flatnonzero(belief)
    if len(held) == 1:
        return f"surely {name(states, held[0])}"
    if len(held) > _MOST_STATES_NAMED and np.ptp(belief[held]) < 1e-3 * belief.max():
        return f"{len(held):,} states, equally likely"
    # Rounding must not shuffle states that are tied.
    ranked = held[np.argsort(-belief[held].round(12), kind="stable")]
    named = len(held) if len(held) <= _MOST_STATES_NAMED else _MOST_STATES_NAMED - 1
    parts = [f"{name(states, state)} {percent(belief[state])}" for state in ranked[:named].tolist()]
    if len(held) > named:
        parts.append(f"{len(held) - named:,} others {percent(belief[ranked[named:]].sum())}")
    return ", ".join(parts)
