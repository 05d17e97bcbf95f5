"""The user's CSV file: its columns as a model takes them, and its rows again with their states."""

import logging
import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import ImpossibleEvidenceError, InputError
from trackdown.core.extras import needs_extra
from trackdown.core.storage.files import as_cell, blaming
from trackdown.core.tables.headers import Schema, plain_name
from trackdown.core.tables.reader import read_table
from trackdown.core.tables.table import Table

with needs_extra("tables"):
    import pandas as pd

_log = logging.getLogger(__name__)
# Fewer than for numbers, since "none" and "-" may well be symbols.
_NO_NAME = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL"}
_STEP = r"(?:^|(?<=: ))step (\d+)(?=:)|row (\d+) \(counting from 0\)"
# For what `in_flags` cannot reword, since the command has no parameter of that name.
_WORDING = {
    "sensor '": "column '",
    r"\bn_states\b": "--states",
    "`mean_covariates`": "--mean-covariate",
    "`criterion=": "`choose=",
    "Binomial needs its `trials`.*": "binomial needs its number of trials, as in binomial:trials=10",
}
_TOTAL = r"(?i)\s*((grand )?totals?|sum|average|mean):?\s*"
_SIGNED_NUMBER = r"\s*[-+][\d.,]*([eE][-+]?\d+)?\s*"


@dataclass(frozen=True)
class Sheet:
    """A table whose cells are still text, with the sequences of its `ids` end to end.

    Columns go by the names that the user asked for.
    """

    path: Path
    table: Table
    ids: list[str]
    lengths: Ints

    @classmethod
    def read(cls, path: Path, columns: Iterable[str | None], by: str | None) -> "Sheet":
        """Read a file that must have these `columns`, in any letter case."""
        names = list(dict.fromkeys(filter(None, [*columns, by])))
        if len(set(map(plain_name, names))) < len(names):
            raise InputError(f"some of the columns {', '.join(names)} differ only in case or punctuation; rename one")
        schema = Schema({name: [name] for name in names}, required=names, text=names, verbatim=True, lone=True)
        table = read_table(path, schema)
        with blaming(path):
            if not len(table):
                raise InputError("has no rows below its header")
            _refuse_totals(table)
            if table.frame.shape[1] == 1:
                table = _with_empty_lines(table)
            if not by:
                return cls(path, table, [], np.array([len(table)]))
            unknown = table.look_up(by, _NO_NAME.__contains__, blank=True)
            table.refuse(unknown, by, "is no id; give each row that of its sequence")
            codes, ids = table.names(by)
        return cls(path, table[np.argsort(codes, kind="stable")], ids, np.bincount(codes))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Let a model's refusal speak of the file, its lines and the command's options."""
        lines = self.table.rows
        with blaming(self.path):
            try:
                yield
            except ImpossibleEvidenceError as error:
                line = lines[self.lengths[: error.sequence or 0].sum() + error.step]
                raise InputError(f"line {line}: is impossible under the model; correct it, or fit again") from None
            except InputError as error:
                message = re.sub(_STEP, lambda step: f"line {lines[int(step[1] or step[2])]}", str(error), count=1)
                for in_python, here in _WORDING.items():
                    message = re.sub(in_python, here, message)
                raise InputError(message) from None

    def has_numbers(self, column: str) -> bool:
        """Whether any of a column's cells is a number."""
        return bool(np.isfinite(self.table.try_numbers(column)[0]).any())

    def numbers(self, column: str) -> Floats:
        """A column of numbers, with NaN for blanks and NA."""
        return self.table.numbers(column, gaps=True)

    def names(self, column: str, known: Iterable[Hashable] | None = None) -> Array:
        """A column of names, with None for blanks and NA. Each must spell one of the `known`, if there are such."""
        spelt = {unicodedata.normalize("NFC", str(name)): name for name in known or ()}
        codes, words = self.table.names(column, gaps=True)
        if known is not None:
            strange = np.array([word not in spelt and word not in _NO_NAME for word in words] + [False])
            self.table.refuse(strange[codes], column, f"is none of the model's {', '.join(list(spelt)[:8])}")
        meanings = [spelt.get(word, None if word in _NO_NAME else word) for word in words]
        return np.fromiter([*meanings, None], object)[codes]

    def with_columns(self, added: Mapping[str, Array], numeric: Iterable[str]) -> bytes:
        """The rows as they were written, and the `added` columns, in the file's own separator and decimal mark."""
        cells = self.table.frame
        has_commas = any(cells[name].str.contains(r",\d+$").any() for name in numeric)
        separator = self.table.separator if cells.shape[1] > 1 or has_commas else ","
        header = [self.table.written[name].strip() for name in cells.columns]
        prefix = ""
        while {plain_name(prefix + name) for name in added} & set(map(plain_name, header)):
            prefix += "hmm_"
        columns = [*(cells[name].to_numpy(object) for name in cells), *added.values()]
        rows = pd.DataFrame(dict(enumerate(map(_as_text, columns))), cells.index).sort_index()
        return rows.to_csv(
            header=[str(as_cell(name)) for name in header + [prefix + name for name in added]],
            index=False,
            sep=separator,
            decimal="," if has_commas and separator != "," else ".",
            float_format="%.6f",
            lineterminator="\n",
        ).encode()


def _with_empty_lines(table: Table) -> Table:
    """An empty line is how a single column's blank cell is saved."""
    lines = np.arange(table.rows[0], table.rows[-1] + 1)
    if len(empty := np.setdiff1d(lines, table.rows)):
        _log.warning("Empty lines are read as missing values: %d in all, from line %d.", len(empty), empty[0])
    return replace(table, frame=table.frame.reindex(lines))


def _refuse_totals(table: Table) -> None:
    """A spreadsheet's last row may sum up the others. A word that its column also has higher up is only a name."""
    for column, cell in table.frame.iloc[-1].items():
        if re.fullmatch(_TOTAL, str(cell)) and (found := (table.frame[column] == cell).to_numpy()).sum() == 1:
            table.refuse(found, str(column), "seems to begin a row of totals, which is no step; delete that row")


def _as_text(column: Array) -> Array:
    """No spreadsheet will run these cells. A negative number is no formula."""
    if column.dtype != object:
        return column
    guarded = {cell: as_cell(cell) for cell in set(column) if not re.fullmatch(_SIGNED_NUMBER, str(cell))}
    return np.fromiter((guarded.get(cell, cell) for cell in column), object, len(column))
