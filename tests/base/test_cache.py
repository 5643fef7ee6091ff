"""A cached comparison must equal a fresh one, whatever changed behind a user's function."""

import sys
from types import SimpleNamespace

import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.naive_bayes import GaussianNB

from skactive import compare_strategies

X, y = make_blobs(80, centers=2, cluster_std=4, random_state=0)


@pytest.mark.parametrize("source", ["file", "environment", "module", "closure"])
def test_what_a_scorer_reads_cannot_go_stale(source, tmp_path, monkeypatch):
    path, held = tmp_path / "bonus.txt", {}
    read = {
        "file": path.read_text,
        "environment": lambda: sys.modules["os"].environ["BONUS"],
        "module": lambda: sys.modules["lab_settings"].bonus,
        "closure": lambda: held["bonus"],
    }[source]

    def scorer(model, X, y):
        return model.score(X, y) + float(read())

    def curves(bonus, cache):
        path.write_text(bonus)
        monkeypatch.setenv("BONUS", bonus)
        monkeypatch.setitem(sys.modules, "lab_settings", SimpleNamespace(bonus=bonus))
        held["bonus"] = bonus
        options = {"budget": 20, "cv": 3, "scoring": scorer, "cache": cache, "progress": False}
        return compare_strategies(GaussianNB(), X, y, ["margin"], **options).curves

    before, after = curves("0", tmp_path / "runs"), curves("5", tmp_path / "runs")
    assert (after["score"] - before["score"]).round(9).eq(5).all()
    pd.testing.assert_frame_equal(after, curves("5", None))
