"""Read columns of covariates as the terms of a linear predictor.

A column of numbers is one term, standardised by the mean and standard deviation that it had when the model was fitted.
A column of names is a term for each name but the first, which is 1 where a row has that name.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from numbers import Real

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats
from trackdown.core.errors import InputError
from trackdown.hmm.reading.containers import is_blank
from trackdown.hmm.reading.rows import Table

_MOST_LEVELS, _MOST_NUMERALS = 50, 10


@dataclass(frozen=True)
class Covariate:
    """How a column enters a model: as ``(value - centre) / scale``, or by its `levels`.

    Attributes
    ----------
    name : hashable
    centre, scale : float
        The column's mean and standard deviation in the table that was fitted.
    levels : tuple
        The names in a column of text. The first is the baseline, and each other one has a coefficient.
    """

    name: Hashable
    centre: float = 0.0
    scale: float = 1.0
    levels: tuple[Hashable, ...] = ()

    @property
    def terms(self) -> list[str]:
        """The names of its coefficients."""
        return [f"{self.name}={level}" for level in self.levels[1:]] or [str(self.name)]

    def __str__(self) -> str:
        if self.levels:
            return f"{self.name} is compared with its level {self.levels[0]!r}"
        return f"{self.name} is standardised: ({self.name} - {self.centre:.6g}) / {self.scale:.6g}"


class _Level(str):
    """A value of a pandas Categorical, which is a name even if it looks like a number."""

    __slots__ = ()


def as_levels(values: Array) -> Array:
    """A column whose values are to be names, whatever they are."""
    return np.array([None if is_blank(value) else _Level(_name_of(value)) for value in values.tolist()], object)


def _name_of(value: object) -> str:
    """A column with blanks holds its whole numbers as floats."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def covariates_in(table: Table, names: Iterable[Hashable]) -> tuple[Covariate, ...]:
    """The named columns as covariates. Those whose effects could not be told apart are refused."""
    covariates = tuple(_covariate(name, column_of(table, name)) for name in names)
    terms = design(covariates, table, np.zeros(table.rows.bounds[-1], bool))
    if covariates and np.linalg.matrix_rank(np.column_stack([np.ones(len(terms)), terms])) <= terms.shape[1]:
        listed = ", ".join(repr(each.name) for each in covariates)
        raise InputError(f"one of the covariates {listed} follows from the others; leave it out")
    return covariates


def design(covariates: tuple[Covariate, ...], table: Table, needed: Bools) -> Floats:
    """The terms at each step, shape (steps, terms). A covariate may be missing only where it is not `needed`."""
    columns = [np.empty((len(needed), 0))]
    for covariate in covariates:
        values = column_of(table, covariate.name)
        terms = _indicators(covariate, values) if covariate.levels else _standardised(covariate, values)
        missing = np.isnan(terms[:, 0])
        if (missing & needed).any():
            row = table.rows.by_row(missing & needed).argmax()
            raise InputError(
                f"the covariate {covariate.name!r} is missing in row {row} (counting from 0); fill it in, "
                "for instance by interpolating, or end the sequence there"
            )
        columns.append(np.where(missing[:, None], 0.0, terms))
    return np.hstack(columns)


def term_names(covariates: tuple[Covariate, ...]) -> list[str]:
    """The name of each column of the `design`."""
    return [term for covariate in covariates for term in covariate.terms]


def column_of(table: Table, name: Hashable) -> Array:
    """One column, with the sequences end to end."""
    if table.columns is None:
        raise InputError(f"the observations must be a table, such as a data frame, with a column {name!r}")
    if not isinstance(name, Hashable):
        raise InputError("name each covariate by its column in the table of observations")
    if name not in table.columns:
        ids = ", besides its ids; to use those, copy them to another column" * (table.rows.ids is not None)
        raise InputError(f"the table has no column {name!r}; it has {', '.join(map(repr, table.columns))}{ids}")
    column: Array = table.columns[name]
    return column


def _covariate(name: Hashable, values: Array) -> Covariate:
    values = as_levels(values) if values.dtype.kind == "b" else values
    known = [value for value in values.tolist() if not is_blank(value)] if values.dtype.kind in "OU" else []
    if known and all(isinstance(value, str) for value in known):
        levels = tuple(sorted(set(map(str, known))))
        may_be_numbers = not isinstance(known[0], _Level) and any(map(_is_numeral, levels))
        if len(levels) > (_MOST_NUMERALS if may_be_numbers else _MOST_LEVELS):
            raise InputError(
                f"the covariate {name!r} is text with {len(levels)} different values, such as {levels[-1]!r}; "
                "convert it to numbers, or group its values"
            )
        if len(levels) > 1:
            return Covariate(name, levels=levels)
    else:
        numbers = _numbers(name, values)
        numbers = numbers[~np.isnan(numbers)]
        if len(numbers) and numbers.min() < numbers.max():
            return Covariate(name, float(numbers.mean()), float(numbers.std(ddof=1)))
    raise InputError(f"the covariate {name!r} never changes, so it can explain nothing; leave it out")


def _is_numeral(text: str) -> bool:
    return text.strip().lstrip("+-").replace(".", "").replace(",", "").isdigit()


def _numbers(name: Hashable, values: Array) -> Floats:
    if values.dtype.kind not in "biuf" or values.ndim != 1:
        cells = [np.nan if is_blank(value) else value for value in values.tolist()]
        if values.dtype.kind in "mM" or not all(isinstance(cell, Real | np.bool_) for cell in cells):
            raise InputError(f"the covariate {name!r} must hold one number a row, or else only names; convert it")
        values = np.array(cells)
    numbers: Floats = np.ma.filled(values.astype(np.float64), np.nan)
    if np.isinf(numbers).any():
        raise InputError(f"the covariate {name!r} has an infinite value; replace it")
    return numbers


def _standardised(covariate: Covariate, values: Array) -> Floats:
    return (_numbers(covariate.name, values)[:, None] - covariate.centre) / covariate.scale


def _indicators(covariate: Covariate, values: Array) -> Floats:
    places = {level: place for place, level in enumerate(covariate.levels)}
    cells = as_levels(values).tolist()
    if unknown := [cell for cell in cells if cell is not None and cell not in places]:
        raise InputError(
            f"the covariate {covariate.name!r} has the value {unknown[0]!r}, and the model knows only "
            f"{', '.join(map(repr, covariate.levels))}"
        )
    rows = np.vstack([np.eye(len(places))[:, 1:], np.full(len(places) - 1, np.nan)])
    return rows[[places.get(cell, -1) for cell in cells]]
