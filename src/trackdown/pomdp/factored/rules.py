"""Read what a user gives for a variable: its values, and rules as vectorised functions or tables."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.reading import checks, inputs
from trackdown.core.reading.inputs import TableLike
from trackdown.pomdp.factored.factors import Conditional, Table, compressed
from trackdown.pomdp.factored.variables import Space, Variable
from trackdown.pomdp.memory import VALUE_BYTES, Memory

Rule: TypeAlias = Callable[..., object] | TableLike

# For each number that a rule gives: itself, the arrays that led to it, and the sparse row that it goes into.
_BYTES = 48


def listed_values(name: str, values: object, memory: Memory) -> list[Any]:
    """A variable's values, which must fit into one plain array."""
    if isinstance(values, int | np.integer):
        values = range(checks.whole_number(values, f"the count of {name!r}"))
    if isinstance(values, str | Set | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"the values of {name!r} must be a list in order, or a count, not {values!r:.60}")
    if isinstance(values, range):
        memory.check(f"the variable {name!r}", (values.stop - values.start) // values.step, VALUE_BYTES)
    listed = [each.item() if isinstance(each, np.generic) else each for each in values]
    are_numbers = all(isinstance(each, int | float) and abs(each) <= 2**53 for each in listed)
    if not listed or not (are_numbers or all(isinstance(each, str) for each in listed)):
        raise InputError(
            f"the values of {name!r} must be all numbers or all text, not {listed!r:.60}; "
            "give each part of a compound value a variable of its own"
        )
    return listed


def parent_names(title: str, rule: Rule, parents: Sequence[str] | None) -> list[str]:
    """Those given, or else a function's parameters that have no default."""
    if parents is not None:
        return [parents] if isinstance(parents, str) else list(parents)
    if not callable(rule):
        return []
    try:
        parameters = inspect.signature(rule).parameters.values()
    except ValueError:
        raise InputError(f"{title} needs `parents`, because its function's parameters have no names") from None
    required = [each for each in parameters if each.default is each.empty]
    if any(each.kind not in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) for each in required):
        raise InputError(f"{title} needs `parents`, or a function with one plain parameter for each")
    return [each.name for each in required]


def conditional(title: str, rule: Rule, parents: Space, variable: Variable, memory: Memory) -> Conditional:
    """From a function that gives values or their probabilities, from one value, or from a table of probabilities."""
    memory.check(title, parents.size, _BYTES)
    if callable(rule):
        outcomes = _outcomes(title, _called(title, rule, parents))
    elif np.isscalar(rule) or getattr(rule, "shape", None) == ():
        outcomes = [(rule, 1.0)]
    else:
        memory.check(title, parents.size * variable.size, _BYTES)
        table = _table(title, rule, Space([*parents.variables, variable]))
        return Conditional.of_dense(title, parents, variable, table)

    memory.check(title, parents.size * len(outcomes), _BYTES)
    probabilities = np.empty((parents.size, len(outcomes)))
    columns = np.empty(probabilities.shape, np.int32)
    stray_rows, strays = [], []
    for outcome, (values, probability) in enumerate(outcomes):
        probabilities[:, outcome] = _spread(title, checks.numbers(probability, f"a probability in {title}"), parents)
        values = _as_array(title, values)
        columns[:, outcome] = _spread(title, _positions(values, variable), parents)
        stray_rows.append(np.flatnonzero((columns[:, outcome] < 0) & (probabilities[:, outcome] != 0)))
        strays.append(_spread(title, values, parents)[stray_rows[-1]].astype(object))
    rows = compressed(probabilities, np.maximum(columns, 0), variable.size)
    return Conditional(title, parents, variable, rows, (np.concatenate(stray_rows), np.concatenate(strays)))


def numbers(title: str, rule: Rule, parents: Space, memory: Memory) -> Table:
    """From a function that gives numbers, or from a table of them."""
    memory.check(title, parents.size, _BYTES)
    if not callable(rule):
        return Table(title, parents, _table(title, rule, parents).ravel())
    return Table(title, parents, _spread(title, checks.numbers(_called(title, rule, parents), title), parents))


def flags(title: str, rule: Rule, parents: Space, memory: Memory) -> Table:
    """As `numbers`, for booleans."""
    return Table(title, parents, inputs.flags(numbers(title, rule, parents, memory).entries, title))


