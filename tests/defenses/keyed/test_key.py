"""The key drives every choice, and gets out nowhere."""

import copy
import hashlib
import hmac
import pickle
import traceback

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.stats import kstest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import feint
from feint.auditing.fingerprint import model_fingerprint
from feint.core.key import draws_from
from feint.defenses.keyed import Key, KeyedClassifier, NoisyScores, PinnedSize

SECRET = "Zq8vN3xW7kLp2RtY6bHc9JmD4sFg1AeU"
X = np.random.default_rng(0).random((120, 6))
y = X.sum(axis=1) > 3
PROBES = np.random.default_rng(1).random((200, 6))


def keyed(key=SECRET, **settings):
    return KeyedClassifier(DecisionTreeClassifier(), key=key, **settings)


def answers(model):
    return model.fit(X, y).predict(PROBES).tolist()


def test_draws_are_hmac_and_shake_and_never_change():
    secret = hmac.digest(hmac.digest(b"feint keyed learning 1", SECRET.encode(), "sha256"), b"rows", "sha256")
    first = (int.from_bytes(hashlib.shake_256(secret).digest(8), "little") >> 11) / 2**53
    draws = draws_from(SECRET).of("rows")
    assert draws.uniform(3)[0] == first
    assert draws.permutation(8).tolist() == [4, 3, 0, 1, 7, 2, 5, 6]
    assert kstest(draws.uniform(20_000), "uniform").pvalue > 0.001


def test_the_key_and_the_public_number_decide():
    assert answers(keyed()) == answers(keyed(Key(SECRET.encode()))) == answers(clone(keyed(random_state=0)))
    assert answers(keyed()) != answers(keyed(SECRET[:-1] + "V"))
    assert answers(keyed()) != answers(keyed(random_state=1))


def test_one_key_serves_nested_estimators():
    inner = PinnedSize(DecisionTreeClassifier(random_state=0), size=0.5)
    models = [NoisyScores(make_pipeline(inner), key=key).fit(X, y) for key in (SECRET, SECRET, SECRET[::-1])]
    first, again, other = (model.estimator_.predict(PROBES).tolist() for model in models)
    assert first == again != other
    assert inner.key is None


@pytest.mark.parametrize(
    ("key", "cause"),
    [(None, "no default"), ("hunter2", "32 random"), (b"hunter2", "16 random"), ("", "too short"), (2**200, "int")],
)
def test_bad_keys_are_refused_unquoted(key, cause):
    with pytest.raises(feint.FeintError, match=cause) as refusal:
        keyed(key).fit(X, y)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("source", [Key.from_env, Key.from_file])
def test_a_secret_given_as_its_own_address_is_not_echoed(source):
    with pytest.raises(feint.FeintError) as refusal:
        source(SECRET)
    assert SECRET not in "".join(traceback.format_exception(refusal.value))


def test_nothing_shown_or_saved_holds_the_key(capsys):
    pipeline = make_pipeline(StandardScaler(), keyed(None).set_params(key=SECRET))
    search = GridSearchCV(pipeline, {"keyedclassifier__rows": [0.5, 0.9]}, cv=2, verbose=3).fit(X, y)
    shown = [search, search._repr_html_(), search.get_params(), pd.DataFrame(search.cv_results_).to_csv()]
    shown += [vars(search.best_estimator_[-1]), capsys.readouterr()]
    assert SECRET not in repr(shown)
    for saved in (pickle.dumps(search), skops.io.dumps(search), pickle.dumps(NoisyScores(search, key=SECRET))):
        assert SECRET.encode() not in saved
        assert draws_from(SECRET).secret not in saved


def test_a_notebook_does_not_show_what_was_drawn():
    model = keyed(features=1).fit(X, y)
    assert str(model.estimator_.random_state) not in make_pipeline(model)._repr_html_()


def test_a_loaded_model_predicts_but_needs_its_key_to_learn():
    model = NoisyScores(DecisionTreeClassifier(), key=SECRET).fit(X, y)
    data = skops.io.dumps(model)
    for loaded in (pickle.loads(pickle.dumps(model)), skops.io.loads(data, skops.io.get_untrusted_types(data=data))):
        assert (loaded.predict_proba(PROBES) == model.predict_proba(PROBES)).all()
        with pytest.raises(feint.FeintError, match="left out"):
            loaded.fit(X, y)
        assert answers(loaded.set_params(key=SECRET)) == answers(copy.deepcopy(model))


def test_keys_kept_elsewhere_are_read_again(monkeypatch, tmp_path):
    monkeypatch.setenv("DETECTOR_KEY", SECRET)
    (tmp_path / "key").write_text(SECRET + "\n")
    for key in (Key.from_env("DETECTOR_KEY"), Key.from_file(tmp_path / "key")):
        saved = pickle.dumps(keyed(key).fit(X, y))
        assert SECRET.encode() not in saved
        assert answers(pickle.loads(saved)) == answers(keyed())


def test_workers_get_the_key():
    grid = {"rows": [0.3, 0.9]}
    alone, shared = (GridSearchCV(keyed(), grid, cv=2, n_jobs=n, error_score="raise").fit(X, y) for n in (1, 2))
    assert (alone.cv_results_["mean_test_score"] == shared.cv_results_["mean_test_score"]).all()


def test_an_audit_stores_nothing_to_test_a_guess_against(tmp_path):
    model, guess = keyed().fit(X, y), keyed().fit(X, y)
    feint.audit(model, X, y, feint.Threat(budget=0.1), n_jobs=1).save(tmp_path)
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert SECRET.encode() not in stored
    assert model_fingerprint(model).digest.encode() in stored
    assert model_fingerprint(guess).digest.encode() not in stored
