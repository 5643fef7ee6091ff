import pytest

from skactive import inputs


@pytest.mark.parametrize(
    ("check", "arguments", "message"),
    [
        (inputs.check_count, (2.5, "n"), "n must be a whole number of at least 1; got 2.5"),
        (inputs.check_count, (0, "n"), "at least 1; got 0"),
        (inputs.check_choice, ("maximise", "goal", ["maximize"]), "Did you mean 'maximize'"),
        (inputs.check_positions, ([1, 5], "pending", 5), "position 5, but there are 5 rows"),
        (inputs.check_positions, ([True], "pending", 5), "flatnonzero"),
        (inputs.check_costs, ([1, 0], 2), "row 1 has 0"),
        (inputs.check_costs, ([1, 1], 3), "each of 3 rows"),
        (inputs.check_memory, (2**34, "This"), "16.0 GiB of memory; the limit is 8"),
    ],
)
def test_errors_name_the_cause(check, arguments, message):
    with pytest.raises(ValueError, match=message):
        check(*arguments)