class _Texts(np.ndarray[Any, Any]):
    """The values of a variable that has text. Comparing them with any other text is a typing error."""

    variable: Variable | None = None

    def __eq__(self, other: object) -> Any:
        if self.variable is not None and isinstance(other, str):
            self.variable.values.index(other)
        return np.asarray(self) == other

    def __ne__(self, other: object) -> Any:
        return ~(self == other)


def _argument(variable: Variable, parents: Space) -> Array:
    """The variable's values, along its own axis."""
    values = np.array(list(variable.values)).reshape([-1 if each is variable else 1 for each in parents.variables])
    if values.dtype.kind != "U":
        return values
    texts = values.view(_Texts)
    texts.variable = variable
    return texts


def _called(title: str, rule: Callable[..., object], parents: Space) -> object:
    """Its result for all rows. The first and the last are also tried alone, to catch a reduction or a random draw."""
    result = _call(title, rule, [_argument(variable, parents) for variable in parents.variables])
    for corner, part in (0, slice(1)), (-1, slice(-1, None)):
        index = (part,) * len(parents.variables)
        alone = _call(title, rule, [_argument(variable, parents)[index] for variable in parents.variables])
        for whole, own in zip(_arrays_in(result), _arrays_in(alone), strict=False):
            if whole.size and own.size == 1 and _differ(whole.flat[corner], own.flat[0]):
                raise InputError(
                    f"{title}{parents.where(corner % parents.size)} changes when it is called for that alone. It must "
                    "work entry by entry, as np.maximum does and np.max does not, and draw nothing at random"
                )
    return result


def _arrays_in(result: object) -> list[Array]:
    if isinstance(result, Mapping | list | tuple):
        parts = result.values() if isinstance(result, Mapping) else result
        return [array for part in parts for array in _arrays_in(part)]
    return [np.asarray(result)]


def _differ(first: Any, second: Any) -> bool:
    if isinstance(first, np.floating) and isinstance(second, np.floating):
        return not np.isclose(first, second, equal_nan=True)
    return isinstance(first, np.generic) and bool(first != second)


def _call(title: str, rule: Callable[..., object], arguments: list[Array]) -> object:
    try:
        return rule(*arguments)
    except InputError as error:
        raise InputError(f"{title}: {error}") from error
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        raise InputError(
            f"{title} failed ({error}). Its function gets an array for each parent: "
            "use np.where for `if`, and &, | and ~ for `and`, `or` and `not`"
        ) from error


def _outcomes(title: str, result: object) -> list[tuple[Any, Any]]:
    """Pairs of values and their probabilities."""
    if not isinstance(result, Mapping | list | tuple):
        return [(result, 1.0)]
    pairs = list(result.items() if isinstance(result, Mapping) else result)
    if not pairs or not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise InputError(f"{title} must return values, {{value: probability}}, or a list of (values, probability)")
    return pairs


def _as_array(title: str, values: Any) -> Array:
    array = np.asarray(values) if not isinstance(values, list | tuple) else np.asarray(None)
    if array.dtype == object and array.size:
        array = np.array(array.tolist())
    if array.dtype.kind not in "biufU":
        raise InputError(f"{title} must give numbers, booleans or text, in an array or alone, not {values!r:.60}")
    return array


def _positions(values: Array, variable: Variable) -> Ints:
    """Where each of `values` stands among the variable's, or -1."""
    own = np.array(list(variable.values))
    if (own.dtype.kind == "U") != (values.dtype.kind == "U"):
        return np.full(values.shape, -1)
    order = np.argsort(own)
    nearest = order[np.minimum(np.searchsorted(own[order], values), len(own) - 1)]
    return np.where(own[nearest] == values, nearest, -1)


def _spread(title: str, result: Array, parents: Space) -> Array:
    """A function's result, with one entry for each row."""
    fits = result.ndim == len(parents.shape) and all(
        length in (1, size) for length, size in zip(result.shape, parents.shape, strict=True)
    )
    if result.ndim and not fits:
        raise InputError(
            f"{title} must work entry by entry on arrays of shape {parents.shape}, not give {result.shape}"
        )
    return np.broadcast_to(result, parents.shape).ravel()


def _table(title: str, table: object, axes: Space) -> Floats:
    """An array by position, or mappings and frames by label. What a mapping leaves out is 0."""
    array = inputs.array(table, [variable.values for variable in axes.variables], title, fill=0.0)
    if array.shape != axes.shape:
        names = ", ".join(variable.name for variable in axes.variables) or "no parents"
        raise InputError(f"{title} must be a table of shape {axes.shape}, for {names}, not {array.shape}")
    return array
