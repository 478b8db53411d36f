"""Audited rows with a label or a category that the training rows lack."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import feint

PLANS = {"poisoning": feint.PoisoningPlan(fractions=[0.1], seeds=1), "privacy": feint.PrivacyPlan(shadows=2)}


def traffic(count, seed):
    """The size alone tells the kind."""
    random = np.random.default_rng(seed)
    kind = random.integers(3, size=count)
    X = pd.DataFrame({"size": 2 * kind + random.random(count), "protocol": random.choice(["tcp", "udp"], count)})
    return X, np.array(["normal", "dos", "probe"], dtype=object)[kind]


def tree(unknown="ignore"):
    encoder = make_column_transformer((OneHotEncoder(handle_unknown=unknown), ["protocol"]), remainder="passthrough")
    return make_pipeline(encoder, DecisionTreeClassifier(max_depth=2, random_state=0))


def audit(model, X, y, train, **goal):
    return feint.audit(model, X, y, train=train, effort="quick", n_jobs=1, **PLANS, **goal).summary


@pytest.mark.parametrize("goal", [{"benign": "normal"}, {"positive": "dos"}])
def test_a_new_kind_counts_as_an_error_only_on_the_wrong_side(goal):
    train, (X, y) = traffic(120, 0), traffic(100, 1)
    X.loc[:9, "size"], y[:10] = np.r_[[0.5] * 3, [2.5] * 3, [4.5] * 4] + np.arange(10) / 99, "worm"
    X.loc[20:24, "protocol"] = "icmp"
    summary = audit(tree().fit(*train), X, y, train, **goal)
    assert summary["poisoning"]["clean_error"] == pytest.approx(0.03)
    assert summary["privacy"]["non_members"] == 90
    assert "afr" in summary["evasion"]


def test_training_rows_that_lack_one_of_the_models_classes():
    (X_train, y_train), audited = traffic(150, 0), traffic(90, 1)
    kept = y_train != "dos"
    summary = audit(tree().fit(X_train, y_train), *audited, (X_train[kept], y_train[kept]), benign="normal")
    assert summary["privacy"]["non_members"] == (audited[1] != "dos").sum()
    assert summary["evasion"]["roc_auc"] == 1
    assert summary["poisoning"]["rows"] == kept.sum()


def test_an_encoder_that_refuses_a_category_which_the_training_rows_lack():
    (X_train, y_train), (X, y) = traffic(121, 0), traffic(100, 1)
    X_train.loc[0, "protocol"] = X.loc[:4, "protocol"] = "icmp"
    summary = audit(tree("error").fit(X_train, y_train), X, y, (X_train[1:], y_train[1:]), benign="normal")
    assert (summary["poisoning"]["clean_error"], summary["privacy"]["non_members"]) == (0, 100)
    assert summary["evasion"]["roc_auc"] == 1
    assert "afr" in summary["evasion"]
