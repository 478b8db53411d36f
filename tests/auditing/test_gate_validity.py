"""No gate passes on inputs that make the figures meaningless."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from support import models

import feint
from feint import Feature, Threat
from feint.auditing.gates import Gate
from feint.auditing.overlap import taken_from_training
from feint.auditing.summary import flatten

AUDIT = "audit model.json mail.csv --label kind --positive spam --effort quick --only evasion --no-replica".split()
LAX = ("--fail-if", "evasion.evaded > 0.999")


def flaws(*arguments, **settings):
    result = feint.audit(*arguments, effort="quick", only=["evasion"], replica=False, queries=20, **settings)
    return " ".join(flaw.why for flaw in result.record.flaws)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "states no moves"),
        ("# to do\n[features]\n", "states no moves"),
        ("[features.links]\n# cost = 2\n", "states no moves"),
        ('[default]\nmove = "fixed"', "change nothing"),
    ],
)
def test_an_empty_threat_passes_no_gate_then_or_in_a_comparison(workspace, feint_command, text, message):
    Path("threat.toml").write_text(text)
    outcome = feint_command(*AUDIT, "--threat", "threat.toml", "--budget", 0.5, *LAX, "--out", "run")
    assert (outcome.code, message in outcome.err, message in outcome.out) == (2, True, True)
    compared = feint_command("compare", "run", "run", "--fail-if", "change.evasion.at_risk > 0.02")
    assert (compared.code, message in compared.err) == (2, True)


def test_a_budget_of_0_serves_only_gates_on_the_detector_alone(workspace, feint_command):
    words = [*AUDIT, "--threat", "threat.toml", "--budget", 0, "--fail-if"]
    gates = ["evasion.at_risk > 0.5", "evasion.missed > 0.5", "evasion.at_risk < 0.5"]
    assert [feint_command(*words, gate).code for gate in gates] == [2, 0, 1]


@pytest.mark.parametrize(
    ("links", "budget", "moves"),
    [
        (Feature(), 0.9, False),  # less than one whole step
        (Feature(), 1, True),
        (Feature(cost=0), 0, True),
        (Feature(max_change=0), None, False),
        (Feature(move="up", max=0), None, False),
        (Feature(values=[0, 9], cost=3), 2, False),
        (Feature(move="fixed", missing_cost=1), 1, True),
    ],
)
def test_whether_anything_can_move(mail, links, budget, moves):
    X, y, model = mail
    threat = Threat(budget=budget, default=Feature(move="fixed"), features={"links": links, "unread": Feature()})
    assert ("change nothing" in flaws(model, X[:60].assign(unread=0.5), y[:60], threat, positive="spam")) != moves


@pytest.mark.parametrize(("fill_cost", "moves"), [(0.5, True), (2, False)])
def test_filling_a_blank_is_a_move(mail, fill_cost, moves):
    X, y, model = mail
    fixed = Feature(move="fixed")
    threat = Threat(budget=1, default=fixed, features={"links": Feature(move="fixed", fill_cost=fill_cost)})
    assert ("change nothing" in flaws(model, X[:60].assign(links=np.nan), y[:60], threat, positive="spam")) != moves


def test_a_threat_under_which_no_word_is_affordable():
    texts, y = ["win cash", "cash now", "see you", "you there"], [1, 1, 0, 0]
    model = make_pipeline(CountVectorizer(), MultinomialNB()).fit(texts, y)
    assert ["change nothing" in flaws(model, texts, y, Threat(budget=each)) for each in (0.5, 1)] == [True, False]
    assert "training rows hold 4 of the 4" in flaws(model, texts, y, train=(texts[::-1], y[::-1]))


def test_training_rows_pass_no_gate_and_held_out_ones_do(workspace, feint_command):
    rows = pd.read_csv("mail.csv").assign(id=range(400))
    train, fresh = rows[:250].assign(id=-1), rows[250:]
    train.to_csv("train.csv", index=False)
    spam = rows[:250][rows["kind"][:250] == "spam"]
    for audited, code in [
        (fresh, 0),
        (rows[:250].iloc[::-1, ::-1], 2),
        (rows[220:], 2),
        (pd.concat([fresh, spam[:9]]), 2),
    ]:
        audited.to_csv("mail.csv", index=False)
        outcome = feint_command(*AUDIT, "--threat", "threat.toml", "--train", "train.csv", *LAX)
        assert (outcome.code, "held out" in outcome.err) == (code, code == 2)


@pytest.mark.parametrize("seed", range(5))
def test_data_that_repeats_itself_is_told_from_reused_rows(seed):
    random = np.random.default_rng(seed)

    def flows(count):
        return np.where(random.random(count) < 0.7, random.zipf(1.7, count), -random.integers(10**12, size=count))

    training, fresh = flows(3000), flows(1000)
    assert np.isin(fresh, training).mean() > 0.6
    assert not taken_from_training(fresh, training)
    assert not taken_from_training(fresh, np.unique(training))
    assert not taken_from_training(random.integers(12, size=500), random.integers(12, size=900))
    for reused in (training, training[:200], np.r_[fresh, training[:400]], np.repeat(np.r_[fresh, training[:400]], 3)):
        assert taken_from_training(random.permutation(reused), training)


def test_oversampling_the_training_rows_hides_no_reuse():
    training = np.r_[np.arange(1000), np.random.default_rng(0).integers(1000, size=3000)]
    assert taken_from_training(np.arange(600, 1200), training)
    assert not taken_from_training(np.arange(990, 1590), training)


def test_swapped_labels_are_named(mail):
    X, y, model = mail
    numbers, words, threat = (y == "spam") * 1, y.map({"spam": "ham", "ham": "spam"}), Threat(budget=1)
    assert "labels look swapped" in flaws(model, X, 1 - numbers, threat)
    assert "labels look swapped" in flaws(model.predict, X[:80], 1 - numbers[:80], threat)
    assert "training labels look swapped" in flaws(model, X[:99], y[:99], threat, (X[99:], words[99:]), positive="spam")
    assert "model_class=0" in flaws(model, X, words, threat, positive="spam")
    assert flaws(model, X, words, threat, positive="spam", model_class=0) == ""
    assert flaws(model, X, y.map({"spam": "normal", "ham": "attack"}), threat, positive="attack") == ""


def test_hardening_names_swapped_labels_too(mail):
    X, y, model = mail
    result = feint.harden(model, X, (y == "ham") * 1, Threat(budget=0.1), ["centred-cuts"], fpr=0.1, n_jobs=1)
    assert "labels look swapped" in " ".join(result.notes)


def test_a_flood_of_one_missed_row_is_no_swap():
    X, y = pd.DataFrame({"a": [*range(40), *[-5] * 200]}), np.r_[np.arange(40) >= 20, np.ones(200)].astype(int)
    assert flaws(models.tree().fit(X[:40], y[:40]), X, y, Threat(budget=1)) == ""


def test_a_figure_that_is_not_a_number_passes_no_gate(workspace, feint_command):
    with pytest.raises(feint.FeintError, match="cannot be checked"):
        Gate.parse("evasion.at_risk > 0.2").holds({"evasion.at_risk": np.nan})
    feint_command(*AUDIT, "--threat", "threat.toml", "--by", "has_attachment", "--out", "run")
    stored = json.loads(Path("run/results.json").read_text())
    stored["summary"]["evasion"]["at_risk"] = None
    Path("run/results.json").write_text(json.dumps(stored))
    keys = ["change.evasion.at_risk", "evasion.by.2.at_risk", "privacy.auc", "evasion.by.1.at_risk"]
    assert [feint_command("compare", "run", "run", "--fail-if", f"{key} > 0.999").code for key in keys] == [2, 2, 2, 0]


def test_an_unfinished_audit_passes_no_gate(mail, tmp_path, feint_command):
    X, y, model = mail
    calls = iter(range(10**6))

    def failing(rows):
        return model.predict(rows) if next(calls) < 8 else 1 / 0

    with pytest.raises(feint.ModelError) as failure:
        feint.audit(failing, X, y, Threat(budget=1), positive="spam", effort="quick")
    failure.value.partial.save(tmp_path)
    outcome = feint_command("compare", tmp_path, tmp_path, *LAX)
    assert (outcome.code, "before the audit was finished" in outcome.err) == (2, True)


def test_repeating_every_row_narrows_no_interval(mail):
    X, y, model = mail

    def figures(times):
        rows, labels = X[:150].loc[np.repeat(np.arange(150), times)], y[:150].repeat(times)
        settings = {"by": "has_attachment", "weight": "sender_age", "effort": "quick", "only": ["evasion"]}
        rows = rows.assign(id=np.arange(len(rows)))
        threat = Threat.infer(X, budget=0.1)
        summary = feint.audit(model, rows, labels, threat, (X[150:], y[150:]), positive="spam", **settings).summary
        return {key: value for key, value in flatten(summary).items() if "_ci_" in key}

    once = figures(1)
    assert {"evasion.afr_ci_low", "evasion.weighted.at_risk_ci_low", "evasion.by.1.median_cost_ci_high"} <= set(once)
    assert figures(4) == pytest.approx(once)


def test_exact_is_a_share_of_the_caught_rows():
    X, y = pd.DataFrame({"a": [0.0, 1, 2, 8, 9, -1]}), [1, 1, 1, 1, 1, 0]
    model = models.tree().fit(X, X["a"] > 5)
    exact = [feint.audit(each, X, y, effort="quick").summary["evasion"]["exact"] for each in (model.predict, model)]
    assert exact == [0, 1]
