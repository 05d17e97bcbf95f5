"""Tables of readings, from CSV files, streams and Python containers."""
