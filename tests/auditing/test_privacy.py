"""The audit's section on privacy."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import feint

QUICK = feint.PrivacyPlan(shadows=4)


def people(rows, seed, town):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"pay": random.integers(7_000_000, 8_000_000, rows), "site": random.choice(["a", "<b>"], rows)})
    X["town"] = [town] + ["usual"] * (rows - 1)
    noise = np.where(X["site"] == "a", 0.5, 0.02)
    return X, pd.Series(np.where((X["pay"] > 7_500_000) ^ (random.random(rows) < noise), "fraud", "fine"), name="kind")


@pytest.fixture(scope="module")
def case():
    train, test = people(500, 0, "Secretville"), people(500, 1, "usual")
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    steps = make_column_transformer((encoder, ["site", "town"]), remainder="passthrough")
    return make_pipeline(steps, DecisionTreeClassifier(random_state=0)).fit(*train), train, test


def test_the_section_is_the_verbs_result_and_is_stored_whole(case, tmp_path):
    model, train, test = case
    result = feint.audit(model, *test, train=train, positive="fraud", only=["privacy"], privacy=QUICK, by="site")
    alone, found = feint.infer_membership(model, *train, *test, shadows=4), result.summary["privacy"]
    assert (found["overall"]["tpr_at_1pct"], found["overall"]["auc"], found["leaks"]) == (alone.tpr(), alone.auc, 1)
    assert found["auc"] == found["by"]["a"]["auc"] > alone.auc
    assert "tpr_at_0_1pct" not in found
    assert [each.row for each in result.record.privacy.exposed] == alone.most_exposed()["row"].tolist()
    assert found["by"]["a"]["auc"] > found["by"]["<b>"]["auc"] + 0.15
    result.save(tmp_path)
    assert feint.load(tmp_path).record == result.record
    assert "&lt;b&gt;" in (tmp_path / "report.html").read_text()
    assert result.table.loc["calibrated", "auc"] == alone.auc
    assert result.plot(Figure().subplots()).get_xscale() == "log"


def test_no_file_shows_a_training_row(case, tmp_path):
    model, train, test = case
    plans = {"privacy": QUICK, "poisoning": feint.PoisoningPlan(fractions=[0.05], seeds=1)}
    only = ["poisoning", "privacy"]
    result = feint.audit(model, *test, train=train, positive="fraud", only=only, by="town", **plans)
    result.save(tmp_path)
    written = "".join(path.read_text() for path in tmp_path.iterdir())
    assert "Secretville" not in written
    assert not [pay for pay in train[0]["pay"] if f"{pay:,}" in written or f" {pay}" in written]
    assert {each.label for each in result.record.poisoning.suspects} == {""}


def test_no_stored_reason_quotes_a_training_row():
    X, y = pd.DataFrame({"pay": np.arange(40.0)}), np.arange(40) % 2
    spoilt = X.astype(object).mask(X == 5, "Secretville")
    result = feint.audit(DecisionTreeClassifier().fit(X, y), X + 0.1, y, train=(spoilt, y), advice=False, ladder=False)
    reasons = {each.what: each.why for each in result.record.not_run}
    assert "raised ValueError" in reasons["Privacy"]
    assert "Secretville" not in result.record.model_dump_json()


def test_a_training_row_that_is_not_drawn_is_no_non_member(case):
    model, (X, y), (X_test, y_test) = case
    audited, plan = (pd.concat([X[:200], X_test[:50]]), pd.concat([y[:200], y_test[:50]])), replace(QUICK, rows=250)
    result = feint.audit(model, *audited, train=(X, y), positive="fraud", only=["privacy"], privacy=plan)
    assert result.summary["privacy"]["non_members"] == 50


def test_a_sample_still_names_rows_by_their_place_in_the_whole(case):
    model, (X, y), test = case
    plan = feint.PrivacyPlan(shadows=4, rows=400)
    result = feint.audit(model, *test, train=(X, y), positive="fraud", only=["privacy"], privacy=plan)
    rows = [each.row for each in result.record.privacy.exposed]
    assert (X["site"][rows] == "a").mean() > 0.85
    assert "a sample of 400 of the 500" in " ".join(result.record.notes)


def test_a_filter_of_text_is_audited():
    random = np.random.default_rng(0)
    texts, y = [" ".join(f"w{j}" for j in random.integers(0, 2000, 12)) for _ in range(300)], np.arange(300) % 2
    model = make_pipeline(CountVectorizer(), MultinomialNB()).fit(texts[:150], y[:150])
    result = feint.audit(model, texts[150:], y[150:], train=(texts[:150], y[:150]), only=["privacy"], privacy=QUICK)
    assert result.summary["privacy"]["auc"] > 0.9


def test_a_gate_on_privacy_needs_no_threat(case, tmp_path, monkeypatch, feint_command):
    model, train, test = case
    monkeypatch.chdir(tmp_path)
    Path("model.pkl").write_bytes(pickle.dumps(model))
    for name, (X, y) in {"train.csv": train, "test.csv": test}.items():
        X.assign(kind=y).to_csv(name, index=False)
    words = "audit model.pkl test.csv --trust --label kind --positive fraud --only privacy --shadows 4 --json".split()
    outcome = feint_command(*words, "--train", "train.csv", "--by", "site", "--fail-if", "privacy.by.a.auc > 0.6")
    assert outcome.code == 1
    assert json.loads(outcome.out)["privacy"]["shadows"] == 4
    for more, message in [
        (["--train", "train.csv", "--fail-if", "privacy.tpr_at_0_1pct > 1%"], "at least 1,000"),
        (["--train", "test.csv"], "nothing to tell apart"),
        ([], "needs the training data"),
    ]:
        outcome = feint_command(*words, *more)
        assert outcome.code == 2
        assert message in outcome.err
