import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    phases=[Phase.explicit, Phase.generate],  # shrinking would retrain a model thousands of times
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), derandomize=False, max_examples=500)
settings.load_profile(os.environ.get("FEINT_TESTS", "quick"))

DATA = Path(os.environ.get("FEINT_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data_file():
    """Finds a public data set by file name, or skips the test."""

    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is not in FEINT_DATA")
        return DATA / name

    return find


@pytest.fixture(scope="session")
def read_data(data_file):
    return lambda name: pd.read_csv(data_file(name))
