"""Games that people play in the browser. They live in memory, and count for no rating."""

import secrets
import threading
import time
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any

from pydantic import BaseModel

from trackdown.arena.accounts import RefusedError, is_secret
from trackdown.arena.explanations import square_text
from trackdown.arena.replays import replay, scene
from trackdown.arena.truth import Dealer, Truth
from trackdown.arena.verdicts import Finished, judge
from trackdown.core.storage.documents import validate
from trackdown.pomdp import StoppingPolicy
from trackdown.wumpus import Cave, action_text, read_action
from trackdown.wumpus.cave import Square

MAX_GAMES = 1000
IDLE_SECONDS = 900


def refuse_if_secret(db: Connection, place: str) -> None:
    """A game shows the cave, and explains its rules."""
    if is_secret(db, place):
        raise RefusedError(403, "This cave's rules are secret, so only agents can play in it")


class _Move(BaseModel):
    portal: Square | None
    step: int


@dataclass
class Game:
    """A game in an environment. It stays after it is `finished`, so that its result can be fetched again."""

    token: str
    place: str
    truth: Truth
    touched: float
    waits: int = 0
    finished: Finished | None = None

    def view(self, policy: StoppingPolicy | None = None) -> dict[str, Any]:
        """All that the player may see. With a `policy`, a finished game gets its verdict."""
        if (run := self.finished) is None:
            return {"token": self.token} | scene(self.truth, self.waits)
        if policy and not run.verdicts:
            self.finished = run = next(judge(self.truth.cave, policy, [run]))
        return {"token": self.token} | replay(run)


class BrowserGames:
    """Each is known by a token that cannot be guessed."""

    def __init__(self, seed: int | None) -> None:
        # A stream apart from the agents', whose runs a finished game must not give away.
        self._dealer = Dealer(seed, 2**62)
        self._lock = threading.Lock()
        self._games: dict[str, Game] = {}

    def start(self, place: str, cave: Cave) -> Game:
        """A new game."""
        with self._lock:
            if len(self._games) >= MAX_GAMES:
                self._make_room()
            token = secrets.token_urlsafe(16)
            self._games[token] = game = Game(token, place, self._dealer.deal(cave), time.monotonic())
        return game

    def find(self, token: str) -> Game:
        """A game that was started before."""
        if (game := self._games.get(token)) is None:
            raise RefusedError(404, "There is no such game; start a new one")
        game.touched = time.monotonic()
        return game

    def move(self, game: Game, body: Any) -> None:
        """Open a portal, or with None wait. A move for any step but the present one is a repeat, and is ignored."""
        move, cave = validate(_Move, body), game.truth.cave
        portal = read_action(cave, action_text(cave.wording, move.portal))
        if portal and portal in cave.walls:
            raise RefusedError(400, f"{square_text(portal)} is a wall; pick an open square")
        with self._lock:
            if game.finished or move.step != cave.readings + game.waits:
                return
            if portal:
                result = "captured" if portal == game.truth.next_square(game.waits) else "missed"
                game.finished = Finished(game.truth, game.waits, portal, result)
            elif game.waits + 1 == cave.chances:
                game.finished = Finished(game.truth, game.waits, None, "waited out")
            else:
                game.waits += 1

    def _make_room(self) -> None:
        """Drop the game that was left longest ago, among those that are finished or idle."""
        idle_since = time.monotonic() - IDLE_SECONDS
        spare = [game for game in self._games.values() if game.finished or game.touched < idle_since]
        if not spare:
            raise RefusedError(429, f"There are {MAX_GAMES} open games already; try again in a few minutes")
        del self._games[min(spare, key=lambda game: game.touched).token]
