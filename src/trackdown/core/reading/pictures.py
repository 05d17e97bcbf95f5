"""Opening a picture, for the readers of plans and of maps."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from trackdown.core.errors import InputError
from trackdown.core.extras import needs_extra
from trackdown.core.storage.files import PathLike

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_PIXELS = 50_000_000
_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".pgm", ".pbm", ".ppm", ".tif", ".tiff", ".webp")


def is_picture(path: PathLike) -> bool:
    """A picture is told by the end of its name."""
    return Path(path).suffix.lower() in _SUFFIXES


@contextmanager
def opened_picture(path: PathLike, extra: str) -> Iterator["Picture"]:
    """The picture, upright as a viewer shows it. Without Pillow, the error names this `extra`."""
    with needs_extra(extra):
        from PIL import Image, ImageOps
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield ImageOps.exif_transpose(picture)
    except Image.DecompressionBombError:
        raise InputError(f"has more than {MAX_PIXELS:,} pixels") from None
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read as a picture ({error})") from None
