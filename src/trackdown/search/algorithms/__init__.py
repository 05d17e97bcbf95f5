"""One module for each algorithm: A*, LRTA*, LSS-LRTA*, TBA* and D* Lite; and what the learning ones share."""
