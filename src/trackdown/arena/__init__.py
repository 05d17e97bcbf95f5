"""A local AISysProj server for the Wumpus, with leaderboards and replays."""
