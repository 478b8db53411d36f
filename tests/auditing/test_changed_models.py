"""A checkpoint never vouches for a model, or other code, that may have changed. Nor does a worker that differs."""

import importlib
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import skops.io
from sklearn.ensemble import GradientBoostingClassifier, IsolationForest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer
from sklearn.tree import DecisionTreeClassifier
from support import models

import feint
from feint import Feature, Threat
from feint.auditing.fingerprint import model_fingerprint
from feint.core import cluster
from feint.core.journal import Journal

X = np.c_[np.r_[np.linspace(1, 2, 100), -np.ones(20)], np.zeros(120)]
y = (X[:, 0] > 0) * 1
STATE = SimpleNamespace()  # what code reads, and no fingerprint sees


@pytest.fixture
def written(monkeypatch):
    keys, put = [], Journal.put
    monkeypatch.setattr(Journal, "put", lambda self, key, entry: (put(self, key, entry), keys.append(key)))
    return keys


def detector(rows):
    STATE.asked += len(rows)
    return (rows[:, 0] > STATE.cut) & (np.abs(rows[:, 1]) < STATE.gap)


@pytest.mark.parametrize("budget", [None, 0.5, 1.6])
@pytest.mark.parametrize(("cut", "gap"), [(0, 0.2), (0.9, 1e99), (-0.5, 1e99), (0, 1.9)])
def test_a_function_that_changed_unseen_gives_what_a_fresh_run_does(tmp_path, budget, cut, gap):
    def audit(**settings):
        return feint.audit(detector, X, y, Threat(budget=budget), effort="quick", queries=60, **settings)

    vars(STATE).update(asked=0, cut=0, gap=1e99)
    audit(checkpoint=tmp_path)
    vars(STATE).update(cut=cut, gap=gap)
    resumed, fresh = audit(checkpoint=tmp_path), audit()
    assert resumed.table.equals(fresh.table)
    assert resumed.examples.equals(fresh.examples)


def test_an_unchanged_functions_evasions_are_reused(tmp_path):
    results = []
    for _ in range(2):
        vars(STATE).update(asked=0, cut=0, gap=1e99)
        results.append((feint.audit(detector, X, y, effort="quick", checkpoint=tmp_path).table, STATE.asked))
    assert results[1][0].equals(results[0][0])
    assert results[1][1] < results[0][1] / 2


def test_a_threats_valid_that_changed_unseen(tmp_path):
    threat = Threat(budget=3, valid=lambda rows: rows[:, 0] > STATE.least)
    model, evaded = DecisionTreeClassifier().fit(X, y), []
    for STATE.least in (0.9, -9):
        result = feint.audit(model, X[90:], y[90:], threat, effort="quick", queries=20, checkpoint=tmp_path)
        evaded.append(result.summary["evasion"]["evaded"])
    assert evaded == [0, 1]


NETWORK = """
import torch
class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.tensor([[0.0, 1.0], [0.0, {}]]))
    def forward(self, x):
        return {} @ self.weights
"""


def test_a_module_resumes_until_its_forward_is_edited(tmp_path, monkeypatch, written):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    rows, threat = np.float32([[0, 1]] * 3 + [[0, 0]]), Threat(budget=5, features={1: Feature(move="fixed")})

    def proved(inputs):
        (tmp_path / "edited.py").write_text(NETWORK.format(2.0, inputs))
        monkeypatch.delitem(sys.modules, "edited", raising=False)
        importlib.invalidate_caches()
        model = importlib.import_module("edited").Network()
        result = feint.audit(model, rows, [1, 1, 1, 0], threat, effort="quick", checkpoint=tmp_path / "work")
        return result.summary["evasion"]["proved_safe"], len(written)

    assert [proved(inputs) for inputs in ("x.relu()", "x.relu()", "x")] == [(1, 1), (1, 1), (0, 2)]


def spam_filter(texts):
    return [int("cash" in text and STATE.pardon not in text.split()) for text in texts]


