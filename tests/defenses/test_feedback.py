"""The detector flags 4a + 2b + c > 3.5, so a row's cheapest l1 evasion costs a quarter of its margin."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import feint
from feint.defenses.feedback import DecisionsOnly, Honeypots, MisleadingAnswers, ProbeMonitor, RoundedScores
from feint.defenses.feedback.probe_monitor import ORDER_CHECKS

KEY, OTHER_KEY = "the defender's secret, long enough", "the attacker's guess, as long as it"
WEIGHTS = np.array([4.0, 2.0, 1.0])
X, FRESH = np.random.default_rng(0).random((2, 1000, 3))
Y, FRESH_Y = (X @ WEIGHTS > 3.5).astype(int), (FRESH @ WEIGHTS > 3.5).astype(int)
ROWS = FRESH[FRESH @ WEIGHTS > 4][:8]
CHEAPEST = (ROWS @ WEIGHTS - 3.5) / 4
LINEAR = LogisticRegression().fit(X, Y)
LINEAR.coef_, LINEAR.intercept_ = WEIGHTS[None], np.array([-3.5])
MODEL = FrozenEstimator(LINEAR)


def attack(model, access="decisions", rows=ROWS, queries=150, **settings):
    threat = feint.Threat(access=access)
    return feint.evade(model, rows, threat, reference=X[Y == 0], queries=queries, n_jobs=1, **settings)


def assert_nearly_cheapest(result, passes):
    assert result.found.all()
    assert not passes(result.examples).any()
    assert np.median(result.table["upper"] / CHEAPEST[: len(result.table)]) < 1.1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "wrapper",
    [
        DecisionsOnly(LogisticRegression()),
        RoundedScores(LogisticRegression()),
        MisleadingAnswers(LogisticRegression(), key=KEY, positive=max),
        Honeypots(LogisticRegression(), key=KEY, positive=max),
        ProbeMonitor(LogisticRegression(), positive=max),
    ],
    ids=lambda wrapper: wrapper.card.name,
)
def test_scikit_learns_checks(wrapper):
    results = check_estimator(wrapper, on_fail=None)
    failed = {each["check_name"] for each in results if each["status"] == "failed"}
    assert failed <= set(ORDER_CHECKS if isinstance(wrapper, ProbeMonitor) else ())


def test_withholding_scores_does_not_stop_a_search_by_decisions():
    wrapper = DecisionsOnly(MODEL).fit(X, Y)
    assert not hasattr(wrapper, "predict_proba")
    assert not hasattr(wrapper, "decision_function")
    assert_nearly_cheapest(attack(wrapper, "scores"), LINEAR.predict)


@pytest.mark.parametrize("decimals", [0, 1, 2])
@pytest.mark.parametrize("classes", [2, 7])
def test_rounded_scores_are_probabilities_that_name_the_same_class(decimals, classes):
    wrapper = RoundedScores(LogisticRegression(C=0.1), decimals=decimals).fit(X, (X[:, 0] * classes).astype(int))
    rounded, exact = wrapper.predict_proba(FRESH), wrapper.estimator_.predict_proba(FRESH)
    assert (rounded == rounded.round(decimals)).all()
    assert rounded.sum(axis=1) == pytest.approx(1)
    assert (rounded.argmax(axis=1) == exact.argmax(axis=1)).all()
    if classes == 2:
        clear = exact.round(decimals)[:, 0] != 0.5
        assert (rounded[clear] == exact.round(decimals)[clear]).all()


def test_rounding_stops_neither_wide_differences_nor_an_attacker_who_expects_it():
    wrapper, threat = RoundedScores(MODEL).fit(X, Y), feint.Threat(access="scores")
    assert np.mean(wrapper.predict_proba(ROWS + 1e-4) == wrapper.predict_proba(ROWS)) > 0.8
    assert feint.evade(wrapper, ROWS, threat, attack="zoo", queries=300).found.all()
    assert_nearly_cheapest(attack(wrapper), LINEAR.predict)


def test_lies_come_at_their_rate_and_follow_the_key_and_the_row():
    wrapper, other = (MisleadingAnswers(MODEL, key=key, rate=0.3).fit(X, Y) for key in (KEY, OTHER_KEY))
    told = wrapper.answer(FRESH)
    assert (wrapper.predict(FRESH) == FRESH_Y).all()
    assert not told[FRESH_Y == 0].any()
    assert 1 - told[FRESH_Y == 1].mean() == pytest.approx(0.3, abs=0.05)
    assert (wrapper.answer(FRESH[::-7]) == told[::-7]).all()
    assert (other.answer(FRESH) != told)[FRESH_Y == 1].mean() == pytest.approx(2 * 0.3 * 0.7, abs=0.06)


def test_lies_fool_a_search_until_it_checks_each_pass_with_near_copies():
    wrapper = MisleadingAnswers(MODEL, key=KEY).fit(X, Y)
    assert wrapper.predict(attack(wrapper.answer).examples).all()
    wary = attack(lambda rows: np.max([wrapper.answer(rows + 1e-12 * i) for i in range(20)], axis=0))
    assert_nearly_cheapest(wary, wrapper.predict)


def test_honeypots_spare_benign_rows():
    wrappers = [Honeypots(MODEL, key=f"{KEY}{i}", regions=10).fit(X, Y) for i in range(20)]
    assert not any(wrapper.trapped(X[Y == 0]).any() for wrapper in wrappers)
    assert (
        0 < np.mean([wrapper.trapped(FRESH[FRESH_Y == 0]).mean() for wrapper in wrappers]) < 1.5 * 10 / (Y == 0).sum()
    )
    assert len({wrapper.trapped(3 * FRESH - 1).tobytes() for wrapper in wrappers}) == 20


def test_honeypots_catch_a_search_that_does_not_shun_all_the_places_where_they_could_be():
    wrapper = Honeypots(MODEL, key=KEY).fit(X, Y)
    lured = attack(wrapper.answer).examples
    assert wrapper.trapped(lured).mean() > 0.5
    assert (wrapper.predict(lured) == wrapper.trapped(lured)).all()
    suspected = Honeypots(MODEL, key=OTHER_KEY, regions=1000).fit(X, Y)
    wary = attack(lambda rows: wrapper.answer(rows) | suspected.trapped(rows))
    assert wary.found.all()
    assert not wrapper.predict(wary.examples).any()


def test_the_monitor_counts_distinct_near_duplicates_within_its_memory():
    monitor, probes = ProbeMonitor(MODEL, run=3, memory=10).fit(X, Y), 0.1 + 1e-6 * np.arange(6)[:, None] * [1, 0, 0]
    assert not monitor.predict(probes[[0] * 20]).any()
    assert monitor.predict(probes).tolist() == [0, 0, 0, 1, 1, 1]
    assert pickle.loads(pickle.dumps(monitor)).alarms_ == monitor.alarms_ == 3
    monitor.predict(FRESH[:8] + 1)  # leaves the last two probes in the memory
    assert monitor.watch(probes[:1]).tolist() == [False]
    monitor.reset()
    assert [monitor.watch(row[None])[0] for row in probes] == [0, 0, 0, 1, 1, 1]


def test_the_monitor_keeps_to_its_false_alarms():
    seen, later = np.random.default_rng(2).random((2, 4000, 3)) / 2
    monitor = ProbeMonitor(MODEL, memory=100, false_alarms=0.1).fit(seen, np.zeros(len(seen), dtype=int))
    assert monitor.watch(later).mean() == pytest.approx(0.1, abs=0.02)


def test_the_monitor_stops_a_search_that_does_not_flush_its_memory():
    monitor, filler = ProbeMonitor(MODEL, memory=8).fit(X, Y), np.random.default_rng(1)
    settings = {"rows": ROWS[:3], "sequential": True, "repeats": 1}
    assert np.median(attack(monitor, **settings).table["upper"] / CHEAPEST[:3]) > 1.3
    assert monitor.alarms_ > 100
    padded = attack(lambda rows: monitor.predict(np.vstack([filler.random((8, 3)), rows]))[8:], **settings)
    assert_nearly_cheapest(padded, LINEAR.predict)


def test_words_blanks_and_named_labels():
    frame = pd.DataFrame({"size": X[:, 0], "age": np.where(X[:, 1] < 0.2, np.nan, X[:, 1])})
    frame["kind"], labels = np.where(X[:, 2] < 0.5, "a", "b"), np.where(Y, "attack", "normal")
    learner = make_pipeline(make_column_transformer(("passthrough", ["size", "age"])), DecisionTreeClassifier())
    liar = MisleadingAnswers(learner, key=KEY, positive="attack").fit(frame, labels)
    second = (frame["kind"] == "b").to_numpy()
    assert (liar.answer(frame)[second] == liar.answer(frame[second])).all()
    assert set(liar.answer(frame[Y == 0])) == {"normal"}
    assert set(Honeypots(learner, key=KEY, positive="attack").fit(frame, labels).predict(frame[Y == 0])) == {"normal"}
    monitor = ProbeMonitor(learner, run=1, positive="attack").fit(frame, labels)
    probes = pd.DataFrame({"size": [0.1, 0.1, 0.1000001], "age": np.nan, "kind": ["a", "b", "a"]})
    assert monitor.predict(probes).tolist() == ["normal", "normal", "attack"]


@pytest.mark.parametrize("kind", [MisleadingAnswers, Honeypots])
def test_the_key_is_required_and_never_shown(kind):
    with pytest.raises(feint.FeintError, match="needs a secret key"):
        kind(MODEL).fit(X, Y)
    wrapper = kind(MODEL, key=KEY).fit(X, Y)
    assert KEY not in f"{wrapper!r} {wrapper.get_params()} {pickle.dumps(wrapper)}"
    assert (pickle.loads(pickle.dumps(wrapper)).answer(FRESH) == wrapper.answer(FRESH)).all()


@pytest.mark.parametrize(
    ("wrapper", "labels", "message"),
    [
        (DecisionsOnly(LINEAR.predict), Y, "needs a scikit-learn classifier"),
        (RoundedScores(LinearSVC()), Y, "no probabilities"),
        (RoundedScores(MODEL, decimals=-1), Y, "negative"),
        (RoundedScores(MODEL, decimals=16), Y, "rounds nothing"),
        (MisleadingAnswers(MODEL, key=KEY, rate=50), Y, "at most 1"),
        (Honeypots(MODEL, key=KEY, regions=0), Y, "regions is too small"),
        (Honeypots(MODEL, key=KEY), Y + 1, "rows labelled 0"),
        (ProbeMonitor(MODEL), Y + 1, "from benign rows"),
        (ProbeMonitor(MODEL, memory=2), Y, "Use 5 or more"),
        (ProbeMonitor(MODEL, false_alarms=1), Y, "under 1"),
        (ProbeMonitor(LogisticRegression()), Y + 1, "will not guess"),
    ],
)
def test_bad_input_is_refused(wrapper, labels, message):
    with pytest.raises(feint.FeintError, match=message):
        wrapper.fit(X, labels)
