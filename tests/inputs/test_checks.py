import pytest

from skactive.inputs import checks


@pytest.mark.parametrize(
    ("check", "arguments", "message"),
    [
        (checks.check_count, (2.5, "n"), "n must be a whole number of at least 1; got 2.5"),
        (checks.check_count, (0, "n"), "at least 1; got 0"),
        (checks.check_choice, ("maximise", "goal", ["maximize"]), "Did you mean 'maximize'"),
        (checks.check_positions, ([1, 5], "pending", 5), "position 5, but there are 5 rows"),
        (checks.check_positions, ([True], "pending", 5), "flatnonzero"),
        (checks.check_costs, ([1, 0], "ab"), "row 1 has 0"),
        (checks.check_costs, ([1, 1], "abc"), "each of 3 rows"),
        (checks.check_memory, (2**34, "This"), "16.0 GiB of memory; the limit is 8"),
    ],
)
def test_errors_name_the_cause(check, arguments, message):
    with pytest.raises(ValueError, match=message):
        check(*arguments)


def test_the_memory_limit_is_a_setting(monkeypatch):
    monkeypatch.setenv("SKACTIVE_MEMORY_GIB", "0.5")
    with pytest.raises(ValueError, match=r"the limit is 0\.5 GiB"):
        checks.check_memory(2**30, "This")
