"""The value of waiting: by point-based backups of alpha vectors, or exactly where all beliefs can be listed."""
