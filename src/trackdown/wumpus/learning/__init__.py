"""Learn a cave's size, walls and motion from percepts."""
