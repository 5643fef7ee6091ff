"""What runs cost."""

from inspect import Parameter, signature
from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs import Floats, check_costs, read_numbers, select_columns


def costs_of(cost: Any, runs: pd.DataFrame) -> Floats:
    """The cost of each run, from the name of a column or from a function of some factors."""
    if not callable(cost):
        return check_costs(read_numbers(select_columns(runs, [cost])[0]), runs)
    parameters = signature(cost).parameters
    takes_all = any(entry.kind is Parameter.VAR_KEYWORD for entry in parameters.values())
    named = [name for name in runs.columns if takes_all or name in parameters]
    if not named:
        return check_costs(np.asarray(cost(runs)), runs)
    return check_costs([cost(**run) for run in runs[named].to_dict("records")], runs)
