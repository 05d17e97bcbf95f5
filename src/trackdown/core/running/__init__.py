"""Long work: threads, progress and Ctrl-C."""
