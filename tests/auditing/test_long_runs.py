"""Effort, pieces, checkpoints, locks and clusters."""

import errno
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier
from support.poisoning import encoded, flows

import feint
from feint.auditing import search
from feint.auditing.locking import holding
from feint.auditing.provenance import hashes
from feint.core.journal import Journal

PLANS = {"poisoning": feint.PoisoningPlan(fractions=[0.1], seeds=1, rows=200), "privacy": feint.PrivacyPlan(shadows=4)}


@cache
def case():
    train, test = flows(300), flows(1500, 1)
    model = encoded(DecisionTreeClassifier(max_depth=4, random_state=0)).fit(*train)
    return model, *test, feint.Threat.infer(test[0], budget=0.1), train


def audit(**settings):
    given = dict(zip(("model", "X", "y", "threat", "train"), case(), strict=True))
    return feint.audit(**given | {"positive": "attack", "effort": "quick", "n_jobs": 1} | PLANS | settings)


def evasion(**settings):
    return audit(**{"only": ["evasion"], "poisoning": None, "privacy": None, "replica": False} | settings)


def content(result):
    return json.loads(result.record.model_copy(update={"versions": {}}).to_json())


@cache
def uninterrupted():
    return content(audit())


class Stages:
    """Notes what was done, and presses Ctrl-C once a stage has got so far."""

    def __init__(self, stop=None, after=0):
        self.stop, self.after, self.done = stop, after, {}

    def __call__(self, name, size):
        self.done[name] = 0

        def advance(done):
            self.done[name] += done
            if name == self.stop and self.done[name] >= self.after * size:
                raise KeyboardInterrupt

        return advance


@pytest.fixture
def written(monkeypatch):
    """The keys of the checkpoints, in the order written."""
    keys, put = [], Journal.put
    monkeypatch.setattr(Journal, "put", lambda self, key, entry: (put(self, key, entry), keys.append(key)))
    return keys


def test_a_run_stopped_in_each_section_does_nothing_twice_and_ends_the_same(tmp_path, written):
    for stage in ("Searching", "Poisoning at each fraction", "Training shadow models"):
        before = len(written)
        with pytest.raises(KeyboardInterrupt):
            audit(checkpoint=tmp_path, progress=Stages(stage, 0.7))
        assert len(written) > before
    assert content(audit(checkpoint=tmp_path, progress=(stages := Stages()))) == uninterrupted()
    assert list(stages.done) == [
        "Resuming from the checkpoint",
        "Searching",
        "Training the attacker's replica",
        "Training shadow models",
    ]
    assert len(written) == len(set(written))


def test_a_full_disk_loses_only_the_piece_in_hand(tmp_path, monkeypatch, written):
    def sync(descriptor):
        if written:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(feint.DataError, match=r"No space left.*run the same again"):
            evasion(checkpoint=tmp_path)
    assert content(evasion(checkpoint=tmp_path)) == content(evasion())
    assert written.count("evasion 0") == 1
    for entry in tmp_path.glob("*/*"):
        entry.write_bytes(entry.read_bytes()[:-9])
    assert content(evasion(checkpoint=tmp_path)) == content(evasion())


def test_whatever_bears_on_the_answer_makes_a_new_run(tmp_path):
    model, X, y, threat, (X_train, y_train) = case()
    X, y = X[:60], y[:60]
    changes = [
        {},
        {"seed": 1},
        {"budget": 0.2},
        {"threshold": 0.9},
        {"effort": "thorough", "advice": False, "ladder": False},
        {"attack": "greedy-model"},
        {"by": "protocol"},
        {"X": X.assign(packets=X["packets"] + 1)},
        {"y": y[::-1]},
        {"train": (X_train, y_train[::-1])},
        {"threat": replace(threat, valid=lambda rows: (rows["packets"] >= 0).to_numpy())},
        {"threat": replace(threat, valid=lambda rows: (rows["packets"] >= -1).to_numpy())},
        {"model": encoded(DecisionTreeClassifier(max_depth=3)).fit(X_train, y_train)},
    ]
    for count, change in enumerate(changes, 1):
        evasion(**{"X": X, "y": y, "checkpoint": tmp_path} | change)
        assert len(list(tmp_path.iterdir())) == count, change
    evasion(X=X, y=y, checkpoint=tmp_path, n_jobs=2, model=pickle.loads(pickle.dumps(model)))
    assert len(list(tmp_path.iterdir())) == len(changes)


def test_a_model_that_only_looks_the_same_is_not_resumed_and_a_copy_is(tmp_path):
    import onnxruntime
    import torch
    from skl2onnx import to_onnx

    X, y = np.array([[-3], [3]] * 5, dtype=np.float32), np.array([0, 1] * 5)

    def cost(model):
        return feint.audit(model, X, y, feint.Threat(), effort="quick", checkpoint=tmp_path).table["upper"].iloc[0]

    for cut in (-2, 2):
        tree = DecisionTreeClassifier().fit([[cut - 0.5], [cut + 0.5]], [0, 1])
        session = onnxruntime.InferenceSession(to_onnx(tree, X, options={"zipmap": False}).SerializeToString())
        assert cost(session) == pytest.approx(3 - cut, abs=0.01)
        scope = {"LIMIT": cut}
        assert cost(eval("lambda rows: rows[:, 0] > LIMIT", scope)) == pytest.approx(3 - cut, abs=0.05)
    network = torch.nn.Linear(1, 2)
    assert len({hashes(each, X, y)["model"] for each in (network, pickle.loads(pickle.dumps(network)))} - {None}) == 1


