"""What a release stored opens whole, and gives the answers that the release gave."""

import json
import shutil
from pathlib import Path

import pytest
from stored import hmm_family_samples, hmm_regression_samples, hmm_samples, samples, stopping_samples, tracking_samples


def assert_same(found, expected, place):
    if isinstance(expected, dict):
        for key in expected:
            assert_same(found[key], expected[key], f"{place}[{key!r}]")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{place}[{index}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-9), place
    else:
        assert found == expected, place


@pytest.mark.parametrize("kind", samples.QUESTIONS)
def test_version_1(kind, tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "version-1", tmp_path / "copy")
    expected = json.loads((folder / "answers.json").read_text())[kind]
    if kind == "arena":  # Its twelve runs are too few for an interval, which now takes thirty.
        expected[2][0]["expected_margin"] = None
    assert_same(samples.answers(kind, folder), expected, kind)


def test_hmm_version_2():
    folder = Path(__file__).parent / "hmm-version-2"
    assert_same(hmm_samples.answers(folder), json.loads((folder / "answers.json").read_text()), "HMM")


def test_hmm_families(monkeypatch):
    # The file was written by a script. The tests may have imported that twice, under two other names.
    monkeypatch.setattr(hmm_family_samples.StoredLogistic, "__module__", "__main__")
    folder = Path(__file__).parent / "hmm-families"
    assert_same(hmm_family_samples.answers(folder), json.loads((folder / "answers.json").read_text()), "HMM")


def test_stopping_version_2():
    folder = Path(__file__).parent / "stopping-version-2"
    assert_same(stopping_samples.answers(folder), json.loads((folder / "answers.json").read_text()), "stopping")


def test_site_version_2_and_tracker_version_1():
    folder = Path(__file__).parent / "site-version-2"
    assert_same(tracking_samples.answers(folder), json.loads((folder / "answers.json").read_text()), "tracking")


def test_regression_hmm_version_1():
    folder = Path(__file__).parent / "hmm-regression-1"
    assert_same(hmm_regression_samples.answers(folder), json.loads((folder / "answers.json").read_text()), "HMM")
