"""Checking a user's filter: right ones pass, and the usual mistakes are found and named."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from mazes import KINDS, SMALL
from oracles.ghost_filters import Sampling, Student, student
from oracles.ghost_rules import JointBelief

from trackdown import InputError, ghosts
from trackdown.ghosts import Maze, Rules, UsersCodeError, check_filter
from trackdown.ghosts.checking.joint import ExactJoint
from trackdown.ghosts.checking.updates import UPDATE_MISTAKES

EXAMPLE = Path(__file__).parents[2] / "examples/my_filter.py"
MAZE = Maze.from_text(SMALL)


def ours(name):
    return lambda rules, rng, particles=None: ghosts.tracker_for(rules, name, particles=particles, rng=rng)


@pytest.mark.parametrize("kind", KINDS[:4])
@pytest.mark.parametrize(("reference", "other"), [("exact", "hints"), ("hints", "exact")])
def test_either_reference_passes_unless_the_other_is_asked_for(kind, reference, other):
    for right in student(uses_misses=reference == "exact"), ours(reference):
        result = check_filter(Rules(MAZE, kind), right, games=3, rng=0)
        assert (result.passed, result.reference, result.runs) == (True, reference, 1)
        assert result.largest_error < 1e-12
        assert check_filter(Rules(MAZE, kind), right, reference=other, games=1, rng=0).departure.round == 0


@pytest.mark.parametrize(
    "mistake", [*UPDATE_MISTAKES, "not normalised", "a caught ghost out of jail", "a free ghost in jail", "overwriting"]
)
def test_mistakes_are_named_at_their_first_round(mistake):
    rules, uses_misses = Rules(MAZE, "fleeing"), mistake == "half of the hunter's cell"
    result = check_filter(rules, student(mistake, uses_misses=uses_misses), games=4, rng=0)
    assert result.likely_mistake == (None if mistake == "overwriting" else mistake)

    departure, wrong = result.departure, student(mistake, uses_misses=uses_misses)(rules)
    right = ghosts.tracker_for(rules, result.reference)
    for view in departure.views:
        given = np.array([[row.get(key, 0) for key in (*wrong.floor, "jail")] for row in wrong.update(view)])
        expected = right.update(view)
        assert (np.abs(given - expected).max() > 1e-6) == (view.round == departure.round)
    assert departure.belief == pytest.approx(given[departure.ghost])
    assert departure.expected == pytest.approx(expected[departure.ghost])


@pytest.mark.parametrize(
    ("kind", "right", "particles"),
    [
        ("random", f"{EXAMPLE}:ParticleFilter", 20),
        ("stationary", Sampling, 1000),
        ("directional", ours("particles"), 300),
        ("stationary", ours("joint"), 50),
        ("dispersing", ours("joint"), 600),
    ],
)
def test_sampling_noise_is_no_mistake(kind, right, particles):
    result = check_filter(Rules(MAZE, kind), right, particles=particles, games=3, rng=0)
    assert (result.passed, result.runs) == (True, 24)
    assert result.largest_error > 1e-3


@pytest.mark.parametrize("mistake", ["no move", "no reading", "the reading before the move", "ghosts that never stay"])
def test_mistakes_show_through_the_noise(mistake):
    result = check_filter(MAZE, student(mistake, base=Sampling), particles=500, games=2, rng=0)
    assert (result.passed, result.likely_mistake) == (False, mistake)


def test_an_even_start_is_right_however_it_rounds_and_a_lopsided_one_is_not():
    right = runpy.run_path(str(EXAMPLE))["ParticleFilter"]

    class Lopsided(right):
        def __init__(self, rules, rng, particles):
            super().__init__(rules, rng, particles)
            self.particles = [self.evenly // 2] * rules.n_ghosts

    rules = Rules("cellar", max_rounds=1)
    for particles in 10, 260:
        assert check_filter(rules, right, particles=particles, games=5, rng=0).passed
    assert check_filter(rules, Lopsided, particles=1000, games=3, rng=0).departure.round == 0


@pytest.mark.parametrize(("digits", "tolerance"), [(6, 1e-6), (4, 1e-3)])
def test_a_right_filter_may_round_its_answers(digits, tolerance):
    class Rounding(Student):
        def update(self, view):
            return [{cell: round(p, digits) for cell, p in row.items()} for row in super().update(view)]

    assert check_filter("cellar", Rounding, games=2, tolerance=tolerance, rng=1).passed


def test_small_errors_that_add_up_are_found():
    class Drifting(Student):
        def finished(self, weights):
            return super().finished({cell: p * (1 + 2e-7 * cell[0]) for cell, p in weights.items()})

    rules = Rules("cellar", "stationary")
    departure = check_filter(rules, Drifting, games=1, rng=0).departure
    right, wrong = Student(rules), Drifting(rules)
    for view in departure.views:
        pairs = zip(right.update(view), wrong.update(view), strict=True)
        error = max(abs(one[cell] - other[cell]) for one, other in pairs for cell in one)
        assert (error > 1e-6) == (view.round == departure.round)


def test_the_first_round_is_where_both_references_are_left():
    class Early(Student):
        """Rules the hunter's cell out before the move alone, which is exact in round 0."""

        def moved(self, belief, hunter):
            return super().moved(belief | {hunter: 0}, hunter)

    result = check_filter(Rules("cellar", "fleeing"), Early, games=2, rng=1)
    assert (result.reference, result.departure.round) == ("exact", 1)


