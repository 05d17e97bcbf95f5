"""The commands of ``trackdown track``."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from office import PLACES, SHORT, WALK

from trackdown.tracking import Site, track


def test_the_demo_and_the_commands(cli, tmp_path):
    assert "mean error" in cli("track", "demo", "-o", tmp_path).out
    site, walk, out = tmp_path / "office.site", tmp_path / "walk.csv", tmp_path / "out.csv"
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "track.csv")[PLACES], track(Site.load(site), WALK)[PLACES], atol=1e-3
    )
    assert cli("track", "run", site, walk, "-o", walk).code == 2
    walk.write_text(SHORT.assign(tag="=1+1").to_csv(index=False))
    assert cli("track", "run", site, walk, "-o", out, "--json").json["readings"] == len(SHORT)
    assert set(pd.read_csv(out).target) == {"'=1+1"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run site log.csv", "--column time=NAME names the column"),
        ("run site log.csv --column clock=when", "unknown role 'clock' in --column"),
        ("run site log.csv --time-unit weeks", "--time-unit must be one of"),
        ("fit --sensors anchors.csv --cell 0 -o new", "--cell must be a positive number"),
    ],
)
def test_errors_name_the_flags(cli, site, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    site.save("site")
    (tmp_path / "log.csv").write_text("when,sensor,rssi\n1,rx1,-60\n")
    (tmp_path / "anchors.csv").write_text("sensor,x,y,kind\nA,0,0,range\n")
    assert message in cli("track", *command.split()).err


def test_standard_input_is_answered_as_it_arrives(site, tmp_path):
    site.save(tmp_path / "site")
    line = [sys.executable, "-m", "trackdown", "track", "run", tmp_path / "site", "-", "--live"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        process.stdin.write("time,sensor,rssi\n10,rx1,-56\n10.6,rx1,-56\n")
        assert process.stdout.readline().startswith("time,x,y,radius")
        assert process.stdout.readline().startswith("10.5,")
        assert process.communicate()[0].startswith("11.0,")
