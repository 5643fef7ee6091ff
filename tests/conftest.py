import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_folder():
    """The public benchmark data, which is not part of the repository."""
    folder = os.environ.get("SKACTIVE_DATA")
    if folder is None or not Path(folder).is_dir():
        pytest.skip("set SKACTIVE_DATA to the folder of public benchmark data")
    return Path(folder)
