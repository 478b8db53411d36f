"""What `--redact` keeps from the terminal and the files."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import feint
from feint.core.masking import masked, own_words

AUDIT = "audit model.skops rows.csv --label kind --positive fraud --effort quick --out run".split()
SECRETS = ("Secret", "731942", "731,942")


@pytest.fixture
def payments(tmp_path, monkeypatch):
    """A model, and rows with an extreme amount, unknown towns, a rare label and a rare group."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"amount": random.uniform(1, 99, 200).round(2), "town": random.choice(["Oslo", "Bergen"], 200)})
    rows["kind"] = np.where(rows["amount"] > 50, "fraud", "fine")
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["town"]), remainder="passthrough")
    model = make_pipeline(encoder, DecisionTreeClassifier()).fit(rows[["amount", "town"]], rows["kind"])
    skops.io.dump(model, "model.skops")
    rows.loc[:60, "town"] = [f"Secret's {number}" for number in range(61)]
    rows.loc[[70, 71, 72], ["amount", "kind"]] = [[0, "fine"], [731942.5, "fraud"], [3, "Secret label"]]
    rows.to_csv("rows.csv", index=False)
    return model, rows


def shown(*texts):
    everything = "".join([*texts, *(path.read_text() for path in Path("run").rglob("*.*"))])
    return [secret for secret in SECRETS if secret in everything]


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_neither_the_terminal_nor_a_file_shows_a_row(payments, feint_command, options):
    words = [*AUDIT, "--by", "town", *options]
    assert len(shown(feint_command(*words).out)) >= 2
    outcome = feint_command(*words, "--redact")
    assert (outcome.code, shown(outcome.out, outcome.err)) == (0, [])
    notes = " ".join(feint.load("run").record.notes)
    assert "'town' holds categories" in notes
    assert "taken as benign: 'fine', [withheld]." in notes


def test_a_threat_that_was_inferred_beforehand_is_withheld_and_still_compared(payments):
    model, rows = payments
    X, y = rows[["amount", "town"]], rows["kind"]

    def audit(threat):
        return feint.audit(model, X, y, threat, positive="fraud", effort="quick")

    result = audit(feint.Threat.infer(X, ranges=True, budget=0.1))
    result.save("run", redact=True)
    assert shown() == []
    assert feint.compare("run", result).table["change"].eq(0).all()
    with pytest.raises(feint.DataError, match="features differ"):
        feint.compare("run", audit(feint.Threat.infer(X[:50], budget=0.1)).redacted())
    stated = feint.Threat(features={"amount": feint.Feature(unit=20, min=0, max=5000)})
    assert audit(stated).redacted().threat == stated


def test_rare_labels_that_are_numbers_or_classes_of_the_model(payments):
    X, y = np.arange(60.0)[:, None], np.r_[4417, np.zeros(29, int), np.ones(30, int)]
    for model in (DecisionTreeClassifier().fit(X, y), DecisionTreeClassifier().fit(X, y == 1)):
        feint.audit(model, X, y, positive=1, effort="quick").save("run", redact=True)
        assert not {"4417", 4417} & {*(record := feint.load("run").record).classes, *record.common_labels}
        assert "4417" not in " ".join(record.notes)


FAILING = """
import warnings
def model(rows):
    warnings.warn(f"odd town {rows['town'].iloc[0]}")
    raise ValueError(f"no such town as {rows['town'].iloc[0]}")
"""


@pytest.mark.parametrize(
    ("words", "still_said"),
    [
        (["audit", "failing:model", *AUDIT[2:], "--threshold", 0.5], "raised ValueError"),
        ([*AUDIT, "--weight", "town"], "The weight 'town' is [withheld]"),
        ([*AUDIT, "--positive", "Secrt label"], "No row has the label 'Secrt label'"),
        (["audit", "model.skops", "marked.csv", *AUDIT[3:]], "'amount'"),
        ([*AUDIT, "--by", "town", "--threat", "t.toml", "--fail-if", "evasion.by.Secrt's 1.missed > 0.5"], "cannot be"),
    ],
)
def test_errors_quote_no_row(payments, feint_command, words, still_said):
    Path("failing.py").write_text(FAILING)
    Path("t.toml").write_text("budget = 5")
    payments[1].astype(str).replace("3.0", "Secret sum").to_csv("marked.csv", index=False)
    with warnings.catch_warnings(record=True, action="always") as warned:
        outcome = feint_command(*words, "--redact")
    assert (outcome.code, shown(outcome.out, outcome.err), warned) == (2, [], [])
    assert still_said in outcome.err
    with warnings.catch_warnings(action="ignore"):
        assert "Secret" in feint_command(*words).err


def test_an_internal_error_keeps_its_traceback_and_loses_its_message(payments, feint_command, monkeypatch):
    monkeypatch.setattr("feint.auditing.run.flaws_of", lambda subject, *_: {}[subject.source["town"].iloc[0]])
    outcome = feint_command(*AUDIT, "--redact")
    assert (outcome.code, shown(outcome.err)) == (3, [])
    assert "KeyError" in outcome.err
    assert "flaws_of" in outcome.err


def test_a_checkpoint_cannot_be_inside_a_redacted_folder(payments, feint_command):
    assert "cannot be inside" in feint_command(*AUDIT, "--redact", "--checkpoint", "run/work").err


def test_a_models_reason_is_withheld_even_from_another_process():
    with pytest.raises(feint.ModelError, match="Secret") as raised:
        feint.evade(lambda rows: float("Secret " * 99), np.ones((1, 1)), feint.Threat())
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert "Secret" not in own_words(error)
        assert "raised ValueError" in own_words(error)


def test_masking_leaves_prose_counts_and_rates():
    text = (
        "The model's rows' 'a' has \"it's\", b'x' and 1234.5 or 2e+16 in 12,000 rows (0.62, 12.25%). Use move=\"up\"."
    )
    assert masked(text, ["a"]) == (
        "The model's rows' 'a' has [withheld], [withheld] and [withheld] or [withheld] in 12,000 rows (0.62, 12.25%). "
        'Use move="up".'
    )
