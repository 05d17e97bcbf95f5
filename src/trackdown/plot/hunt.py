"""Pictures of a ghost hunt, and animations."""

from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike, replacing
from trackdown.ghosts import Game, belief_colours, ghost_colour

_CAPTION = 26


def hunt_frame(game: Game, beliefs: Floats) -> Array:
    """The maze with each ghost's belief in its colour, the ghosts as discs and the hunter as a white square."""
    grid, beliefs = game.rules.maze.grid, game.rules.check_beliefs(beliefs)
    size = int(np.clip(640 // max(grid.width, grid.height), 4, 28))
    picture = Image.new("RGB", (max(grid.width * size, 330), grid.height * size + _CAPTION))
    picture.paste(Image.fromarray(belief_colours(grid, beliefs).repeat(size, axis=0).repeat(size, axis=1)))
    pen = ImageDraw.Draw(picture)

    def box(cell: int) -> list[float]:
        x, y = grid.point(cell)
        return [(x + 0.15) * size, (y + 0.15) * size, (x + 0.85) * size, (y + 0.85) * size]

    for ghost in np.flatnonzero(game.ghosts != game.rules.jail).tolist():
        pen.ellipse(box(game.ghosts[ghost]), fill=ghost_colour(ghost), outline="white", width=max(1, size // 12))
    pen.rectangle(box(game.view.hunter), fill="white", outline="black")
    caption = f"Round {game.rounds}    caught {game.caught} of {game.rules.n_ghosts}    score {game.score}"
    pen.text((8, grid.height * size + 5), caption, fill="white", font_size=14)
    return np.asarray(picture)


def save_gif(frames: Iterable[Array], path: PathLike, *, seconds: float = 0.2) -> None:
    """Write (height, width, 3) frames as an animation that loops, with `seconds` for each."""
    if not str(path).lower().endswith(".gif"):
        raise InputError(f"{path}: the name of an animation must end in .gif")
    pictures = (Image.fromarray(frame).quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    if (first := next(pictures, None)) is None:
        raise InputError(f"{path}: there are no frames to save")
    with replacing(path) as file:
        first.save(file, "GIF", save_all=True, append_images=pictures, duration=1000 * seconds, loop=0, optimize=False)
