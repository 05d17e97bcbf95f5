"""The one reader for what users give over states, actions or symbols: vectors, tables and subsets.

Lists and arrays are read by position. Mappings and pandas objects are read by label, and a label that the model does
not have is refused. The exception is the index 0, 1, 2, ... that pandas puts where nobody gave labels.
A named tuple counts as a mapping if any of its fields is a label.
"""

import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from numbers import Real
from typing import Any, Protocol, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from trackdown.core.arrays import Bools, Floats, Matrix, MatrixLike
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks


class Labelled(Protocol):
    """A mapping, or a pandas `Series` or `DataFrame`."""

    def items(self) -> Iterable[tuple[Any, Any]]:
        """The labels, each with its entry."""


VectorLike: TypeAlias = ArrayLike | Labelled
TableLike: TypeAlias = MatrixLike | Labelled | Sequence[VectorLike]
SubsetLike: TypeAlias = Hashable | Iterable[Hashable] | Labelled

_PLAIN = {float, int, np.float64}


def vector(values: VectorLike, labels: Labels, name: str, *, fill: float | None = None) -> Floats:
    """A new array with one number for each of `labels`. Labels that are left out get `fill`, or are refused."""
    numbers = array(_flattened(values), [labels], name, fill=fill)
    if numbers.shape != (len(labels),):
        raise InputError(f"{name} must list {len(labels)} numbers, one a {labels.kind}, but has shape {numbers.shape}")
    return numbers


def distribution(values: VectorLike, labels: Labels, name: str) -> Floats:
    """A new array with the probability of each of `labels`. Labels that are left out have none."""
    return checks.distribution(arranged(_flattened(values), [labels], name, fill=0.0), name, size=len(labels))


def distributions(values: TableLike, labels: Labels, name: str) -> Floats:
    """An array with a distribution over `labels` in each row. One that is in order already is not copied."""
    given: Any = values
    if checks.is_stochastic(given) and given.shape[1] == len(labels):
        return cast("Floats", given)
    rows = array(values, [None, labels], name, fill=0.0)
    if rows.ndim != 2 or rows.shape[1] != len(labels):
        raise InputError(f"{name} must have rows of {len(labels)} probabilities, but has shape {rows.shape}")
    checks.normalise_rows(rows, lambda row: f"{name}, row {row},")
    return rows


def table(
    values: TableLike, rows: Labels | None, columns: Labels | None, name: str, *, fill: float | None = None
) -> Matrix:
    """A new matrix, sparse if `values` is. A mapping gives rows. An axis without labels is taken as it comes."""
    matrix = checks.matrix(arranged(values, [rows, columns], name, fill=fill), name)
    shape = tuple(size if axis is None else len(axis) for size, axis in zip(matrix.shape, (rows, columns), strict=True))
    if matrix.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {matrix.shape}")
    return matrix


def array(values: object, axes: Sequence[Labels | None], name: str, *, fill: float | None = None) -> Floats:
    """A new dense array whose leading axes follow `axes`. The caller checks its shape."""
    return checks.numbers(arranged(values, axes, name, fill=fill), name)


def arranged(values: object, axes: Sequence[Labels | None], name: str, *, fill: object = None) -> Any:
    """`values` as nested lists, arrays and sparse matrices, with each labelled axis in the order of `axes`.

    The entries may be of any type. Arrays are not copied, and nothing that is read by position is checked for size.
    Labels that are left out get `fill`, and are refused if that is None.
    """
    if not axes or (type(values) is np.ndarray and values.dtype.kind in "fiub"):
        return values
    given = _unwrapped(values) if type(values) is list else _by_field(_unwrapped(values), axes[0])
    if isinstance(given, Mapping):
        axes = _with_own_labels(given, axes)
        entries = [arranged(entry, axes[1:], f"{name}[{key!r}]", fill=fill) for key, entry in given.items()]
        return _in_order(entries, list(given), axes, name, fill)
    if is_pandas(given):
        return _from_pandas(given, axes, name, fill)
    if len(axes) > 1 and isinstance(given, list | tuple) and not _is_plain_table(given):
        inner = _with_own_labels(given, axes)[1:]
        return [arranged(entry, inner, f"{name}[{index}]", fill=fill) for index, entry in enumerate(given)]
    return given