def test_a_filter_of_text_that_changed_unseen(tmp_path):
    threat, evaded = Threat(budget=2, words=feint.Words(remove=None, obfuscate=None, addable=["please"])), []
    for STATE.pardon in ("", "please"):
        result = feint.audit(spam_filter, ["win cash", "see you"], [1, 0], threat, effort="quick", checkpoint=tmp_path)
        evaded.append(result.summary["evasion"]["evaded"])
    assert evaded == [0, 1]


class OwnTree(DecisionTreeClassifier):
    def fit(self, X, y):
        STATE.fits += 1
        return super().fit(X, y)


def test_a_class_of_the_users_is_trained_again_in_every_section(tmp_path):
    rows = np.random.default_rng(0).normal(size=(160, 2))
    labels, fits, STATE.fits = (rows[:, 0] > 0) * 1, [], 0
    model = OwnTree(max_depth=2).fit(rows[:80], labels[:80])
    plans = {"poisoning": feint.PoisoningPlan(fractions=[0.1], seeds=1), "privacy": feint.PrivacyPlan(shadows=2)}
    for _ in range(2):
        STATE.fits, train = 0, (rows[:80], labels[:80])
        feint.audit(
            model, rows[80:], labels[80:], train=train, only=list(plans), checkpoint=tmp_path, n_jobs=1, **plans
        )
        fits.append(STATE.fits)
    assert fits[0] == fits[1] > 2


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda: GradientBoostingClassifier(n_estimators=3),
        lambda: make_pipeline(FunctionTransformer(np.tanh), PowerTransformer(), MLPClassifier(2, max_iter=2)),
        lambda: GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2),
        lambda: IsolationForest(n_estimators=3),
        models.forest,
        models.hist_boosting,
        models.xgboost,
        models.lightgbm,
    ],
)
def test_a_librarys_model_has_one_fingerprint_each_time_it_is_loaded(make):
    stored = skops.io.dumps(make().fit(X + np.random.default_rng(0).normal(size=X.shape), y))
    loaded = [skops.io.loads(stored, skops.io.get_untrusted_types(data=stored)) for _ in range(3)]
    assert [each.is_complete for each in set(map(model_fingerprint, loaded))] == [True]


def test_any_code_of_the_users_leaves_a_fingerprint_incomplete(monkeypatch):
    plain = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(["win cash", "see you"], [1, 0])
    assert model_fingerprint(plain).is_complete
    assert model_fingerprint(KNeighborsClassifier().fit(X, y)).is_complete
    patched = LogisticRegression()
    patched.predict = detector
    endpoint = feint.Endpoint("http://127.0.0.1:1/invocations")
    others = [
        patched,
        OwnTree(),
        endpoint,
        *(make_pipeline(FunctionTransformer(each)) for each in (detector, endpoint)),
    ]
    assert not any(model_fingerprint(each).is_complete for each in others)
    monkeypatch.setattr(LogisticRegression, "predict", detector)
    assert not model_fingerprint(plain).is_complete


def test_discarding_a_checkpoint_keeps_a_file_that_is_not_an_entry(tmp_path):
    Journal(tmp_path).put("piece", [1])
    (tmp_path / "notes.txt").touch()
    with pytest.raises(OSError, match="not empty"):
        Journal(tmp_path).remove()
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(("library", "refused"), [("sklearn", True), ("numpy", True), ("xgboost", False)])
def test_a_worker_with_another_version_of_the_models_library_is_refused(monkeypatch, library, refused):
    distributed, model = pytest.importorskip("distributed"), DecisionTreeClassifier().fit(X, y)
    importlib.import_module(library)

    def on_the_worker(name):
        return SimpleNamespace(__version__="0.1") if name == library else importlib.import_module(name)

    monkeypatch.setattr(cluster, "import_module", on_the_worker)
    with distributed.Client(processes=False, n_workers=1, threads_per_worker=1, dashboard_address=None):
        if refused:
            with pytest.raises(feint.FeintError, match=f"A Dask worker has {library} 0.1"):
                feint.audit(model, X, y, effort="quick")
        else:
            assert feint.audit(model, X, y, effort="quick").summary["evasion"]["exact"] == 1
