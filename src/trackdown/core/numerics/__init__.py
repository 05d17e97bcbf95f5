"""Linear systems, random draws and estimates."""