@pytest.mark.parametrize("kind", ["random", "stationary"])
def test_beliefs_kept_from_another_game_are_not_taken_for_noise(kind):
    kept = {}

    class Keeping(Student):
        def __init__(self, rules):
            super().__init__(rules)
            self.beliefs = kept.get("beliefs", self.beliefs)

        def update(self, view):
            beliefs = super().update(view)
            if not any(view.readings[ghost] is None for ghost in range(len(beliefs))):
                kept["beliefs"] = beliefs
            return beliefs

    with pytest.raises(InputError, match="keeps something from earlier games"):
        check_filter(Rules(MAZE, kind), Keeping, games=2, rng=0)


def test_a_fixed_seed_is_not_called_wrong():
    with pytest.raises(InputError, match="draws the same ones"):
        check_filter(MAZE, lambda rules: Sampling(rules, np.random.default_rng(0)), games=2, rng=0)


def test_dispersing_ghosts_are_checked_against_all_their_placings():
    rules = Rules(MAZE, "dispersing")
    game, floor = ghosts.Game(rules, rng=1), Student(rules).floor
    views = [game.view, *(game.play(move) for move in ("south", "stay", "north"))]
    oracle = JointBelief("dispersing", floor, 2)
    expected = [np.array(oracle.update(floor[view.hunter], view.readings, ()))[:, :-1] for view in views]
    assert np.array(list(ExactJoint(rules).beliefs(views, "exact"))) == pytest.approx(np.array(expected))
    assert check_filter(rules, ours("exact"), games=2, rng=0).likely_mistake == "independent ghosts"
    with pytest.raises(InputError, match="fewer ghosts"):
        check_filter(Rules("cellar", "dispersing"), Student)


def test_a_wrong_belief_is_reported_before_the_exception_that_it_causes():
    def failing(mistake):
        class Failing(student(mistake)):
            def update(self, view):
                return super().update(view) if view.round < 3 else 1 / 0

        return Failing

    assert check_filter(MAZE, failing("no move"), rng=0).departure.round == 1
    with pytest.raises(UsersCodeError, match=r"in round 3, given View\(.*ZeroDivisionError"):
        check_filter(MAZE, failing(""), rng=0)


@pytest.mark.parametrize(
    ("answer", "message"),
    [(None, "not None"), (np.ones((2, 13)), "shape"), ([{(0, 0): 1}] * 2, "the key"), ([{99: 1}] * 2, "a key")],
)
def test_what_is_no_belief_is_refused(answer, message):
    odd = type("Odd", (Student,), {"update": lambda self, view: answer})
    for call in check_filter, lambda maze, own: ghosts.evaluate(maze, filter=own):
        with pytest.raises(UsersCodeError, match=message):
            call(MAZE, odd)


def test_own_filters_and_hunters_play_as_ours_do():
    def rounds(hunter, **options):
        return ghosts.evaluate("cellar", hunter, games=3, rng=0, **options).rounds_by_game.tolist()

    made = []

    class Hunter:
        def __init__(self, rules):
            self.move = ghosts.hunter_for(rules, "greedy")
            made.append(self)

        def __call__(self, cell, beliefs):
            return self.move(cell, beliefs)

    assert rounds(Hunter) == rounds("greedy")
    assert len(made) == 3
    own = f"{EXAMPLE}:hunt"
    assert rounds("greedy", filter=ours("hints")) == rounds("greedy", filter="hints") != rounds("greedy")
    assert max(rounds(own, filter=f"{EXAMPLE}:ExactFilter")) < 100
    assert rounds(own, filter=Sampling) == rounds(own, filter=Sampling) != rounds(own, filter=Sampling, particles=9)
    with pytest.raises(InputError, match="each game makes a new one"):
        rounds("greedy", filter=Student(Rules("cellar")))


def test_a_hunter_that_sees_walks_straight_to_a_ghost():
    rules = Rules(Maze.from_text("   P  \n%%%%% \nG     "), "stationary")
    assert ghosts.evaluate(rules, sees=True, games=3, rng=0).rounds_by_game.tolist() == [9] * 3


def test_the_command(cli, tmp_path, capsys):
    assert cli("ghosts", "check", "--filter", f"{EXAMPLE}:ExactFilter", "--games", 1, "--json").json["passed"]
    file = tmp_path / "mine.py"
    file.write_text(EXAMPLE.read_text().replace("view.round > 0", "print('hello')"))
    line = "ghosts", "check", "--filter", f"{file}:ExactFilter", "--games", 1
    departure, shown = cli(*line, "--json").json["departure"], cli(*line).out
    assert "in round 1" in shown
    assert "Likely mistake: no move" in shown
    file.write_text(file.read_text() + shown.partition("below your filter:")[2])
    runpy.run_path(str(file))
    assert float(capsys.readouterr().out.split()[-1]) == pytest.approx(departure["belief"][departure["state"]])


@pytest.mark.parametrize("command", ["check --filter", "evaluate --filter", "evaluate --hunter", "watch --hunter"])
def test_failing_code_gets_its_traceback(cli, tmp_path, command):
    (tmp_path / "mine.py").write_text("def mine(rules, beliefs=None):\n    return 1 / 0")
    outcome = cli("ghosts", *command.split(), f"{tmp_path}/mine.py:mine")
    assert outcome.code == 2
    assert 'mine.py", line 2, in mine' in outcome.err
