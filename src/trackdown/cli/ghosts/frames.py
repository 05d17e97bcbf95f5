"""A ghost hunt as a terminal picture."""

from rich.text import Text

from trackdown.core.arrays import Floats
from trackdown.core.display.words import counted
from trackdown.ghosts import Game, belief_colours, ghost_colour


def frame(title: str, game: Game, beliefs: Floats, *, reveal: bool) -> Text:
    """Beliefs are colours, and also marks for a terminal without colours. `reveal` numbers the ghosts' true cells."""
    grid = game.rules.maze.grid
    text = Text(no_wrap=True, overflow="ignore")
    text.append(f"{title}: round {game.rounds}, score {game.score}\n", "bold")
    colours = belief_colours(grid, beliefs).tolist()
    probabilities = grid.spread(beliefs[:, :-1].max(axis=0))
    marks = {
        grid.point(cell): str(ghost + 1) for ghost, cell in enumerate(game.ghosts) if reveal and cell != game.rules.jail
    }
    marks[grid.point(game.view.hunter)] = "P"
    for y, row in enumerate(colours):
        for x, (red, green, blue) in enumerate(row):
            ground = f"rgb({red},{green},{blue})"
            if (x, y) in marks:
                text.append(f"{marks[x, y]:<2.2}", f"bold {'black' if green > 110 else 'bright_white'} on {ground}")
            else:
                shade = "::" if probabilities[y, x] > 0.1 else ". " if probabilities[y, x] > 0.02 else "  "
                text.append(shade if grid.is_open[y, x] else "##", f"{ground} on {ground}")
        text.append("\n")
    text.append(_legend(reveal=reveal), "dim")
    text.append("Readings: ")
    for ghost, reading in enumerate(game.view.readings):
        text.append(f"ghost {ghost + 1}: {'caught' if reading is None else reading}   ", ghost_colour(ghost))
    if game.over:
        ending = "All caught" if game.won else "Stopped at the cap"
        text.append(f"\n{ending} after {counted(game.rounds, 'round')}.", "bold")
    return text


def _legend(*, reveal: bool) -> str:
    figures = "P the hunter   " + "1 2 ... where the ghosts truly are   " * reveal + "grey or ## a wall"
    return f"{figures}\nBelief: a ghost's colour, brighter where likelier (plain: . over 2%, :: 10%)\n"
