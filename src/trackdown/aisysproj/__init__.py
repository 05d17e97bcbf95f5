"""A client for AISysProj servers, in all three dialects. It knows no game."""

from trackdown.aisysproj.config import Config
from trackdown.aisysproj.connection import Connection, NoRunsLeftError, ServerError
from trackdown.aisysproj.match import FinishedRun, Move, Scorecard, fresh_standing, play
from trackdown.aisysproj.wire import Dialect, Standing

__all__ = [
    "Config",
    "Connection",
    "Dialect",
    "FinishedRun",
    "Move",
    "NoRunsLeftError",
    "Scorecard",
    "ServerError",
    "Standing",
    "fresh_standing",
    "play",
]
