import pickle
from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import feint
from feint.detectors import LookaheadPairs, Stide
from feint.evasion.media.sequences import MEDIUM, CallMimicry
from feint.studies import reproduce
from feint.studies.call_mimicry import AdfaMimicry

LOOP = [[1, 2, 3, 4, 5] * 4]


def by_definition(kind, training, window, trace):
    def seen(offsets, end):
        return any(
            all(each[at - back] == trace[end - back] for back in offsets)
            for each in training
            for at in range(max(offsets), len(each))
        )

    reach = [range(min(window, end + 1)) for end in range(len(trace))]
    if kind is Stide:
        return [not seen(backs, end) for end, backs in enumerate(reach)]
    return [not all(seen((0, back), end) for back in backs) for end, backs in enumerate(reach)]


def least_padding(model, required, padding, most):
    for count in range(most + 1):
        traces = []
        for places in combinations_with_replacement(range(len(required) + 1), count):
            for calls in product(padding, repeat=count):
                traces.append(trace := list(required))
                for place, call in zip(places[::-1], calls, strict=True):
                    trace.insert(place, call)
        if not model.predict(traces).all():
            return count
    return None


@pytest.mark.parametrize("kind", [Stide, LookaheadPairs])
@pytest.mark.parametrize("window", [1, 2, 4])
def test_mismatches_scores_and_the_automaton_follow_the_definition(kind, window):
    random = np.random.default_rng(window)
    training = [random.integers(0, 4, size).tolist() for size in (2, 9, 12)]
    model = kind(window, frame=3).fit(training)
    automaton = model.automaton(window)
    for trace in [random.integers(0, 5, size).tolist() for size in range(14)] + training:
        expected, state = by_definition(kind, training, window, trace), automaton.start
        assert model.mismatches(trace).tolist() == expected
        assert model.decision_function([trace])[0] == max(sum(expected[at : at + 3]) for at in range(14))
        for call, mismatch in zip(trace, expected, strict=True):
            state, said = automaton.step(state, call)
            assert said == mismatch


