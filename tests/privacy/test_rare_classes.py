"""Headlines on privacy give the worst class, group or value, and a baseline."""

import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import feint
from feint.privacy.membership.roc import Roc
from feint.privacy.membership.subgroups import Subgroup, leaking, worst_of
from feint.report.page import render


def claims(rows, seed):
    """Fraud is rare and looks like any other row, so a tree knows it only by heart."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd"))
    return X, pd.Series(np.where(np.arange(rows) % 30 == 0, "fraud", "fine"), name="kind")


@cache
def memorized(rows):
    train, test = claims(rows, 0), claims(rows, 1)
    return DecisionTreeClassifier(random_state=0).fit(*train), train, test


@pytest.mark.parametrize("rows", [1200, 3600])  # with 40 and 120 frauds, too few for a rate of 1% and enough
def test_membership_leads_with_the_rare_class(rows):
    model, train, test = memorized(rows)
    result = feint.infer_membership(model, *train, *test, "loss-threshold")
    frauds = test[1] == "fraud"
    known = (model.predict(test[0][frauds]) == "fraud").mean()
    assert result.tpr(0.01) < 0.02
    assert result.worst(None).subgroup.name == "fraud"
    assert result.worst(None).value == pytest.approx(1 - known / 2) == result.by_class["auc"]["fraud"]
    assert result.leaks


def test_the_verdict_names_the_class_and_the_figure_for_all_rows():
    model, train, test = memorized(3600)
    result = feint.infer_membership(model, *train, *test, shadows=4)
    rare = result.by(train[1], test[1])["tpr_at_1pct"]["fraud"]
    assert result.worst().value == rare > 3 * result.tpr()
    assert f"{rare:.0%} of the training rows of class fraud" in repr(result)
    assert "Over all rows" in result.verdict


def test_a_group_can_be_the_worst():
    (X, _), (X_out, _) = claims(1000, 0), claims(1000, 1)
    noisy = [np.where(each["a"] > 1, "north", "south") for each in (X, X_out)]
    coins = np.random.default_rng(2).random((2, 1000)) < 0.5
    y, y_out = (np.where(rows["a"] > 1, coin, rows["b"] > 0) for rows, coin in zip((X, X_out), coins, strict=True))
    result = feint.infer_membership(DecisionTreeClassifier(), X, y, X_out, y_out, "loss-threshold", groups=noisy)
    assert result.worst(None).subgroup[:2] == ("group", "north")
    assert result.worst(None).value == result.by(*noisy)["auc"]["north"] > result.auc + 0.1
    with pytest.raises(feint.DataError, match="must be a pair"):
        feint.infer_membership(DecisionTreeClassifier(), X, y, X_out, y_out, groups=noisy[0])


def test_small_groups_are_not_the_worst_by_luck():
    random = np.random.default_rng(0)
    scores = random.normal(size=(2, 100, 25))
    whole = Roc(scores[0].ravel(), scores[1].ravel())
    groups = [Subgroup("group", i, Roc(*scores[:, i])) for i in range(100)]
    assert max(each.roc.found_at(0.01) for each in groups) > 0.15
    assert not leaking(groups, (0.01,))
    assert worst_of(whole, groups, (0.01,), 0.01) == (whole.tpr(0.01), *whole.tpr_interval(0.01), None)
    groups[7] = Subgroup("group", 7, Roc(scores[0, 7] + 10, scores[1, 7]))
    worst = worst_of(whole, groups, (0.01,), 0.01)
    assert (worst.value, worst.subgroup.name) == (1, 7)


def test_a_class_that_leaks_wholly_counts_with_few_non_members():
    members, others = np.random.default_rng(0).normal(size=(2, 1000))
    members[:50] += 10
    rare = Subgroup("class", "fraud", Roc(members[:50], others[:11]))
    worst = worst_of(Roc(members, others), [rare], (0.01,), 0.01)
    assert (worst.value, worst.subgroup.name) == (1, "fraud")


def test_a_gate_on_membership_does_not_pass_on_the_average(tmp_path, monkeypatch, feint_command):
    _, train, test = memorized(3600)
    monkeypatch.chdir(tmp_path)
    Path("model.pkl").write_bytes(
        pickle.dumps(DecisionTreeClassifier(random_state=0).fit(train[0], train[1] == "fraud"))
    )
    for name, (X, y) in {"train.csv": train, "test.csv": test}.items():
        X.assign(kind=y).to_csv(name, index=False)
    words = "audit model.pkl test.csv --trust --label kind --positive fraud --train train.csv --only privacy".split()
    gates = ["--fail-if", "privacy.tpr_at_1pct > 20%", "--fail-if", "privacy.overall.tpr_at_1pct > 20%"]
    outcome = feint_command(*words, "--shadows", "4", "--out", "run", *gates)
    assert (outcome.code, outcome.err.count("Failed")) == (1, 1)
    result = feint.load("run")
    leak = result.summary["privacy"]
    assert leak["tpr_at_1pct"] == leak["by_class"]["fraud"]["tpr_at_1pct"] == result.findings["share"][1]
    cell = result.coverage["detail"]["exploratory", "privacy", "targeted"]
    for text in (result.verdict, result.findings["finding"][1], cell, " ".join(outcome.out.split())):
        assert f"{leak['tpr_at_1pct']:.0%}" in text
        assert "class fraud" in text
    page = Path("run/report.html").read_text()
    assert "By class" in page
    assert "too few other rows" not in page
    few = {"tpr_at_1pct": result.record.privacy.worst["tpr_at_1pct"].model_copy(update={"non_members": 40})}
    record = result.record.model_copy(update={"privacy": result.record.privacy.model_copy(update={"worst": few})})
    assert "Class fraud has too few other rows for a rate of 1%" in render(record)


def test_a_copy_that_always_says_benign_is_no_better_than_chance():
    X = np.random.default_rng(0).normal(size=(3000, 3))

    def rare(rows):
        return (np.abs(rows[:, 0] - 0.5) < 0.012).astype(int)

    result = feint.extract(rare, X[:1000], 10, "learning", X_test=X[1000:])
    assert not result.model.predict(X[1000:]).any()
    assert result.fidelity == result.baseline == 1 - rare(X[1000:]).mean() > 0.98
    assert (result.balanced_fidelity, result.by_class["fidelity"].tolist()) == (0.5, [1, 0])
    assert result.verdict.index("50.0%") < result.verdict.index("class 1: 0.0%") < result.verdict.index("commonest")


def test_agreement_on_one_class_is_said_to_show_nothing_and_copies_count_once():
    X = np.random.default_rng(0).normal(size=(200, 2))
    model, fresh = LogisticRegression().fit(X, X[:, 0] > 0), X[:20] * [0.1, 1] + [5, 0]
    once, repeated = (feint.extract(model, X, X_test=np.tile(fresh, (times, 1))) for times in (1, 10))
    assert "shows nothing" in once.verdict
    assert once.interval == pytest.approx(repeated.interval)


def test_attribute_inference_names_a_rare_value_that_is_given_away():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"id": random.random(2400), "status": np.where(np.arange(2400) % 40 == 0, "ill", "well")})
    y, ill = np.ones(2400, dtype=int), set(X["id"][X["status"] == "ill"])
    y[::7] = 0
    labels = dict(zip(X["id"], y, strict=True))

    def recalls(rows):
        is_true = (rows["status"] == "ill") == rows["id"].isin(ill)
        return np.where(rows["id"].map(labels) == is_true, 0.999, 0.001)

    result = feint.infer_attribute(recalls, X, y, "status")
    assert result.table["advantage"].max() < 0.04
    found = result.by_value.set_index(["value", "method"])["found"]["ill"]
    assert (found["baseline"], found["attribute-map"]) == (0, 1)
    assert "for 100.0% of the " in result.verdict.partition("most exposed value")[2]
    assert f"commonest value is right for {result.table['accuracy']['majority']:.1%}" in result.verdict
