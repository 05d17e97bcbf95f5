"""One module for each algorithm: A*, LRTA*, LSS-LRTA* and TBA*."""
