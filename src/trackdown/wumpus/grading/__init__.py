"""Points tables: what typical agents score, and which steps they pass."""
