"""Rows of any container, their identity and their records; checks, seeds and parallel jobs."""

from skactive.inputs.checks import check_choice, check_costs, check_count, check_level, check_memory
from skactive.inputs.identity import Keys, find_copies, paired, row_keys
from skactive.inputs.objective import Objective
from skactive.inputs.parallel import parallel_map, progress_bar
from skactive.inputs.plotting import as_axes
from skactive.inputs.records import Records, Status
from skactive.inputs.rows import as_rows, concat_rows, map_chunks, match_columns, n_rows, take_rows
from skactive.inputs.seeding import as_generator, derive_seed, draw_seed, seeded_clone
from skactive.inputs.tables import as_frame, cell_error, listing, read_numbers, select_columns
from skactive.inputs.targets import as_targets, infer_labels, missing_mask
from skactive.inputs.types import Array, Bools, Floats, Ints, Rng, Rows, Seed
