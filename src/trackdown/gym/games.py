"""The ghost hunt and the Wumpus as environments."""

from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium import spaces

from trackdown import ghosts, wumpus
from trackdown.core.arrays import Array
from trackdown.core.display.palette import heat
from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike
from trackdown.ghosts import rules_of
from trackdown.grid import Grid, Point
from trackdown.gym.base import Env, Info
from trackdown.wumpus.environments import cave_of

Observation: TypeAlias = Literal["readings", "belief"]


class _GameEnv(Env):
    metadata: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, observation: Observation, render_mode: str | None) -> None:
        super().__init__(render_mode)
        if observation not in ("readings", "belief"):
            raise InputError(f"observation must be 'readings' or 'belief', not {observation!r}")
        self._raw = observation == "readings"


class GhostsEnv(_GameEnv):
    """Actions are north, east, south, west and stay. The reward is the change in the score.

    An observation has the `hunter`'s ``(x, y)``, and either `readings` (-1 for a ghost in jail) or the
    `belief`, (ghosts, height, width), which is all 0 for a ghost in jail. That is the exact filter's, or for
    dispersing ghosts the joint one's.
    """

    def __init__(
        self,
        rules: ghosts.Rules | ghosts.Maze | PathLike = "cellar",
        *,
        observation: Observation = "readings",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(observation, render_mode)
        self.rules = rules_of(rules)
        grid, count = self.rules.maze.grid, self.rules.n_ghosts
        raw = spaces.Box(-1, grid.width + grid.height + 7, (count,), np.int64)
        seen = raw if self._raw else spaces.Box(0, 1, (count, grid.height, grid.width), np.float32)
        self.observation_space = spaces.Dict(
            {"hunter": spaces.MultiDiscrete([grid.width, grid.height]), observation: seen}
        )
        self.action_space = spaces.Discrete(len(ghosts.MOVES))

    def _begin(self) -> tuple[Any, Info]:
        self.game = ghosts.Game(self.rules, rng=self.np_random)
        self._tracker = ghosts.tracker_for(self.rules, rng=self.np_random.spawn(1)[0])
        return self._observe(), {}

    def _advance(self, action: int) -> tuple[Any, float, bool, bool, Info]:
        game, before = self.game, self.game.score
        game.play(action)
        return self._observe(), game.score - before, game.won, game.over and not game.won, {}

    def _observe(self) -> dict[str, Array]:
        view, grid = self.game.view, self.rules.maze.grid
        if not self._raw or self.render_mode == "rgb_array":
            self._beliefs = self._tracker.update(view)
        hunter = {"hunter": grid.points[view.hunter].astype(np.int64)}
        if self._raw:
            return hunter | {"readings": np.array([-1 if each is None else each for each in view.readings], np.int64)}
        return hunter | {"belief": np.array([grid.spread(row[:-1]) for row in self._beliefs], np.float32)}

    def _text(self) -> str:
        grid = self.rules.maze.grid
        marks = {grid.point(cell): "G" for cell in self.game.ghosts if cell != self.rules.jail}
        return _map(grid, marks | {grid.point(self.game.view.hunter): "P"})

    def _picture(self) -> Array:
        from trackdown.plot import hunt_frame

        return hunt_frame(self.game, self._beliefs)


class WumpusEnv(_GameEnv):
    """Action ``y * width + x`` opens the portal there, and the last action waits.

    A capture pays 1, and each wait costs the cave's `waiting_cost`, so a run's rewards add up to its score.
    An observation has `chances_left`, and either the `readings` so far or the exact `belief` over the model's
    states. Readings have a row a step, with the columns of the cave's sensors. Steps yet to come are marked with -2,
    or with ``-1 - gps_radius`` if that is less.
    """

    def __init__(
        self,
        cave: wumpus.Cave | PathLike = "ss26-2.2.5",
        *,
        observation: Observation = "readings",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(observation, render_mode)
        self.cave = cave = cave_of(cave)
        self._problem = wumpus.stopping_problem(cave)
        self._columns = ~np.isnan(wumpus.simulate(cave, rng=0).readings[0, 0])
        self._unread = -1 - max(cave.gps_radius, 1)
        highest = max(max(cave.width, cave.height) - 1 + cave.gps_radius, cave.noise.loudest, 2)
        raw = spaces.Box(self._unread, highest, (cave.steps, int(self._columns.sum())), np.float32)
        seen = raw if self._raw else spaces.Box(0, 1, (self._problem.hmm.n_states,), np.float32)
        self.observation_space = spaces.Dict({"chances_left": spaces.Discrete(cave.chances + 1), observation: seen})
        self.action_space = spaces.Discrete(cave.width * cave.height + 1)

    def _begin(self) -> tuple[Any, Info]:
        self._run = wumpus.simulate(self.cave, rng=self.np_random)
        self._chance = 0
        self._beliefs = self._problem.beliefs(self._run.readings[0])[:, 0]
        return self._observe(self.cave.chances)

    def _advance(self, action: int) -> tuple[Any, float, bool, bool, Info]:
        cave = self.cave
        waits = action == cave.width * cave.height
        if waits and self._chance + 1 < cave.chances:
            self._chance += 1
            observation, info = self._observe(cave.chances - self._chance)
            return observation, cave.score(0, 1), False, False, info
        x, y = cave.grid.point(self._run.cells[0, cave.readings + self._chance])
        observation, info = self._observe(0)
        return observation, cave.score(action == y * cave.width + x, 0, opened=not waits), True, False, info

    def _observe(self, chances_left: int) -> tuple[dict[str, Any], Info]:
        percept = wumpus.Percept.of_run(self.cave, self._run.readings[0], self._chance)
        rows = np.full((self.cave.steps, self._columns.sum()), self._unread, np.float32)
        rows[: len(percept.readings)] = percept.readings[:, self._columns]
        seen = {"readings": rows} if self._raw else {"belief": self._beliefs[self._chance].astype(np.float32)}
        return {"chances_left": chances_left} | seen, {"percept": percept.to_json()}

    def _square(self) -> Point:
        return self.cave.grid.point(self._run.cells[0, self.cave.readings + self._chance - 1])

    def _text(self) -> str:
        return _map(self.cave.grid, dict.fromkeys(self.cave.microphones, "m") | {self._square(): "W"})

    def _picture(self) -> Array:
        """The forecast of the next square, with a white dot on the Wumpus."""
        grid, (x, y), size = self.cave.grid, self._square(), 32
        forecast = grid.spread(self._beliefs[self._chance] @ self._problem.rewards)
        cells = np.where(grid.is_open[..., None], heat(np.sqrt(forecast / forecast.max())), np.uint8(90))
        picture = cells.repeat(size, axis=0).repeat(size, axis=1)
        picture[y * size + 10 : y * size + 22, x * size + 10 : x * size + 22] = 255
        return picture


def _map(grid: Grid, marks: dict[Point, str]) -> str:
    return "\n".join(
        "".join(marks.get((x, y), "." if is_open else "%") for x, is_open in enumerate(row))
        for y, row in enumerate(grid.is_open)
    )
