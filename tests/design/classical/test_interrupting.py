import pytest

from skactive import optimal_design
from skactive.design.classical import tabu

SPACE = dict.fromkeys("abc", (0, 1))


def test_the_search_returns_to_python_often_and_finds_the_same_design(monkeypatch):
    whole = optimal_design(SPACE, n_runs=14, random_state=0).runs
    monkeypatch.setattr(tabu, "_WORK_AT_ONCE", 1)
    assert optimal_design(SPACE, n_runs=14, random_state=0).runs.equals(whole)


def test_too_many_terms_are_refused():
    with pytest.raises(ValueError, match="1,326 terms, but a design takes at most 500"):
        optimal_design({f"x{i}": (0, 1) for i in range(50)}, n_runs=1400)
