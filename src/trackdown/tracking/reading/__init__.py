"""From a table, whole or still being written, to arrays of readings."""
