"""Saving over what the user has, and loading what is not a meta model."""

import gzip
import json
import os

import numpy as np
import pandas as pd
import pytest

from skactive import MetaWarmStart
from skactive.meta import storage

X = pd.DataFrame({"dose": np.arange(12.0)})


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
def test_saving_keeps_the_mode_and_the_link(tmp_path):
    target, link = tmp_path / "shared", tmp_path / "link"
    target.touch()
    target.chmod(0o640)
    link.symlink_to(target)
    MetaWarmStart().fit(X, X["dose"]).save(link)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert len(MetaWarmStart.load(target).tasks_[0].y) == 12


@pytest.mark.parametrize("text", ['{"a":' * 50_000, "[]", "1", " " * 2**21 + "{}"], ids=len)
def test_an_absurd_file_is_refused(text, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_MOST_BYTES", 2**20)
    (tmp_path / "file").write_bytes(gzip.compress(text.encode()))
    with pytest.raises(ValueError, match="damaged"):
        MetaWarmStart.load(tmp_path / "file")


@pytest.mark.parametrize("count", [10**12, float("inf"), -1])
def test_an_absurd_number_of_trees_is_refused(count, tmp_path):
    MetaWarmStart().fit(X, X["dose"]).save(path := tmp_path / "file")
    document = json.loads(gzip.decompress(path.read_bytes()))
    document["parameters"]["n_meta_trees"] = count
    path.write_bytes(gzip.compress(json.dumps(document).encode()))
    with pytest.raises(ValueError, match=r"n_meta_trees|damaged"):
        MetaWarmStart.load(path)


def test_an_id_column_teaches_nothing():
    runs = pd.DataFrame({"dose": np.random.default_rng(0).random(200)})
    plain = MetaWarmStart(random_state=0).fit(runs, runs["dose"])
    named = MetaWarmStart(random_state=0).fit(
        runs.assign(id=runs.index.map("R{}".format)), runs["dose"]
    )
    np.testing.assert_allclose(named.predict(runs), plain.predict(runs))
