"""Cave files as people write them."""

import json

import pytest

from trackdown import InputError, wumpus
from trackdown.wumpus import ENVIRONMENTS, Cave

SMALL = Cave(width=4, height=2, walls=[(1, 0), (3, 1)], microphones=[(0, 1)])
TABLE = ((0.05, 1.5), (0.3, 40), (0.45, 70))


@pytest.fixture
def load(tmp_path):
    def read(text):
        (path := tmp_path / "cave.toml").write_bytes(text.encode())
        return Cave.load(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        'walls = """\n.#..\nm..#\n"""',
        'walls = """\r\n  . # . .  \r\n\r\n  M . . #\r\n  """\r\nwidth = 4',
        'Walls = [".#..", "...#"]\nmicrophones = [[0, 1]]',
        'walls = ["1,0", "3,1"]\nwidth = 4\nheight = 2\nmicrophones = ["0,1"]',
    ],
)
def test_walls_can_be_drawn(load, text):
    assert load(text) == SMALL


@pytest.mark.parametrize(
    "text",
    [
        '[points]\n"0.45" = 70\n"0.05" = 1.5\n"0.30" = 40.0',
        "[Points]\n0.05 = 1.5\n0.3 = 40\n0.45 = 70",
        "points = [[0.3, 40], [0.45, 70], [0.05, 1.5]]",
    ],
)
def test_a_points_table_can_be_written_in_any_usual_way(load, tmp_path, text):
    assert load(text).points == TABLE
    graded = wumpus.environment(str(tmp_path / "cave.toml"))
    assert [graded.points(rating) for rating in (-0.1, 0.299, 0.7 - 0.4, 1)] == [0, 1.5, 40, 70]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('walls = """\n.#.\n..\n"""', "2 squares in the row y = 1, and 3 above"),
        ('walls = """\n# #\n# #\n"""', "has ' ' in the row y = 0"),
        ('walls = """\n.#. .\n..# .\n"""', "has ' '"),
        ('walls = ".x."', "has 'x'"),
        ('walls = ""', "empty"),
        ('walls = "m#."\nwidth = 8', "width: is not the 3 of the drawing"),
        ('walls = "m#."\nmicrophones = [[0, 0]]', "both listed, and drawn"),
        ("[points]\n45 = 70", "no rating reaches 45"),
        ("[points]\n70 = 0.45", "rating first"),
        ('[points]\n"45%" = 70', "is not a number"),
        ("[points]\n0.4 = 70\n0.5 = 60", "0.5 must earn more than 0.4"),
        ("[points]\n0.4 = 70\n0.40 = 80", "listed twice"),
        ("[points]\n0.4 = nan", "is not a number"),
        ("[points]\n0.4 = 70\nchances = 3", "'chances' is not a number"),
        ("points = 3", "must be a table"),
        ("[noise]\nstay = [2, 1]", r"noise.stay: must be \[low, high\]"),
        ("[noise]\nmove = [1, inf]", "noise.move"),
        ("[noise]\nmove = [1, 2, 3]", "noise.move"),
        ("[motion]\nback = 0.3", "and back add up to 1.1"),
        ("[motion]\nstay = true", "motion.stay: must be a probability from 0 to 1"),
        ("width = 3000", "width: must be a whole number from 1 to 2,500"),
        (f'walls = "{"m" * 33}"', "microphones: a cave can have at most 32, not 33"),
        ("gps_radius = 1.5", "gps_radius: must be a whole number from 0 to 10"),
        ("gps_radius = 11", "gps_radius: must be a whole number from 0 to 10"),
        ("waiting_cost = -0.1", "waiting_cost: must be a number from 0 to 1"),
        ("waiting_cost = nan", "waiting_cost: must be a number from 0 to 1"),
    ],
)
def test_a_fault_is_named(load, text, complaint):
    with pytest.raises(InputError, match=complaint):
        load(text)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("walls = [[5, 1]]", "in walls, where they still hear: (5, 1)"),
        ("width = 12\nheight = 7", "left in a corner of this 12 x 7"),
        ("width = 14\nheight = 1\nmicrophones = [[0, 0]]", "on 50% of the squares"),
        ("width = 14\nheight = 1\nmicrophones = [[0, 0]]\nnoise.move = [1, 50]", None),
        ('width = 12\nwalls = [[5, 1]]\nsensors = ["gps"]', None),
        ("edition = 2022", None),
    ],
)
def test_misplaced_microphones_get_a_warning(load, caplog, text, warning):
    load(text)
    assert warning in caplog.text if warning else not caplog.text


def test_a_stored_cave_is_read_back_and_one_without_the_new_fields_is_the_same_game():
    cave = SMALL.but(points=TABLE, waiting_cost=0.02, noise={"stay": (0, 3)}, gps_radius=2)
    assert Cave.model_validate(json.loads(cave.model_dump_json())) == cave
    released = (
        '{"edition":2026,"width":8,"height":5,"walls":[],"microphones":[],"sensors":["gps"],'
        '"motion":{"stay":0.5,"straight":0.6,"left":0.1,"right":0.1},"readings":10,"chances":5}'
    )
    assert wumpus.environment_of(Cave.model_validate(json.loads(released))) is ENVIRONMENTS["ss26-2.2.2"]


def test_every_rule_changes_the_cache_key_and_points_do_not():
    cave = ENVIRONMENTS["ss26-2.2.5"].cave
    changes = [{"gps_radius": 2}, {"noise": {"stay": (0.5, 2.1)}}, {"motion": {"back": 0.1}}]
    changes += [{"waiting_cost": 0.01}, {"waiting_cost": 0.02}, {}]
    keys = [wumpus.stopping_problem(cave.but(**each)).fingerprint for each in changes]
    assert len(set(keys)) == len(keys)
    assert wumpus.stopping_problem(cave.but(points=TABLE)).fingerprint == keys[-1]
    assert cave.but(points=TABLE).rules == cave
