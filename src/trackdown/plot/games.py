"""The state graph of a game of two players, on a grid."""

from collections.abc import Callable, Hashable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import MaxNLocator

from trackdown.core.display.palette import DISTINCT
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.mdp import MarkovGame
from trackdown.plot.style import canvas, literal, side_legend

_Place = tuple[float, float]
_MOST_STATES = 500
_STATE: dict[str, Any] = {"marker": "o", "markersize": 13, "markerfacecolor": "white"}
_BETWEEN: dict[str, Any] = {"marker": "o", "markersize": 5}
_END: dict[str, Any] = {"marker": "s", "markersize": 12}
_MOVE: dict[str, Any] = {"color": DISTINCT[0], "linewidth": 1.8}
_REPLY: dict[str, Any] = {"color": DISTINCT[5], "linewidth": 1.8, "linestyle": "--"}
_TRANSITION: dict[str, Any] = {"color": "black", "linewidth": 0.7}


def game_graph(
    game: MarkovGame,
    *,
    place: Callable[[Any], _Place] | None = None,
    players: tuple[str, str] = ("A", "B"),
    ax: Axes | None = None,
) -> Axes:
    """A game's positions on a grid, with an arrow for each move, each reply, and the transition that the two make.

    Parameters
    ----------
    game
        It can have up to 500 states.
    place
        From a position to its ``(x, y)``, with y upwards. By default a position is that pair: the first player's
        field, and the opponent's.
    players
        The names of the first player and of the opponent.
    """
    if len(game.states) > _MOST_STATES:
        raise InputError(f"a graph can show up to {_MOST_STATES} states, and this game has {len(game.states):,}")
    first, second = map(literal, players)
    turns = game.turns()
    moves = [(turn.state, turn.position) for turn in turns]
    replies = [(turn.position, state) for turn in turns for state in turn.replies.values()]
    transitions = [(turn.state, state) for turn in turns for state in turn.replies.values() or [turn.position]]
    ends = [state for state, is_over in zip(game.states, game.uniform.terminal, strict=True) if is_over]
    at = _places([*game.states, *(turn.position for turn in turns)], place)

    ax = canvas(ax, 7.5, 4.8)
    entries = {}
    for label, positions, style in [
        (f"{first} to move", [turn.state for turn in turns], _STATE),
        (f"{second} to move", [position for position, _ in replies], _BETWEEN),
        ("Game over", ends, _END),
    ]:
        if positions:
            (entries[label],) = ax.plot(*zip(*map(at.__getitem__, positions), strict=True), "k", ls="", **style)
    for label, arrows, line in [
        (f"{first}'s move", moves, _MOVE),
        (f"{second}'s move", replies, _REPLY),
        ("Transition", transitions, _TRANSITION),
    ]:
        entries[label] = Line2D([], [], **line)
        for origin, end in dict.fromkeys(arrows):
            _arrow(ax, at[origin], at[end], line)

    if place is None:
        ax.set(xlabel=f"{first}'s field", ylabel=f"{second}'s field")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator(integer=True))
    ax.margins(0.12)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    side_legend(ax, entries=entries)
    return ax


def _places(positions: list[Hashable], place: Callable[[Any], _Place] | None) -> dict[Hashable, _Place]:
    places = {}
    for position in positions:
        try:
            x, y = checks.finite(position if place is None else place(position), "a place").reshape(2)
        except ValueError:
            raise InputError(f"the position {position!r} needs a place (x, y); give `place`, a function") from None
        places[position] = float(x), float(y)
    return places


def _arrow(ax: Axes, origin: _Place, end: _Place, line: dict[str, Any]) -> None:
    """Arrows bend, so that opposite ones stay apart, and a transition more than the move that may be all of it."""
    if origin == end:
        ax.annotate("\N{CLOCKWISE OPEN CIRCLE ARROW}", end, (7, 7), textcoords="offset points", color=line["color"])
        return
    arc = f"arc3,rad={0.17 if line is _TRANSITION else 0.06}"
    head: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 14, "shrinkA": 8, "shrinkB": 8}
    ax.add_patch(FancyArrowPatch(origin, end, connectionstyle=arc, **head, **line))
