"""Games that people play in the browser. They live in memory, and count for no rating."""

import secrets
import threading
import time
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from trackdown.arena.accounts import RefusedError
from trackdown.arena.replays import scene
from trackdown.arena.truth import Dealer, Truth
from trackdown.core.storage.documents import validate
from trackdown.wumpus import Cave, action_text, read_action
from trackdown.wumpus.cave import Square

MAX_GAMES = 1000
IDLE_SECONDS = 900


class _Move(BaseModel):
    portal: Square | None


@dataclass
class _Game:
    truth: Truth
    touched: float
    waits: int = 0


class BrowserGames:
    """Each is known by a token that cannot be guessed."""

    def __init__(self, seed: int | None) -> None:
        # A stream apart from the agents', whose runs a finished game must not give away.
        self._dealer = Dealer(seed, 2**62)
        self._lock = threading.Lock()
        self._games: dict[str, _Game] = {}

    def start(self, cave: Cave) -> dict[str, Any]:
        """A new game's token and first scene."""
        with self._lock:
            now = time.monotonic()
            self._games = {token: game for token, game in self._games.items() if now - game.touched < IDLE_SECONDS}
            if len(self._games) >= MAX_GAMES:
                raise RefusedError(429, f"There are {MAX_GAMES} open games already; try again in a few minutes")
            token = secrets.token_urlsafe(16)
            self._games[token] = game = _Game(self._dealer.deal(cave), now)
        return {"token": token} | scene(game.truth, 0, over=False)

    def move(self, token: str, body: Any) -> dict[str, Any]:
        """Open a portal, or with None wait. Returns the next scene."""
        wanted = validate(_Move, body).portal
        with self._lock:
            if (game := self._games.get(token)) is None:
                raise RefusedError(404, "This game is over, or was left too long; start a new one")
            cave = game.truth.cave
            portal = read_action(cave, action_text(cave.wording, wanted))
            if over := portal is not None or game.waits + 1 == cave.chances:
                del self._games[token]
            game.waits = game.waits + (not over)
            game.touched = time.monotonic()
            waits = game.waits
        return {"token": token} | scene(game.truth, waits, over=over, portal=portal)
