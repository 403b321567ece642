import os
from pathlib import Path

import pytest
from hypothesis import settings

# No deadline: the first call of a kernel compiles it.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("TIERCNN_DATA"):
        pytest.skip("set TIERCNN_DATA to the folder of real data sets")
    return Path(os.environ["TIERCNN_DATA"])
