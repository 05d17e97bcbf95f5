"""Plans that come as squares: pictures, text and Moving AI maps."""

import numpy as np

from trackdown.core.arrays import Bools
from trackdown.core.reading.pictures import is_picture, opened_picture
from trackdown.core.storage.files import PathLike
from trackdown.grid import read_map


def read_squares(path: PathLike) -> Bools:
    """Which of a file's squares are open, by row from the top. In a picture, dark is blocked."""
    return _read_picture(path) if is_picture(path) else read_map(path)[0].is_open


def _read_picture(path: PathLike) -> Bools:
    with opened_picture(path, "track") as picture:
        if picture.mode.startswith("I"):
            return np.asarray(np.asarray(picture) >= np.asarray(picture).max() / 2)
        grey, alpha = np.moveaxis(np.asarray(picture.convert("RGBA").convert("LA")), -1, 0)
        return np.asarray((grey >= 128) | (alpha < 128))
