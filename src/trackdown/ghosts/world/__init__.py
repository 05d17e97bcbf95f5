"""The game itself: mazes, how ghosts move, the sensor, and rounds."""
