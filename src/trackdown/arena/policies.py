"""The best policies, by which the server judges games in the browser."""

import threading
from collections.abc import Callable
from sqlite3 import Connection

from trackdown import wumpus
from trackdown.arena import accounts
from trackdown.pomdp import StoppingPolicy
from trackdown.wumpus import Cave


class Policies:
    """Computing a policy would slow every agent. So the analyst is asked to, and it is then read from the cache."""

    def __init__(self, ask_analyst: Callable[[str], None]) -> None:
        self._ask_analyst = ask_analyst
        self._policies: dict[str, StoppingPolicy | None] = {}

    def get(self, db: Connection, place: str) -> StoppingPolicy | None:
        """An environment's policy, or None while it is on its way. This never waits."""
        if place not in self._policies:
            if accounts.hosted(db, place)["optimum"] is None:
                self._ask_analyst(place)
            else:
                self._policies[place] = None
                threading.Thread(target=self._load, args=(place, accounts.environment(db, place)), daemon=True).start()
        return self._policies.get(place)

    def _load(self, place: str, cave: Cave) -> None:
        self._policies[place] = wumpus.solve(cave).policy
