import pytest
from joblib import parallel_config

from skactive.inputs import parallel_map


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
def test_results_keep_their_order_on_backends_that_stream_or_not(backend):
    with parallel_config(backend):
        assert list(parallel_map(abs, [-3, 1, -2], n_jobs=2)) == [3, 1, 2]
