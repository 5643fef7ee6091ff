"""Row access for any container, missing targets and parameter checks."""

from skactive.inputs.checks import (
    check_choice,
    check_costs,
    check_count,
    check_memory,
    check_positions,
)
from skactive.inputs.keys import Keys, row_keys
from skactive.inputs.parallel import parallel_map, progress_bar
from skactive.inputs.rows import (
    as_pandas,
    as_rows,
    concat_rows,
    map_chunks,
    match_columns,
    n_rows,
    take_rows,
)
from skactive.inputs.seeding import as_generator, derive_seed, draw_seed, seeded_clone
from skactive.inputs.targets import as_targets, infer_labels, missing_mask
from skactive.inputs.types import Array, Bools, Floats, Ints, Rows, Seed

__all__ = [
    "Array",
    "Bools",
    "Floats",
    "Ints",
    "Keys",
    "Rows",
    "Seed",
    "as_generator",
    "as_pandas",
    "as_rows",
    "as_targets",
    "check_choice",
    "check_costs",
    "check_count",
    "check_memory",
    "check_positions",
    "concat_rows",
    "derive_seed",
    "draw_seed",
    "infer_labels",
    "map_chunks",
    "match_columns",
    "missing_mask",
    "n_rows",
    "parallel_map",
    "progress_bar",
    "row_keys",
    "seeded_clone",
    "take_rows",
]
