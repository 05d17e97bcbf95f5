"""Tables that are already in memory."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from trackdown.core.errors import InputError
from trackdown.core.tables.headers import Schema, distinct
from trackdown.core.tables.table import Table, as_text

_FORMS = "a path, an open file, a data frame, a mapping of columns, records, or rows below a row of names"


def from_container(data: object, schema: Schema) -> Table:
    """A table of our own, with rows numbered from 0 and with all that its index said as columns."""
    try:
        frame = _frame(data)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"this is no table ({error}); give {_FORMS}") from None
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None:
        frame = _with_index(frame, schema)
    frame = frame.reset_index(drop=True).infer_objects()
    written = [as_text(name) for name in frame.columns]
    frame.columns = names = distinct(schema.recognise(written))
    if missing := schema.missing_from(names):
        raise schema.no_column(missing[0], f"the columns are {', '.join(written)[:80] or 'none'}")
    return Table(frame, written=dict(zip(names, written, strict=True))).without_empty_rows()


def is_record(item: object) -> bool:
    """Whether this is one row whose cells have names."""
    if isinstance(item, Mapping):
        return not any(map(pd.api.types.is_list_like, item.values()))
    return isinstance(item, pd.Series | np.void) or hasattr(item, "_asdict")


def _frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series) and data.name is not None:
        return data.to_frame()
    if hasattr(data, "to_pandas"):
        return pd.DataFrame(data.to_pandas())
    if isinstance(data, Mapping):
        return pd.DataFrame([data] if data and is_record(data) else dict(data))
    if isinstance(data, np.ndarray) and data.dtype.names:
        return pd.DataFrame({name: np.atleast_1d(data[name]) for name in data.dtype.names})
    if not isinstance(data, Iterable) or isinstance(data, bytes):
        raise InputError(f"a table must be {_FORMS}, not {type(data).__name__}")
    rows = [_by_name(row) for row in data]
    if all(isinstance(row, dict) for row in rows):
        return pd.DataFrame(rows)
    if not all(isinstance(row, Sequence | np.ndarray) and not isinstance(row, str | bytes) for row in rows):
        raise InputError(f"a table must be {_FORMS}, and its rows all of one kind")
    return pd.DataFrame([list(row) for row in rows[1:]], columns=list(rows[0]))


def _by_name(row: Any) -> Any:
    if isinstance(row, np.void) and row.dtype.names:
        return {name: row[name] for name in row.dtype.names}
    if hasattr(row, "_asdict"):
        return dict(row._asdict())
    return dict(row) if hasattr(row, "keys") else row


def _with_index(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """An index is a column too, unless it only numbers the rows."""
    index, frame = frame.index, frame.reset_index(drop=True)
    for level, name in enumerate(index.names):
        labels = index.get_level_values(level)
        if name is None:
            # Without a name, it is the first column that is missing, if it holds what that one would.
            missing = schema.missing_from(schema.recognise(list(frame.columns)))
            if missing and (labels.dtype.kind in "mM" if missing[0] == "time" else labels.inferred_type == "string"):
                name = schema.aliases[missing[0]][0]
            elif level < index.nlevels - 1:
                name = f"index level {level}"  # The keys of pd.concat.
        elif labels.is_unique and schema.recognise([name])[0] not in schema.aliases:
            continue
        if name is not None and name not in frame.columns:
            frame[name] = labels
    return frame