def subset(values: SubsetLike, labels: Labels, name: str) -> Bools:
    """Which of `labels` are meant, from one name, several, or a flag for each: booleans, or 0 and 1."""
    given: Any = _unwrapped(values)
    mask = np.zeros(len(labels), np.bool_)
    if isinstance(given, str) or not isinstance(given, Iterable) or (isinstance(given, tuple) and given in labels):
        mask[labels.index(given)] = True
        return mask
    given = _flattened(given) if is_pandas(given) else given
    listed = _entries(given)
    if isinstance(given, Mapping) or (not isinstance(given, Set | range) and _are_flags(given, listed, labels, name)):
        return flags(vector(cast("VectorLike", given), labels, name, fill=0.0), name)
    mask[[labels.index(entry) for entry in listed]] = True
    return mask


def flags(numbers: Floats, name: str) -> Bools:
    """Numbers as booleans. Anything but 0 and 1 is refused, since it may be a cost or a name."""
    wrong = numbers[(numbers != 0) & (numbers != 1)]
    if wrong.size:
        raise InputError(f"{name} must hold booleans, or 0 and 1, not {wrong[0]:g}")
    return np.asarray(numbers == 1)


def names_on(values: object, axis: int = 0) -> list[Any] | None:
    """The labels that `values` carries along an axis, in order of appearance; None if it is read by position."""
    if type(values) is np.ndarray and values.dtype.kind in "fiub":
        return None
    given: Any = _unwrapped(values) if not isinstance(values, Iterator) else None
    if is_pandas(given) and axis < given.ndim:
        return None if _is_default(given.axes[axis]) else list(given.axes[axis].tolist())
    if axis == 0:
        return list(given) if isinstance(given, Mapping) else None
    if not (isinstance(given, Mapping | list | tuple) or (is_pandas(given) and given.ndim == 1)):
        return None
    found = [names_on(entry, axis - 1) for entry in _entries(given) if type(entry) not in _PLAIN]
    return list(dict.fromkeys(label for labels in found if labels for label in labels)) or None


def agreed_names(
    kind: str, given: Iterable[Hashable] | None, leading: list[Any] | None, *others: list[Any] | None
) -> Iterable[Hashable] | None:
    """The names for a new model: those `given`, or else those of its `leading` table, or else of its other parts.

    The labels come from `names_on`. Labels that are 0, 1, 2, ... in some order are indices, and name nothing.
    """
    if given is not None:
        if isinstance(given, set | frozenset):
            raise InputError(f"the {kind}s must be a list of names, in order, not a {type(given).__name__}")
        return list(given) if isinstance(given, Iterator) else given
    found = [leading] if leading else [labels for labels in others if labels]
    named = [labels for labels in found if set(labels) != set(range(len(labels)))]
    if any(labels != named[0] for labels in named):
        raise InputError(f"the parts label the {kind}s differently, and one has no labels; give `{kind}s` in its order")
    return named[0] if named else None


def positions(names: Sequence[Any], labels: Labels, name: str) -> list[int]:
    """Where each of `names` stands in `labels`. A CSV file's header makes text of numbers, so text matches too."""
    if all(each in labels for each in names):
        places = [labels.index(each) for each in names]
    else:
        spellings = {_spelling(label): index for index, label in enumerate(labels)}
        if len(spellings) < len(labels):
            spellings = {}
        unknown = [each for each in names if each not in labels and _spelling(each) not in spellings]
        if unknown:
            raise InputError(f"{name} has the unknown {labels.kind} {unknown[0]!r}; the {labels.kind}s are {labels}")
        places = [labels.index(each) if each in labels else spellings[_spelling(each)] for each in names]
    if len(set(places)) < len(places):
        raise InputError(f"{name} has {labels.describe(Counter(places).most_common(1)[0][0])} twice")
    return places


def _unwrapped(values: object) -> Any:
    """Rarer containers as the common ones that say the same."""
    given: Any = values
    if isinstance(given, np.ndarray):
        if given.dtype.names:
            return [dict(zip(given.dtype.names, record, strict=True)) for record in given.tolist()]
        return given.tolist() if given.dtype == object else given
    if isinstance(given, Iterator | ValuesView):
        return list(given)
    if hasattr(given, "to_dicts"):  # polars
        return given.to_dicts()
    if hasattr(given, "dims") and hasattr(given, "to_pandas") and given.ndim in (1, 2):  # xarray
        return given.to_pandas()
    return given


def _by_field(values: Any, labels: Labels | None) -> Any:
    """A named tuple or a record as a mapping, if its fields name `labels` and are not made up, as _0 is."""
    fields = values.dtype.names if isinstance(values, np.void) else getattr(values, "_fields", None)
    if fields and labels is not None and any(field in labels for field in fields):
        return dict(zip(fields, values, strict=True))
    return values


def is_pandas(values: object) -> bool:
    """Whether it is a `Series` or a `DataFrame`, without importing pandas."""
    return hasattr(values, "reindex") and hasattr(values, "axes")


