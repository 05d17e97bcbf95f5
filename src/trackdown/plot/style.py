"""What all pictures share."""

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_DISTINCT = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555"]
RAMP = "viridis"
WALL = "#c8c8c8"


def colours(count: int) -> list[str]:
    """A colour for each of `count` things."""
    if count <= len(_DISTINCT):
        return _DISTINCT[:count]
    return [to_hex(colormaps["viridis"](index / (count - 1))) for index in range(count)]


def canvas(ax: Axes | None, width: float = 8, height: float = 3) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    return ax


def literal(name: object) -> str:
    """A user's name as text that Matplotlib neither reads as mathematics nor hides from a legend."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def side_legend(ax: Axes, title: str | None = None) -> None:
    """A legend beside the picture, where it covers nothing."""
    ax.legend(title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
