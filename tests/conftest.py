import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, settings
from support import models
from support.command import run

from feint.evasion.job import Job
from feint.evasion.media.job import MediaJob

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    phases=[Phase.explicit, Phase.generate],  # shrinking would retrain a model thousands of times
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), derandomize=False, max_examples=150)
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


@pytest.fixture(scope="session")
def mail():
    """A small labelled table, and a detector that knows its classes only as 0 and 1."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "links": random.poisson(4, 400),
            "caps ratio": random.random(400).round(3),
            "sender_age": random.integers(0, 3000, 400),
            "has_attachment": random.integers(0, 2, 400),
        }
    )
    spam = X["links"] / 4 + 2 * X["caps ratio"] - X["sender_age"] / 1500 + random.normal(size=400) / 4 > 1
    return X, pd.Series(np.where(spam, "spam", "ham"), name="kind"), models.xgboost(trees=20).fit(X, spam)


@pytest.fixture
def feint_command(capfd):
    return partial(run, capfd)


@pytest.fixture
def workspace(tmp_path, monkeypatch, mail):
    """A working folder with model.json, mail.csv and threat.toml."""
    X, y, model = mail
    monkeypatch.chdir(tmp_path)
    model.save_model("model.json")
    X.assign(kind=y).to_csv("mail.csv", index=False)
    Path("threat.toml").write_text(
        'budget = 1\n[features]\nsender_age = { move = "fixed" }\nlinks = { min = 0, cost = 0.5 }\n'
        '"caps ratio" = { min = 0, max = 1, unit = 0.2 }\n'
    )
    return tmp_path


@pytest.fixture(autouse=True)
def no_proof_is_withdrawn(request, monkeypatch):
    """A withdrawal makes a false bound look like a sound one, so it fails any test that does not expect it."""
    if not request.node.get_closest_marker("withdraws"):
        for kind in (Job, MediaJob):
            monkeypatch.setattr(kind, "withdraw_proofs", lambda job, why: pytest.fail(why))
