"""Costs from pictures and from tables in files are read as they were meant, or refused."""

from math import inf

import numpy as np
import pytest
from PIL import Image

from trackdown import InputError
from trackdown.search import Map

COSTS = [[1, 2.5, 1], [1, inf, 1]]
WHITE, BLUE, BLACK = (255, 255, 255), (0, 0, 255), (0, 0, 0)
POND = Image.fromarray(np.array([[WHITE, BLUE, WHITE], [WHITE, BLACK, WHITE]], np.uint8))
COLOURS = {"White": 1, "#0000ff": 2.5, "black": inf}


@pytest.mark.parametrize(
    "text",
    [
        "1,2.5,1\n1,inf,1",
        "\ufeff1;2,5;1\r\n\r\n1;Inf;1\r\n;;\r\n",
        "Map 2\t\t\n1\t2,5\t1\n1\t∞\t1\n",
        '"V1","V2","V3"\n"1", "2,5", "1",\n1,INF,1,\n',
        "# costs\n 1.0e+00  2.5e+00 1\n 1 inf 1 \n",
        ",1,,2.5,1\n,1,,inf,1",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    (path := tmp_path / "a.CSV").write_bytes(text.encode())
    assert Map.load(path).costs.tolist() == Map.from_costs(str(path)).costs.tolist() == COSTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n1,0", "a.csv: line 2, column 2: holds '0'"),
        ("0,1\n1,2\n1,2", "line 1, column 1: holds '0'"),
        (",1,2\n1,3,3\n2,3,3", "line 1, column 1: is empty"),
        ("1,2,3\n\n1,2", "line 3, column 3: is empty"),
        ("x,2,3\n1,2,3", "line 1, column 1: holds 'x'"),
        ("x,x,3\n1,2,3", "line 1, column 1: holds 'x'"),
        ("#,#,#\n1,2,3", "line 1, column 1: holds '#'"),
        ("nan,nan,nan\n1,2,3", "line 1, column 1: holds 'nan'"),
        ("wall,wall\n1,2", "line 1, column 1: holds 'wall'"),
        ("1,-1", "holds '-1'"),
        ("1;1.000\n2;3", "thousands or a fraction"),
        ("costs\n", "no row of numbers"),
        ("1\n" * 4097, "at most 4,096"),
    ],
    ids=lambda text: text[:20],
)
def test_a_doubtful_table_is_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        Map.load(tmp_path / "a.csv")


def test_numpys_file(tmp_path):
    np.save(path := tmp_path / "a.npy", np.asfortranarray(COSTS, np.float32))
    assert Map.load(path).costs.tolist() == COSTS
    np.save(tmp_path / "objects.npy", np.array(COSTS, object))
    (tmp_path / "empty.npy").touch()
    for name in "objects.npy", "empty.npy", "missing.npy":
        with pytest.raises(InputError, match=f"{name}: cannot be read"):
            Map.load(tmp_path / name)


@pytest.mark.parametrize(("name", "mode"), [("a.png", "RGB"), ("a.PNG", "RGBA"), ("a.gif", "P"), ("a.bmp", "RGB")])
def test_a_picture(tmp_path, name, mode):
    POND.convert(mode).save(path := tmp_path / name)
    for colours in COLOURS, {255: 1, BLUE: 2.5, "0": inf, "red": 7}:
        assert Map.load(path, colours=colours).costs.tolist() == COSTS


def test_transparency_is_a_colour_of_its_own(tmp_path):
    Image.fromarray(np.array([[(*BLACK, 255), (*BLACK, 0), (*BLUE, 0), (*BLACK, 128)]], np.uint8)).save(
        path := tmp_path / "a.png"
    )
    with pytest.raises(InputError, match=r"transparent as at \(1, 0\), #00000080"):
        Map.load(path, colours={"black": 1})
    assert Map.load(path, colours={"black": 1, "transparent": 0, "#00000080": 3}).costs.tolist() == [[1, 0, 0, 3]]


@pytest.mark.parametrize(
    ("name", "levels"),
    [("a.png", np.uint8([[1, 200]])), ("a.png", np.uint16([[1, 60000]])), ("a.tif", np.float32(COSTS))],
)
def test_levels_of_grey(tmp_path, name, levels):
    Image.fromarray(levels).save(tmp_path / name)
    assert Map.load(tmp_path / name, colours="levels").costs.tolist() == levels.tolist()


@pytest.mark.parametrize(
    ("colours", "message"),
    [
        (None, r"colours cost, with inf for a wall: #ffffff as at \(0, 0\), #000000, #0000ff"),
        ({"white": 1, "black": inf}, r"#0000ff as at \(1, 0\)$"),
        ("levels", r"the pixel \(1, 0\) is #0000ff, which is no grey"),
        (COLOURS | {"#fff": 2}, "#ffffff has two different costs"),
        (COLOURS | {"watter": 2}, "'watter' is no colour"),
        (COLOURS | {(0.0, 0.0, 1.0): 2}, "is no colour"),
        (COLOURS | {"red": -1}, "a number from 0"),
        (["white"], "must be a mapping"),
    ],
)
def test_no_colours_cost_is_guessed(tmp_path, colours, message):
    POND.save(tmp_path / "a.png")
    with pytest.raises(InputError, match=message):
        Map.load(tmp_path / "a.png", colours=colours)


def test_the_command(cli, tmp_path):
    POND.save(picture := tmp_path / "a.png")
    np.savetxt(table := tmp_path / "a.csv", COSTS, delimiter=",")
    ends, colours = ["--start=0,1", "--goal=2,1"], [f"--colour={name}={cost}" for name, cost in COLOURS.items()]
    for given in [table], [picture, *colours, "--draw", tmp_path / "b.png"]:
        found = cli("search", *given, *ends, "--json").json
        assert (found["cost"], found["path"]) == (5.5, [[0, 1], [0, 0], [1, 0], [2, 0], [2, 1]])
    for options, message in ([], "--colour"), (["--colour=white"], "COLOUR=COST"), ([*colours, "--levels"], "either"):
        assert message in cli("search", picture, *ends, *options).err
