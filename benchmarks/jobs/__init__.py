"""Every public feature as a job that can be made larger.

Each module's `JOBS` maps "name, what grows" to the usual size and a function of a size, which makes the inputs and
returns what to time. It runs in an empty folder.
"""
