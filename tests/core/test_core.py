import os

import numpy as np
import pytest
from oracles.paths import random_rows
from scipy import sparse, stats

from trackdown import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.sampling import RowSampler
from trackdown.core.storage import archive
from trackdown.core.storage.files import replacing


def test_pooled_estimates_match_scipy():
    samples = np.random.default_rng(0).normal(1e6, 1, 500)
    pooled = sum(map(Estimate.of, np.split(samples, [0, 1, 90])), Estimate())
    assert (pooled.mean, pooled.standard_error) == pytest.approx((samples.mean(), stats.sem(samples)))
    assert Estimate.of(samples[:3]).interval == pytest.approx(
        stats.ttest_1samp(samples[:3], 0).confidence_interval(), abs=1e-6
    )


@pytest.mark.parametrize("wins", [0, 3, 20])
def test_trials_get_wilsons_interval(wins):
    expected = stats.binomtest(wins, 20).proportion_ci(method="wilson")
    assert Estimate.of(np.arange(20) < wins).interval == pytest.approx(tuple(expected))


@pytest.mark.parametrize("extreme", [False, True])
def test_the_sampler_follows_its_rows(extreme):
    rng = np.random.default_rng(0)
    rows = random_rows(rng, 6, 9, extreme=extreme)
    drawn = RowSampler(rows).draw(np.repeat(np.arange(6)[:, None], 40_000, axis=1), rng)
    shares = np.array([np.bincount(each, minlength=9) for each in drawn]) / 40_000
    np.testing.assert_allclose(shares, rows, atol=0.01)
    assert not shares[rows < 1e-15].any()


def test_archives_keep_their_content_and_refuse_other_versions(tmp_path):
    path = tmp_path / "saved"
    archive.save(path, "thing", 2, {"names": [(1, "a"), None], "table": sparse.eye_array(3, format="csr")})
    migrations = [lambda content: content | {"first": 1}, lambda content: content | {"second": 2}]
    content = archive.load(path, "thing", 3, dict, migrations)
    assert sorted(content) == ["names", "second", "table"]
    assert content["names"] == [(1, "a"), None]
    np.testing.assert_array_equal(content["table"].toarray(), np.eye(3))
    with pytest.raises(InputError, match="format version 2"):
        archive.load(path, "thing", 1, dict)
    with pytest.raises(InputError, match="holds a trackdown thing"):
        archive.load(path, "other", 1, dict)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "kept").write_text("old")
    with pytest.raises(TypeError), replacing(path) as file:
        file.writelines([b"new", None])
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_writing_keeps_links_permissions_and_pipes(tmp_path):
    (private := tmp_path / "private").touch(mode=0o600)
    (link := tmp_path / "link").symlink_to(private)
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    for path in link, pipe:
        with replacing(path) as file:
            file.write(b"new")
    assert (private.read_bytes(), private.stat().st_mode & 0o777, os.read(reader, 9)) == (b"new", 0o600, b"new")
    os.close(reader)
