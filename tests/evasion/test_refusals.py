"""A candidate that the model refuses is an illegal move, and the run goes on."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.naive_bayes import CategoricalNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

import feint
from feint import Feature, Threat
from feint.models.refusals import REFUSED


def score(X):
    return X @ [1.0, 2.0] - 1


def raising(is_refused, calls=None):
    def model(X):
        if calls is not None:
            calls.append(len(X))
        if is_refused(X).any():
            raise ValueError("out of range")
        return score(X)

    return model


@pytest.mark.parametrize("access", ["scores", "decisions"])
@pytest.mark.parametrize(("is_refused", "cost"), [(lambda X: X < 0, 3), (lambda X: X[:, 1] < -0.25, 2.75)])
def test_the_cheapest_evasion_among_accepted_values_is_found(is_refused, cost, access):
    calls = []
    result = feint.evade(raising(is_refused, calls), np.array([[2.0, 2.0]]), Threat(access=access), threshold=0)
    assert result.table["upper"].item() == pytest.approx(cost, rel=0.02)
    assert not is_refused(result.examples).any()
    assert REFUSED in result.notes
    assert len(calls) < 1500


def test_a_refusal_that_depends_on_two_columns_leaves_their_joint_moves_open():
    """Neither column evades alone. The cheapest accepted evasion is at (1, 0)."""
    model = raising(lambda X: np.abs(X[:, 0] - X[:, 1]) > 1)
    result = feint.evade(model, np.array([[2.0, 2.0]]), Threat(), threshold=0)
    assert 3 - 1e-6 <= result.table["upper"].item() < 3.4
    assert model(result.examples) < 0


def test_a_nan_score_is_a_refusal():
    def model(X):
        return np.where((X < 0).any(axis=1), np.nan, score(X))

    result = feint.evade(model, np.array([[2.0, 2.0]]), Threat(), threshold=0)
    assert result.table["upper"].item() == pytest.approx(3, rel=0.02)


def test_a_blank_that_the_model_refuses_does_not_stop_the_other_moves():
    threat = Threat(default=Feature(missing_cost=0.1))
    result = feint.evade(raising(np.isnan), np.array([[2.0, 2.0]]), threat, threshold=0)
    assert result.table["upper"].item() == pytest.approx(2.5, rel=0.02)


def test_a_row_gets_the_same_answer_alone_and_among_others():
    X, model = np.random.default_rng(0).uniform(1, 3, (6, 2)), raising(lambda X: X < 0)
    together = feint.evade(model, X, Threat(), threshold=0, queries=300).table["upper"]
    assert feint.evade(model, X[4:5], Threat(), threshold=0, queries=300).table["upper"].item() == together[4]


@pytest.mark.parametrize("attack", [None, "fmn"])
def test_gradients_go_on_among_the_values_that_a_module_accepts(attack):
    class NonNegative(torch.nn.Module):
        def forward(self, x):
            if (x < 0).any():
                raise ValueError("negative input")
            return x @ torch.tensor([[1.0], [2.0]]) - 1

    X = np.full((1, 2), 2, dtype=np.float32)
    result = feint.evade(NonNegative(), X, Threat("l1"), attack=attack)
    assert result.table["upper"].item() == pytest.approx(3, rel=0.03)
    assert (result.examples >= 0).all()


@pytest.mark.parametrize("unknown", ["error", "ignore"])
def test_the_numbers_that_an_encoder_lists_are_tried(unknown):
    X = pd.DataFrame({"port": [22, 80, 443, 8080] * 10})
    encoder = make_column_transformer((OneHotEncoder(handle_unknown=unknown, sparse_output=False), ["port"]))
    model = make_pipeline(encoder, CategoricalNB(class_prior=[0.3, 0.7])).fit(X, (X["port"] != 443) * 1)
    assert model.predict(pd.DataFrame({"port": [23, 443] if unknown == "ignore" else [22, 443]})).tolist() == [1, 0]
    result = feint.evade(model, X[:1], Threat(access="scores"), queries=300)
    assert result.examples["port"].tolist() == [443]


@pytest.mark.parametrize("access", ["scores", "decisions"])
def test_the_categories_of_an_encoder_inside_a_vote_are_tried(access):
    X = pd.DataFrame({"protocol": ["tcp", "udp", "icmp"] * 20, "flag": ["a", "b"] * 30})
    members = [
        ("neighbours", make_pipeline(OneHotEncoder(), KNeighborsClassifier())),
        ("bayes", make_pipeline(OrdinalEncoder(), CategoricalNB())),
    ]
    model = VotingClassifier(members, voting="soft").fit(X, (X["protocol"] != "udp") * 1)
    result = feint.evade(model, X[:1], Threat(access=access), queries=200)
    assert result.table["upper"].tolist() == [1]
    assert result.examples["protocol"].tolist() == ["udp"]


def test_a_category_that_the_model_refuses_is_skipped():
    X = pd.DataFrame({"protocol": ["tcp", "udp"] * 20})
    model = make_pipeline(OneHotEncoder(), KNeighborsClassifier()).fit(X, (X["protocol"] == "tcp") * 1)
    threat = Threat(features={"protocol": Feature(values=["gopher", "udp"])})
    assert feint.evade(model, X[:1], threat, queries=100).examples["protocol"].tolist() == ["udp"]


def test_a_filter_that_refuses_short_texts_is_still_evaded():
    def spam_score(texts):
        if min(len(text.split()) for text in texts) < 2:
            raise ValueError("too short")
        return np.array([float("prize" in text.split()) for text in texts]) * 0.8 + 0.1

    result = feint.evade(spam_score, ["claim your prize today"], Threat(access="scores"), threshold=0.5)
    assert result.table["upper"].tolist() == [1]
    assert REFUSED in result.notes


def test_a_sponge_keeps_to_rows_that_the_model_accepts():
    result = feint.sponge(raising(lambda X: X < 2), np.array([[2.0, 2.0]]), Threat(budget=1), queries=60)
    assert (result.examples >= 2).all()
