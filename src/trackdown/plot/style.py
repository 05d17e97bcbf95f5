"""What all pictures share."""

from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from trackdown.core.display.palette import DISTINCT
from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike, replacing

RAMP = "viridis"
WALL = "#c8c8c8"


def colours(count: int) -> list[str]:
    """A colour for each of `count` things."""
    if count <= len(DISTINCT):
        return DISTINCT[:count]
    return [to_hex(colormaps[RAMP](index / (count - 1))) for index in range(count)]


def canvas(ax: Axes | None, width: float = 8, height: float = 3) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(width, height), layout="compressed")
    return ax


def literal(name: object) -> str:
    """A user's name as text that Matplotlib neither reads as mathematics nor hides from a legend."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def side_legend(ax: Axes, title: str | None = None, entries: dict[str, Any] | None = None) -> None:
    """A legend beside the picture, where it covers nothing. Its `entries` are by default those of `ax`."""
    chosen = () if entries is None else (list(entries.values()), list(entries))
    ax.legend(*chosen, title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def picture_format(path: PathLike) -> str:
    """The format that a file's name ends in."""
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"{path}: the name must end in a picture format, such as .png, .svg or .pdf")
    return kind


def save(ax: Axes | Figure, path: PathLike) -> None:
    """Write a figure, or that of `ax`, in the format that the name ends in, and close it."""
    from matplotlib import pyplot

    figure: Any = ax.figure
    try:
        kind = picture_format(path)
        with replacing(path) as file:
            figure.savefig(file, format=kind, dpi=130, bbox_inches="tight")
    finally:
        pyplot.close(figure)
