"""A distribution over a grid, drawn in the terminal."""

from collections.abc import Callable, Mapping

import numpy as np
from rich.text import Text

from trackdown.core.arrays import Bools, Floats
from trackdown.core.display.palette import heat
from trackdown.grid import Grid, Point

_GAP = "  "


def heat_map(grid: Grid, probabilities: Floats, marks: Mapping[Point, str], *, columns: int) -> Text:
    """Percentages on a coloured ground, each after its cell's mark. A wide grid gets narrower cells."""
    width = 5 if 5 * grid.width + 3 <= columns else 2

    def label(x: int, y: int) -> str:
        mark, number = marks.get((x, y), ""), _percent(probabilities[y, x])
        return mark + number if width > 2 else mark or number.replace("100", "99")

    return _shaded(grid.is_open, probabilities, label, width)


def compact_heat_map(grid: Grid, probabilities: Floats) -> Text:
    """Percentages alone, as narrow as they stay readable: where one cell has 100, its neighbours have a dot."""
    return _shaded(grid.is_open, probabilities, lambda x, y: _percent(probabilities[y, x]), 3)


def table_of(numbers: Floats) -> Text:
    """Any table of probabilities, right or wrong, as percentages with a decimal."""

    def label(x: int, y: int) -> str:
        percent = 100 * numbers[y, x]
        return "." if percent == 0 else f"{percent:.1f}" if 0 < percent < 9.95 else f"{np.clip(percent, -99, 999):.0f}"

    return _shaded(np.ones(numbers.shape, np.bool_), numbers.clip(0), label, 4)


def side_by_side(panels: Mapping[str, Text], columns: int) -> Text:
    """Panels under their titles, in as few rows as fit."""
    rows: list[list[list[Text]]] = [[]]
    for title, panel in panels.items():
        lines = [Text(title), *panel.split("\n")]
        width = max(line.cell_len for line in lines)
        for line in lines:
            line.pad_right(width - line.cell_len)
        if rows[-1] and sum(each[0].cell_len + len(_GAP) for each in rows[-1]) + width > columns:
            rows.append([])
        rows[-1].append(lines)
    joined = []
    for row in rows:
        height = max(map(len, row))
        filled = [lines + [Text(" " * lines[0].cell_len)] * (height - len(lines)) for lines in row]
        joined += [Text(_GAP).join(parts) for parts in zip(*filled, strict=True)]
    return Text("\n", no_wrap=True, overflow="ignore").join(joined)


def _percent(probability: float) -> str:
    return str(round(100 * probability) or ".")


def _shaded(is_open: Bools, shares: Floats, label: Callable[[int, int], str], width: int) -> Text:
    text = Text(no_wrap=True, overflow="ignore")
    numbered = (x if width > 2 or x % 5 == 0 else "" for x in range(is_open.shape[1]))
    text.append("  " + "".join(f"{x:>{width}}" for x in numbered), "dim")
    for y, shades in enumerate(np.sqrt(shares / (shares.max() or 1))):
        text.append(f"\n{y:<2}", "dim")
        for x, shade in enumerate(shades):
            if not is_open[y, x]:
                text.append(" " + "#" * (width - 1), "grey50")
                continue
            red, green, blue = heat(shade)
            ink = "black" if shade > 0.5 else "grey50" if label(x, y) == "." else "bright_white"
            text.append(f"{label(x, y):>{width}}", f"{ink} on rgb({red},{green},{blue})")
    return text
