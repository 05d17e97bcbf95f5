"""Tables of readings, from CSV files, streams and Python containers.

`reader.read_table` reads a whole table, and `streams.arriving` one that is still being written. Both find the columns
of a `headers.Schema` by name, and give a `table.Table`, whose messages name the line that is at fault.
"""

from trackdown.core.extras import needs_extra

with needs_extra("tables"):
    import pandas  # noqa: F401
