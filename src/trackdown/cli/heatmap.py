"""A distribution over a grid, drawn in the terminal."""

from collections.abc import Mapping

import numpy as np
from rich.text import Text

from trackdown.core.arrays import Floats
from trackdown.core.display.palette import heat
from trackdown.grid import Grid, Point


def heat_map(grid: Grid, chances: Floats, marks: Mapping[Point, str], *, columns: int) -> Text:
    """Percentages on a coloured ground, each after its cell's marks. A wide grid gets narrower cells."""
    width = 6 if 6 * grid.width + 3 <= columns else 2
    text = Text(no_wrap=True, overflow="ignore")
    text.append(
        "   " + "".join(f"{x:>5} " if width > 2 else f"{x if x % 5 == 0 else '':>2}" for x in range(grid.width)), "dim"
    )
    for y, shades in enumerate(np.sqrt(chances / chances.max())):
        text.append(f"\n{y:>2} ", "dim")
        for x, shade in enumerate(shades):
            if not grid.is_open[y, x]:
                text.append("#" * width, "grey50")
                continue
            mark = marks.get((x, y), "")
            percent = round(100 * chances[y, x])
            number = str(percent) if percent else "."
            label = f"{mark + number:>5} " if width > 2 else f"{(mark or number)[:2]:>2}"
            red, green, blue = heat(shade)
            ink = "black" if shade > 0.5 else "bright_white" if percent or mark else "grey50"
            text.append(label, f"{'bold ' if mark else ''}{ink} on rgb({red},{green},{blue})")
    return text
