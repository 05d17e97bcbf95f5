"""One match of ``trackdown wumpus play``, with its score and its standing on the server."""

from collections.abc import Callable

from trackdown import aisysproj
from trackdown.cli import terminal
from trackdown.core.display.words import counted
from trackdown.core.running.progress import Progress
from trackdown.core.storage.documents import JSON
from trackdown.wumpus import RATED_RUNS, Agent, Cave, Environment, LearningAgent
from trackdown.wumpus.environments import ROUNDING

_RUNS_BETWEEN_LOOKS = 100
# A larger share of runs with impossible readings is no accident.
_MOST_GARBLED = 0.02


class Match:
    """`graded` is the environment that is played, if it has a points table."""

    def __init__(self, connection: aisysproj.Connection, graded: Environment | None) -> None:
        self._connection, self._graded = connection, graded
        self._agent: Agent | None = None
        self._standing: aisysproj.Standing | None = None
        self.score = aisysproj.Scorecard()
        # Runs under rules that were given up fell short of their promise for a known reason.
        self._since_switch = aisysproj.Scorecard()
        self._impossible_runs = 0
        self._was_capped = False
        self._no_runs_left = False

    def play(
        self, agent: Agent, runs: int, most_runs: int | None, keep: Callable[[JSON], None] | None, progress: Progress
    ) -> None:
        """Finish `runs` runs. Given `most_runs`, play on up to that many while the top grade is not reached."""
        self._agent = agent

        def move(percept: JSON) -> aisysproj.Move:
            rules = self._learned
            decision = agent.decide(percept)
            self._impossible_runs += decision.opens_portal and bool(decision.ignored_steps)
            if self._learned is not rules:
                self._since_switch, self._impossible_runs = aisysproj.Scorecard(), 0
            if keep and decision.opens_portal:
                keep(percept)
            return aisysproj.Move(decision.action, decision.opens_portal, decision.portal_chance, decision.cost_so_far)

        progress("Playing", 0, runs)
        goal, earlier_runs = runs, 0
        while self.score.runs < goal:
            try:
                for finished in aisysproj.play(self._connection, move, goal - self.score.runs):
                    self.score.add(finished)
                    self._since_switch.add(finished)
                    progress(f"Playing: {self._summary()}", self.score.runs, goal)
            except aisysproj.NoRunsLeftError as end:
                terminal.err.print(f"The server ended the match. {end}.", soft_wrap=True)
                self._no_runs_left = True
                break
            if most_runs is None or goal >= most_runs:
                self._was_capped = most_runs is not None
                break
            # This may lag by some seconds, which only costs a few runs more.
            standing = self._connection.standing()
            if standing is None:
                terminal.err.print("The server does not tell the rating, so there is no grade to play on for.")
                return
            earlier_runs = max(standing.runs - goal, earlier_runs)
            top_grade = self._graded.top_grade if self._graded else None
            if top_grade is not None and not (standing.complete and standing.rating >= top_grade - ROUNDING):
                goal = min(max(goal + _RUNS_BETWEEN_LOOKS, RATED_RUNS - earlier_runs), most_runs)
        self._standing = aisysproj.fresh_standing(self._connection, earlier_runs + self.score.runs)

    @property
    def _learned(self) -> Cave | None:
        return self._agent.learned if isinstance(self._agent, LearningAgent) else None

    @property
    def _rules_are_refuted(self) -> bool:
        fits = self._agent.fits if isinstance(self._agent, LearningAgent) else True
        is_garbled = self._impossible_runs > max(1, _MOST_GARBLED * self._since_switch.runs)
        return not fits or is_garbled or self._since_switch.far_below_expected

    def _expected(self, claimed: float | None) -> float | None:
        """A mean that the agent claimed run by run, by the rules that it holds now; None if those are refuted."""
        if claimed is None or self._rules_are_refuted:
            return None
        return claimed + (self._agent.correction / self.score.runs if isinstance(self._agent, LearningAgent) else 0)

    @property
    def _rating(self) -> float | None:
        return self._standing.rating if self._standing and self._standing.complete else None

    @property
    def _points(self) -> float | None:
        return None if self._graded is None or self._rating is None else self._graded.points(self._rating)

    def report(self, as_json: bool) -> None:
        """Print the result so far."""
        score, learned = self.score, self._learned
        if as_json:
            terminal.print_json(
                {
                    "runs": score.runs,
                    "expected_rate": self._expected(score.expected_rate),
                    "capture_rate": score.win_rate,
                    "expected_score": self._expected(score.expected_outcome),
                    "score": score.mean_outcome,
                    "known_outcomes": score.scored,
                    "far_below_expected": self._since_switch.far_below_expected,
                    "rating": self._rating,
                    "points": self._points,
                    "no_runs_left": self._no_runs_left,
                    "learned_cave": learned and learned.model_dump(),
                }
            )
        else:
            unknown = score.runs - score.scored
            note = f" The server did not tell the outcome of {unknown:,} of them." if unknown else ""
            terminal.out.print(f"Finished {self._summary()}.{note}", soft_wrap=True)
            if self._standing:
                terminal.out.print(self._standing_in_words(self._standing), soft_wrap=True)
        if score.surprises:
            warning = "The server's scores show another cost for waiting than ours. Give its rules as --cave."
            terminal.err.print(warning, style="yellow", soft_wrap=True)
        if self._since_switch.far_below_expected:
            warning = (
                "Captures are far below the expected rate, too far for luck: the server's rules may differ from ours."
            )
            terminal.err.print(warning, style="yellow", soft_wrap=True)
        if self._rules_are_refuted:
            warning = "No expected rate is given, because the runs do not bear out the rules that it would rest on."
            terminal.err.print(warning, style="yellow", soft_wrap=True)

    def _summary(self) -> str:
        score = self.score
        parts = [counted(score.runs, "run")]
        expected_rate, expected_score = self._expected(score.expected_rate), self._expected(score.expected_outcome)
        if expected_rate is not None:
            parts.append(f"expected rate {expected_rate:.3f}")
        if score.win_rate is not None:
            parts.append(f"captured {score.win_rate:.3f}")
        if expected_score not in (None, expected_rate):
            parts.append(f"expected score {expected_score:.3f}")
        if score.mean_outcome != score.win_rate:
            parts.append(f"scored {score.mean_outcome:.3f}")
        return ", ".join(parts)

    def _standing_in_words(self, standing: aisysproj.Standing) -> str:
        if not standing.complete:
            return f"The server has {standing.runs:,} of your runs. The course rates an agent from {RATED_RUNS:,} on."
        words = f"The server's rating is {standing.rating:.3f}, after {standing.runs:,} runs"
        if self._graded is None:
            return f"{words}."
        top_rating, top_points = self._graded.grades[-1]
        remedy = "--max-runs ended the match first" if self._was_capped else "--top-grade plays on for that"
        remedy = "the server allows no more runs" if self._no_runs_left else remedy
        more = f" All of them need {top_rating:g}; {remedy}." * (self._points != top_points)
        return f"{words}: {self._points} of {top_points} points.{more}"
