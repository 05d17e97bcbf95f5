"""How results show themselves: as a data frame, and as a table in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from html import escape
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from trackdown.core.extras import needs_extra

if TYPE_CHECKING:
    from pandas import DataFrame, Index

_MOST_SHOWN = 20


class Tabular(ABC):
    """A result that a notebook shows as its `repr`, above the first and last rows of its table."""

    __slots__ = ()

    @abstractmethod
    def to_frame(self) -> "DataFrame":
        """The result as a table, with the model's labels. It needs pandas, from the extra `tables`."""

    def _repr_html_(self) -> str | None:
        if find_spec("pandas") is None:
            return None
        table = self.to_frame().to_html(max_rows=_MOST_SHOWN, max_cols=_MOST_SHOWN)
        return f"<p><code>{escape(repr(self))}</code></p>{table}"


def frame(columns: Mapping[Any, Any], rows: Iterable[Hashable], name: str) -> "DataFrame":
    """A data frame of named `columns`, whose index is called `name`."""
    with needs_extra("tables"):
        import pandas as pd
    return pd.DataFrame(dict(enumerate(columns.values())), index(rows, name)).set_axis(index(columns), axis=1)


def index(labels: Iterable[Hashable], name: str | None = None) -> "Index":
    """Labels as an axis of a data frame. A tuple, such as a point, stays one label."""
    with needs_extra("tables"):
        import pandas as pd
    return pd.Index(labels if isinstance(labels, range) else list(labels), name=name, tupleize_cols=False)
