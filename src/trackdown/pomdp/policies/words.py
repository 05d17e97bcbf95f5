"""A POMDP's names, numbers and beliefs as people read them."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.display.words import counted, printable
from trackdown.core.labels import Labels
from trackdown.pomdp.factored.marginals import marginals
from trackdown.pomdp.factored.variables import combinations
from trackdown.pomdp.model import POMDP

_MOST_STATES_NAMED, _MOST_LISTED = 3, 4
_Marginals: TypeAlias = dict[str, dict[Hashable, float]]


def name(labels: Labels, index: int) -> str:
    """An item's name, on one line. One that has none is called such as "action 2"."""
    return printable(labels[index]) if labels.named else labels.describe(index)


def any_of(labels: Labels, indices: Iterable[int], most: int = _MOST_LISTED) -> str:
    """Such as "red, green or blue", or "2 or 5". Of more than `most`, the last ones are only counted."""
    names = [printable(labels[index]) for index in indices]
    if len(names) > most:
        names[most - 1 :] = [counted(len(names) - most + 1, "other")]
    return f"{', '.join(names[:-1])} or {names[-1]}" if len(names) > 1 else names[0]


def number(value: float) -> str:
    """Four digits, or all of those before the point."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"


def percent(probability: float) -> str:
    """In whole percent. Only what is certain is called 100%."""
    if probability < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= probability < 1 - 1e-12 else f"{probability:.0%}"


def variables(model: POMDP) -> list[str]:
    """The names of the state variables, if there are several."""
    names = combinations(model.states)
    listed = [] if names is None else [variable.name for variable in names.space.variables]
    return listed if len(listed) > 1 else []


def changes(names: Sequence[str], before: Any, now: Any) -> str:
    """Such as "x=2, rock=bad": the variables in which one state differs from the one before it."""
    if not isinstance(now, tuple):
        return printable(now)
    changed = [f"{name}={value}" for name, old, value in zip(names, before, now, strict=True) if value != old]
    return printable(", ".join(changed)) or "-"


def beliefs_in_words(model: POMDP, beliefs: Sequence[Floats]) -> list[str]:
    """A few words for each belief of a run: by variable if the states have several, and else by state."""
    if not variables(model):
        return [belief_in_words(model.states, belief) for belief in beliefs]
    laws = [marginals(model, belief) for belief in beliefs]
    return [_variables_in_words(laws[0], before, now) for before, now in zip(laws[:1] + laws, laws, strict=False)]


def _variables_in_words(first: _Marginals, before: _Marginals, now: _Marginals) -> str:
    """Such as "rock=good 90%": the likeliest value of the variables in doubt. Those with news come first."""

    def change(variable: str) -> list[float]:
        """In the last step, and in the whole run."""
        moved = [
            [abs(share - old[variable].get(value, 0)) for value, share in now[variable].items()]
            for old in (before, first)
        ]
        return [round(max(each), 9) for each in moved]

    in_doubt = [variable for variable, law in now.items() if law and max(len(law), len(before[variable])) > 1]
    parts = []
    for variable in sorted(in_doubt, key=change, reverse=True)[:_MOST_STATES_NAMED]:
        value, share = max(now[variable].items(), key=lambda entry: round(entry[1], 12))
        parts.append(f"{printable(variable)}={printable(value)} {percent(share)}")
    return ", ".join(parts + ["..."] * (len(in_doubt) > len(parts))) or "sure of every variable"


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
