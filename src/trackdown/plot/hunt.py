"""Pictures of a ghost hunt, and animations."""

from collections.abc import Iterable
from functools import cache
from math import ceil

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike, replacing
from trackdown.ghosts import Game, belief_colours, ghost_colour
from trackdown.grid import Grid

_LINE = 20
_MARGIN = 8
_LEAST_WIDTH = 400
_KEY_WIDTH = 130
_LISTED_GHOSTS = 8
_RAMP = 60


def hunt_frame(game: Game, beliefs: Floats) -> Array:
    """The maze with each ghost's belief in its colour, the ghosts as discs and the hunter as a white square.

    Below it are the round, the score and a legend.
    """
    grid, beliefs = game.rules.maze.grid, game.rules.check_beliefs(beliefs)
    size = int(np.clip(640 // max(grid.width, grid.height), 4, 28))
    width = max(grid.width * size, _LEAST_WIDTH)
    legend = _legend(game, width)
    picture = Image.new("RGB", (width, grid.height * size + legend.height))
    picture.paste(legend, (0, grid.height * size))
    picture.paste(Image.fromarray(belief_colours(grid, beliefs).repeat(size, axis=0).repeat(size, axis=1)))
    pen = ImageDraw.Draw(picture)

    def box(cell: int) -> list[float]:
        x, y = grid.point(cell)
        return [(x + 0.15) * size, (y + 0.15) * size, (x + 0.85) * size, (y + 0.85) * size]

    for ghost in np.flatnonzero(game.ghosts != game.rules.jail).tolist():
        pen.ellipse(box(game.ghosts[ghost]), fill=ghost_colour(ghost), outline="white", width=max(1, size // 12))
    pen.rectangle(box(game.view.hunter), fill="white", outline="black")
    return np.asarray(picture)


def _legend(game: Game, width: int) -> Image.Image:
    """The state of the game, what the marks mean, and the first ghosts' colours and readings."""
    readings, columns = game.view.readings[:_LISTED_GHOSTS], (width - _MARGIN) // _KEY_WIDTH
    legend = Image.new("RGB", (width, _LINE * (2 + ceil(len(readings) / columns)) + _MARGIN))
    pen, font = ImageDraw.Draw(legend), _font()

    def key(x: int, line: int, words: str, span: int = 12) -> list[int]:
        """Write the words, and return the box before them."""
        x, y = x + _MARGIN, line * _LINE + _MARGIN
        pen.text((x + span + 5, y - 2), words, fill="white", font=font)
        return [x, y, x + span, y + 12]

    caption = f"Round {game.rounds}    caught {game.caught} of {game.rules.n_ghosts}    score {game.score}"
    pen.text((_MARGIN, _MARGIN - 2), caption, fill="white", font=font)
    pen.rectangle(key(0, 1, "hunter"), fill="white")
    pen.ellipse(key(75, 1, "true ghost"), outline="white", width=2)
    left, top, _, bottom = key(170, 1, "belief, from low to high", _RAMP)
    for x, colour in enumerate(_ramp()):
        pen.line([left + x, top, left + x, bottom], fill=colour)
    for ghost, reading in enumerate(readings):
        line, column = divmod(ghost, columns)
        words = f"ghost {ghost + 1}: " + ("caught" if reading is None else f"reads {reading}")
        pen.ellipse(key(column * _KEY_WIDTH, 2 + line, words), fill=ghost_colour(ghost))
    return legend


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(13)


@cache
def _ramp() -> list[tuple[int, ...]]:
    """The shades of the first ghost's belief."""
    beliefs = np.append(np.linspace(0, 1, _RAMP) ** 2, 0)[None]
    return list(map(tuple, belief_colours(Grid(np.ones((1, _RAMP), np.bool_)), beliefs)[0].tolist()))


def save_gif(frames: Iterable[Array], path: PathLike, *, seconds: float = 0.2) -> None:
    """Write (height, width, 3) frames as an animation that loops, with `seconds` for each."""
    if not str(path).lower().endswith(".gif"):
        raise InputError(f"{path}: the name of an animation must end in .gif")
    pictures = (Image.fromarray(frame).quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    if (first := next(pictures, None)) is None:
        raise InputError(f"{path}: there are no frames to save")
    with replacing(path) as file:
        first.save(file, "GIF", save_all=True, append_images=pictures, duration=1000 * seconds, loop=0, optimize=False)