@pytest.mark.parametrize("kind", [Stide, LookaheadPairs])
@pytest.mark.parametrize("threshold", [1, 1.5, 3])
def test_mimicry_equals_brute_force(kind, threshold):
    random, statuses = np.random.default_rng(1), set()
    for trial in range(10):
        training = [random.integers(0, 4, 7) for _ in range(2)]
        model = kind(2 + trial % 3, frame=3 + trial % 2, threshold=threshold).fit(training)
        padding = [None, [0, 2], [1, 3, 7]][trial // 2 % 3]
        X = random.integers(0, 4 + trial % 2, (4, 4)).tolist()
        result = feint.evade(model, X, feint.Threat(), attack=CallMimicry(padding))
        starved = feint.evade(model, X, feint.Threat(), attack=CallMimicry(padding, steps=3)).table
        capped = feint.evade(model, X, feint.Threat(budget=1.5), attack=CallMimicry(padding)).table
        assert (result.table["lower"] == result.table["upper"]).all()
        assert ((starved["lower"] <= result.table["upper"]) & (result.table["upper"] <= starved["upper"])).all()
        assert (capped["status"] == "impossible").equals(result.table["upper"] > 1)
        assert np.isfinite(capped["upper"]).equals(result.table["upper"] <= 1)
        for required, cost in zip(X, result.table["upper"], strict=True):
            assert least_padding(model, required, padding or range(5), 2) == (cost if cost <= 2 else None)
        statuses |= set(result.table["status"])
    assert {"exact", "impossible"} <= statuses


@pytest.mark.parametrize("kind", [Stide, LookaheadPairs])
def test_a_loop_must_be_walked_round(kind):
    model = kind(4).fit(LOOP)
    X = pd.Series([(3, 2, 1), (1, 9), (2, 3)], index=list("abc"))
    result = feint.evade(model, X, feint.Threat())
    assert result.table["status"].tolist() == ["exact", "impossible", "missed"]
    assert result.examples["a"] == (3, 4, 5, 1, 2, 3, 4, 5, 1)
    barred = feint.evade(model, X, feint.Threat(), attack=CallMimicry(padding=[1, 2, 3, 4]))
    assert barred.table["status"]["a"] == "impossible"
    assert "4 calls given" in barred.notes[0]
    assert feint.evade(model, X, feint.Threat(), threshold=2).table["status"]["b"] == "missed"
    assert set(feint.evade(model, X, feint.Threat(), threshold=0).table["status"]) == {"impossible"}


def test_a_long_trace_is_padded_where_the_search_by_cost_runs_out():
    random = np.random.default_rng(0)
    model = LookaheadPairs(5).fit([random.integers(0, 12, 200)])
    X = random.integers(0, 12, (3, 40)).tolist()
    table = feint.evade(model, X, feint.Threat(), attack=CallMimicry(steps=3000)).table
    assert table["status"].tolist() == ["bounded"] * 3
    assert (table["upper"] < 2 * 40).all()


def test_an_example_that_valid_rejects_is_no_proof():
    threat = feint.Threat(valid=lambda traces: np.array([5 not in trace for trace in traces]))
    table = feint.evade(Stide(3).fit(LOOP), [[3, 2]], threat).table
    assert (table["status"][0], table["lower"][0]) == ("unknown", 3)


def test_the_cost_needs_the_calls_in_order():
    target = MEDIUM.target(Stide().fit(LOOP), feint.Threat(), None, None, None)
    assert [target.cost([1, 2], after) for after in ([7, 1, 7, 2], [2, 1, 7], [1])] == [2, np.inf, np.inf]


@pytest.mark.parametrize("kind", [Stide, LookaheadPairs])
def test_they_are_estimators(kind):
    model = pickle.loads(pickle.dumps(clone(kind(window=2)).fit([*LOOP, [5, 5]], [0, 1])))
    assert model.predict([[5, 5], [5, 1], []]).tolist() == [1, 0, 0]
    traces = np.random.default_rng(0).integers(0, 30, (800, 12))
    assert 0 < kind(2, fpr=0.2).fit(traces[:200]).predict(traces[200:]).mean() < 0.25


class Stricter(Stide):
    pass


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Stide().fit([1, 2, 3]), "list of whole call numbers"),
        (lambda: Stide().fit([[1.5]]), "list of whole call numbers"),
        (lambda: Stide().fit([[]]), "no normal sequences"),
        (lambda: Stide(0).fit(LOOP), "window is too small"),
        (lambda: Stide(threshold=1, fpr=0.1).fit(LOOP), "Give one"),
        (lambda: Stide().predict(LOOP), "not fitted"),
        (lambda: CallMimicry(padding=3), "list of call numbers"),
        (lambda: feint.evade(Stide().fit(LOOP), LOOP, feint.Threat(norm="l2")), "no l2 norm"),
        (lambda: feint.evade(Stide().fit(LOOP), LOOP, feint.Threat(rules=["a <= b"])), "threat's rules"),
        (lambda: feint.evade(Stide().fit(LOOP), LOOP, feint.Threat(access="scores")), "access='model'"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(feint.FeintError, match=message):
        call()


def test_the_study_pads_real_traces(data_file, tmp_path):
    traces = pd.read_json(data_file("adfa_ld.jsonl.gz"), lines=True)
    traces[traces["calls"].map(len) < 200][::4].to_json(tmp_path / "adfa_ld.jsonl.gz", orient="records", lines=True)
    table = reproduce(AdfaMimicry(traces=4, steps=2000), tmp_path).table
    assert (table["exact"] + table["impossible"])[:3].tolist() == [1, 1, 1]
    assert table["evaded"][0] > 0
    assert table["impossible"][2] >= table["impossible"][1]


def test_a_detector_with_other_alarm_rules_is_attacked_without_a_proof():
    traces, plain, patched = [[1, 3], [9]], Stide().fit(LOOP), Stide().fit(LOOP)
    patched.predict = lambda X: plain.predict(X) & [9 not in trace for trace in X]
    assert feint.evade(plain, traces, feint.Threat()).table["lower"].tolist() == [1, np.inf]

    result = feint.evade(patched, traces, feint.Threat())
    assert result.table["lower"].tolist() == [0, 0]
    assert result.table["upper"].tolist() == [1, 0]
    assert "its predict was replaced" in result.notes[0]
    assert "subclass of Stide" in feint.evade(Stricter().fit(LOOP), traces, feint.Threat()).notes[0]