def _is_default(index: Any) -> bool:
    return type(index).__name__ == "RangeIndex" and index.start == 0 and index.step == 1


def _is_plain_table(rows: Sequence[Any]) -> bool:
    return all(type(row) in _PLAIN or (type(row) is list and row and type(row[0]) in _PLAIN) for row in rows)


def _entries(values: Any) -> list[Any]:
    if isinstance(values, Mapping):
        return list(values.values())
    return list(values.tolist() if hasattr(values, "tolist") else values)


def _flattened(values: Any) -> Any:
    """A table of one row or one column as a vector."""
    shape: tuple[int, ...] = getattr(values, "shape", ())
    if len(shape) != 2 or 1 not in shape:
        return values
    if is_pandas(values):
        return values.iloc[:, 0] if shape[1] == 1 else values.iloc[0]
    return checks.numbers(values, "a vector").reshape(-1) if sparse.issparse(values) else np.ravel(values)


def _with_own_labels(values: Any, axes: Sequence[Labels | None]) -> list[Labels | None]:
    """`axes`, where inner ones without labels take those of the entries, so that these agree with each other."""
    completed = list(axes)
    for axis in range(1, len(axes)):
        if axes[axis] is None and (names := names_on(values, axis)):
            completed[axis] = Labels("label", len(names), names)
    return completed


def _from_pandas(given: Any, axes: Sequence[Labels | None], name: str, fill: object) -> Any:
    cells = given.to_numpy()
    if given.ndim == 1 and len(axes) > 1 and cells.dtype == object:
        entries = arranged(list(cells), [None, *axes[1:]], name, fill=fill)
        return _in_order(entries, _index_names(given.index, axes[0], name), axes, name, fill)
    for axis, (index, labels) in enumerate(zip(given.axes, axes, strict=False)):
        names = _index_names(index, labels, name)
        if names is not None and labels is not None:
            sources = _sources(names, labels, name, fill)
            if -1 in sources:
                padding = np.full_like(cells.take([0], axis), fill, dtype=object)
                cells = np.concatenate([cells.astype(object), padding], axis)
            cells = cells.take(sources, axis)
    return cells


def _index_names(index: Any, labels: Labels | None, name: str) -> list[Any] | None:
    """The labels of a pandas axis, or None if it is to be read by position."""
    if labels is None or not _is_default(index):
        return list(index.tolist())
    numbered = all(number in labels for number in index)
    if len(index) != len(labels):
        return list(index) if numbered and len(index) else None
    if numbered and labels.named and list(labels) != list(index):
        raise InputError(
            f"{name} has the index 0 to {len(index) - 1}, which may mean positions or the {labels.kind}s {labels}; "
            "pass its `to_numpy()` for positions, or a mapping for labels"
        )
    return None


def _in_order(
    entries: list[Any], names: list[Any] | None, axes: Sequence[Labels | None], name: str, fill: object
) -> list[Any]:
    if names is None or axes[0] is None:
        return entries
    sources = _sources(names, axes[0], name, fill)
    if -1 in sources:
        shape = [len(labels) for labels in axes[1:] if labels is not None]
        entries = [*entries, np.full(shape, fill) if shape else fill]
    return [entries[source] for source in sources]


def _sources(names: list[Any], labels: Labels, name: str, fill: object) -> list[int]:
    """For each of `labels`, its place among `names`, or -1."""
    sources = [-1] * len(labels)
    for source, place in enumerate(positions(names, labels, name)):
        sources[place] = source
    if fill is None and len(names) < len(labels):
        raise InputError(f"{name} has nothing for {labels.describe(sources.index(-1))}")
    return sources


def _are_flags(given: Any, listed: list[Any], labels: Labels, name: str) -> bool:
    """Whether a list is a mask, and not a list of names."""
    if not listed or not all(isinstance(entry, Real | np.bool_) and entry in (0, 1) for entry in listed):
        return False
    booleans = all(isinstance(entry, bool | np.bool_) for entry in listed)
    could_be_names = len(set(listed)) == len(listed) and all(
        entry in labels and isinstance(labels[labels.index(entry)], bool) == booleans for entry in listed
    )
    if not could_be_names:
        return booleans or len(listed) == len(labels) or names_on(given) is not None
    if len(listed) == len(labels):
        raise InputError(
            f"{name} is {listed}, which may be a mask or a list of {labels.kind}s; "
            f"pass a mapping to booleans, or a set of {labels.kind}s"
        )
    return False


def _spelling(label: object) -> str:
    return unicodedata.normalize("NFC", str(label))
