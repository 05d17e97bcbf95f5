"""Lines among the rows that are no rows: comments, and the header again where files were joined.

They are emptied and not removed, so that the other lines keep their numbers.
"""

import re

from trackdown.core.tables.headers import Header, Schema
from trackdown.core.tables.numerals import NUMBER_START

# What a spreadsheet shows in a cell that it could not work out, or had no room for.
_ERROR_CELL = r"#(#*|N/A|[A-Z/0]+[!?])"


def is_remark(line: str, header: Header, schema: Schema) -> bool:
    """Whether a line is a comment, or repeats the header or a title above it."""
    if not line.startswith("#") or line in header.lines:
        return line in header.lines
    first, *others = line.split(header.separator)
    if schema.hashed and first[1:2].strip() and len(others) + 1 >= len(header.names):
        return False
    has_number = any(re.match(NUMBER_START, cell) for cell in others)
    # A row may begin with a name such as "#3", but then it has a number in some other cell.
    begins_with_name = header.names[0] in schema.text or header.names[0] not in schema.aliases
    return not (has_number and (begins_with_name or re.fullmatch(_ERROR_CELL, first)))


class Remarks:
    """Empties them in a text that comes in pieces of whole lines. A quoted cell may span lines, and is left alone."""

    def __init__(self, header: Header, schema: Schema) -> None:
        self._header = header
        self._schema = schema
        self._in_quotes = False

    def emptied(self, text: str) -> str:
        """The next piece, without them."""
        if "#" not in text and not any(line in text for line in self._header.lines):
            self._follow_quotes(text)
            return text
        lines = text.split("\n")
        for number, line in enumerate(lines):
            if not self._in_quotes and is_remark(line, self._header, self._schema):
                lines[number] = ""
            else:
                self._follow_quotes(line)
        return "\n".join(lines)

    def _follow_quotes(self, text: str) -> None:
        self._in_quotes ^= text.count('"') % 2 == 1