def test_a_redacted_run_refuses_a_folder_with_an_earlier_checkpoint(workspace, feint_command):
    Path("run/.feint-checkpoint").mkdir(parents=True)
    outcome = feint_command(*"audit model.json mail.csv --label kind --positive spam --redact --out run".split())
    assert "not redacted" in outcome.err


def test_a_table_too_large_to_keep_gets_the_same_bounds_and_a_sample_of_examples(monkeypatch, tmp_path):
    whole = evasion()
    monkeypatch.setattr(search, "_KEPT_VALUES", 0)
    monkeypatch.setattr(search, "_FEWEST_KEPT", 100)
    large = evasion()
    assert large.table.equals(whole.table)
    assert large.summary == whole.summary
    assert large.examples.equals(whole.examples.loc[large.examples.index])
    assert len(large.examples) == 100
    large.save(tmp_path)
    assert "a sample of 100 rows" in (tmp_path / "report.html").read_text()


def test_effort_sets_the_limits_that_are_not_given():
    X, y = np.random.default_rng(0).normal(size=(40, 30)), np.arange(40) % 2
    X[:, 0] = 4 * y - 2

    def spent(**settings):
        return feint.audit(lambda rows: rows[:, 0] + rows.mean(axis=1) > 0, X, y, **settings).table["queries"].max()

    assert spent(effort="quick", queries=50) <= 50 < spent(effort="quick") <= 400 < spent(ladder=False)
    with pytest.raises(feint.FeintError, match="Did you mean 'thorough'"):
        spent(effort="through")


def test_a_folder_takes_one_run_at_a_time(workspace, feint_command, monkeypatch):
    monkeypatch.setattr("feint.auditing.locking._WAIT", 0.05)
    words = "audit model.json mail.csv --label kind --positive spam --effort quick --out run".split()
    held, release = threading.Event(), threading.Event()

    def other_run():
        with holding(Path("run")):
            held.set()
            release.wait()

    (thread := threading.Thread(target=other_run)).start()
    held.wait()
    refused = feint_command(*words)
    release.set()
    thread.join()
    assert (refused.code, "Another run" in refused.err) == (2, True)
    assert feint_command(*words).code == 0
    assert sorted(path.name for path in Path("run").iterdir()) == [
        "evasion.csv",
        "examples.csv",
        "report.html",
        "results.json",
    ]
    assert feint_command(*words[:-1], "new/run", "--label", "absent").code == 2
    assert not Path("new").exists()


def test_a_log_says_how_long_is_left(workspace, feint_command, monkeypatch):
    monkeypatch.setattr("feint.cli.console._LOG_EVERY", 0)
    outcome = feint_command(*"audit model.json mail.csv --label kind --positive spam --effort quick".split())
    assert re.search(r"Searching: \d+ of \d+, with about 0:00:\d\d left", outcome.err)


MORTAL = """
import glob, os, signal
def model(rows):
    if os.environ.get("DIE") and glob.glob("run/.feint-checkpoint/*/*"):
        os.kill(os.getpid(), signal.SIGKILL)
    return (rows["a"] > 0).astype(int)
"""


@pytest.mark.skipif(os.name != "posix", reason="it sends SIGKILL")
def test_a_killed_command_resumes(tmp_path, monkeypatch, feint_command):
    monkeypatch.chdir(tmp_path)
    Path("mortal.py").write_text(MORTAL)
    Path("rows.csv").write_text("a,bad\n" + "".join(f"{a / 7},{int(a > 0)}\n" for a in range(-30, 300)))
    words = "audit mortal:model rows.csv --label bad --effort quick --queries 30 --out".split()
    killed = subprocess.run([sys.executable, "-m", "feint", *words, "run"], env=os.environ | {"DIE": "1"}, check=False)
    assert killed.returncode == -signal.SIGKILL
    assert "Resuming" in feint_command(*words, "run").err
    feint_command(*words, "fresh")
    assert {path.name: path.read_bytes() for path in Path("run").iterdir()} == {
        path.name: path.read_bytes() for path in Path("fresh").iterdir()
    }


def test_the_active_dask_client_is_used(written, tmp_path):
    distributed = pytest.importorskip("distributed")
    settings = {"processes": False, "n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(**settings) as client, distributed.get_task_stream(client) as stream:
        assert content(evasion()) == content(evasion(scheduler=False))
    assert sum(not task["key"].startswith("feint-work") for task in stream.data) == 3


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_result():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        workers, killed = list(client.run(os.getpid).values()), []

        def progress(name, size):
            def advance(done):
                if name == "Poisoning at each fraction" and not killed:
                    time.sleep(0.05)
                    killed.append(os.kill(workers[0], signal.SIGKILL))

            return advance

        assert content(audit(scheduler=cluster.scheduler_address, progress=progress)) == uninterrupted()
        assert killed
        assert workers[0] not in client.run(os.getpid).values()
