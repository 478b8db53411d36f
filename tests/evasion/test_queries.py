"""The driver's promises, which hold for every attack by queries."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from support import models
from support.models import TABLE_CARDS

import feint
from feint import Feature, Threat

CARDS = [card for card in TABLE_CARDS if card.family == "evasion" and card.access != "model"]
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "count": RANDOM.integers(0, 9, 200),
        "total": RANDOM.integers(9, 14, 200),
        "rate": RANDOM.random(200).astype(np.float32),
        "age": RANDOM.normal(size=200),
        "protocol": RANDOM.choice(["tcp", "udp", "gre"], 200),
        "flag": RANDOM.random(200) < 0.5,
    }
)
THREAT = Threat(
    features={
        "count": Feature(move="up", max=20, max_change=9),
        "rate": Feature(min=0, max=0.7, missing_cost=4),
        "age": Feature(move="fixed"),
        "protocol": Feature(values=["udp", "tcp"], cost=2),
    },
    rules=["count <= total"],
    valid=lambda rows: (rows["total"] != 15).to_numpy(),
)


def suspicion(rows):
    signal = 3 - rows["count"] / 2 + 2 * rows["rate"].fillna(1) + (rows["protocol"] == "tcp") + rows["flag"] / 2
    return 1 / (1 + np.exp(1.5 - signal.to_numpy(dtype=float)))


class Watched:
    """An estimator that keeps all that it is asked."""

    classes_ = np.array([0, 1])

    def __init__(self):
        self.asked = {"predict": [], "predict_proba": []}

    def predict(self, rows):
        self.asked["predict"].append(rows)
        return (suspicion(rows) > 0.5).astype(int)

    def predict_proba(self, rows):
        self.asked["predict_proba"].append(rows)
        return np.column_stack([1 - suspicion(rows), suspicion(rows)])


CAUGHT, BENIGN = TABLE[suspicion(TABLE) > 0.5], TABLE[suspicion(TABLE) < 0.5]


@pytest.mark.parametrize("card", CARDS, ids=lambda card: card.name)
def test_every_query_is_legal_counted_capped_and_within_the_access(card):
    model, rows = Watched(), CAUGHT[:5]
    result = feint.evade(
        model, rows, THREAT.replace(access=card.access), attack=card.name, reference=BENIGN, queries=150
    )
    asked = pd.concat(model.asked["predict"] + model.asked["predict_proba"])
    assert len(asked) == result.table["queries"].sum() + result.replays
    assert result.table["queries"].max() <= (0 if card.access == "none" else 150)
    decisions_beside_scores = result.table["queries"].sum() * (card.access == "scores")  # its class is not known
    assert 0 <= result.replays - decisions_beside_scores <= 3 * len(rows) + 32
    assert bool(model.asked["predict_proba"]) == (card.access == "scores")
    assert THREAT.allows(rows.loc[asked.index], asked).all()
    assert (result.table["lower"] == 0).all()
    assert result.found.any() or card.name == "deletion"


@pytest.mark.parametrize("card", CARDS, ids=lambda card: card.name)
@pytest.mark.parametrize("threat", [THREAT, THREAT.replace(valid=lambda rows: np.zeros(len(rows), dtype=bool))])
def test_no_attack_loops_forever_on_a_model_that_flags_everything(card, threat):
    def always(rows):
        return np.ones(len(rows))

    result = feint.evade(always, CAUGHT[:1], threat, threshold=0.5, attack=card.name, reference=BENIGN, queries=60)
    assert result.table["status"].tolist() == ["unknown"]


@pytest.mark.parametrize("access", ["scores", "decisions"])
def test_a_rows_result_does_not_depend_on_its_company(access):
    def run(rows):
        return feint.evade(Watched(), rows, THREAT.replace(access=access), reference=BENIGN, queries=300).table

    pd.testing.assert_frame_equal(run(CAUGHT[:6])[3:4], run(CAUGHT[3:4]), check_exact=True)


def score(X):
    return X[:, 0] + 2 * X[:, 1]


@pytest.mark.parametrize(
    ("function", "goal"),
    [
        (lambda X: score(X), {"threshold": 0}),
        (lambda X: score(X)[:, None], {"threshold": 0}),
        (lambda X: np.column_stack([-score(X), score(X)]), {}),
        (lambda X: np.column_stack([-score(X), score(X), score(X) - 1]), {"benign": 0}),
        (lambda X: score(X) > 0, {}),
        (lambda X: (score(X) > 0).astype(int).tolist(), {"y": [1, 1]}),
        (lambda X: np.where(score(X) > 0, 1, -1), {}),
        (lambda X: np.where(score(X) > 0, "spam", "ham"), {"positive": "spam"}),
        (lambda X: np.where(score(X) > 0, "spam", "ham"), {"benign": "ham"}),
    ],
)
def test_a_function_of_any_shape_gives_the_same_answer(function, goal):
    result = feint.evade(function, np.array([[1.0, 1.0], [-1.0, 4.0]]), Threat(), **goal)
    np.testing.assert_allclose(result.table["upper"], [1.5, 3.5], rtol=0.02)


def test_a_torch_module_is_left_in_its_mode():
    module = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(2, 1, bias=False))
    module[1].weight.data = torch.tensor([[1.0, 2.0]])
    assert feint.evade(module, np.ones((1, 2)), Threat()).table["upper"][0] == pytest.approx(1.5, rel=0.02)
    assert module.training


@pytest.mark.parametrize("model", [KNeighborsClassifier(), make_pipeline(PCA(), models.forest())], ids=["knn", "pca"])
def test_a_model_that_cannot_be_read_is_named_and_queried(model):
    X = RANDOM.normal(size=(100, 3))
    result = feint.evade(model.fit(X, X[:, 0] > 0), X[X[:, 0] > 0.5][:3], Threat(), queries=300)
    assert set(result.table["status"]) == {"bounded"}
    assert not model.predict(result.examples).any()
    assert any(name in result.notes[0] for name in ("KNeighborsClassifier", "PCA"))


def test_one_column_of_floats_needs_a_threshold():
    with pytest.raises(feint.FeintError, match="threshold="):
        feint.evade(score, np.ones((1, 2)), Threat())


@pytest.mark.parametrize(
    ("fault", "message"),
    [(lambda X: 1 / 0, "ZeroDivisionError"), (lambda X: score(X) * np.nan, "NaN"), (lambda X: score(X)[1:], "shape")],
)
def test_a_model_that_fails_gives_a_clear_error_and_keeps_what_was_found(fault, message):
    calls = iter(range(10**6))
    with pytest.raises(feint.ModelError, match=message) as caught:
        feint.evade(lambda X: score(X) if next(calls) < 30 else fault(X), np.ones((3, 2)), Threat(), threshold=0)
    assert caught.value.partial.found.all()
    assert (score(caught.value.partial.examples) < 0).all()


@pytest.mark.parametrize("access", ["scores", "decisions"])
def test_a_randomized_models_evasions_hold_up(access):
    noise = np.random.default_rng(1)

    def noisy(X):
        return score(X) + 0.2 * noise.normal(size=len(X))

    result = feint.evade(noisy, np.full((4, 2), 2.0), Threat(access=access), threshold=0, queries=400)
    assert result.found.all()
    assert np.mean([noisy(result.examples) < 0 for _ in range(200)]) > 0.8
    assert "20 replays" in result.notes[-1]


def test_a_model_with_a_memory_sees_one_rows_queries_at_a_time():
    asked = []

    def remembering(X):
        asked.append(X[:, 2].tolist())
        return score(X) > 0

    X = np.array([[1.0, 1, 10], [1, 1, 20]])
    result = feint.evade(remembering, X, Threat(features={2: Feature(move="fixed")}), queries=50, sequential=True)
    queries = [row for call in asked[2:] for row in call]
    assert {len(call) for call in asked[2:]} == {1}
    assert queries == sorted(queries)
    assert len(queries) == result.table["queries"].sum() + 2 * 20


@pytest.mark.parametrize("goal", [{"positive": "Spam"}, {"positive": 1}, {"benign": "Ham"}])
def test_a_label_that_the_function_does_not_use_is_refused(goal):
    with pytest.raises(feint.FeintError, match="Use its own labels"):
        feint.evade(lambda X: np.where(score(X) > 0, "spam", "ham"), np.array([[1.0, 1], [-1, -1]]), Threat(), **goal)


def test_a_row_that_a_randomized_model_missed_by_luck_is_not_missed():
    noise = np.random.default_rng(0)
    result = feint.evade(lambda X: noise.random(len(X)) < 0.7, np.ones((30, 2)), Threat(), repeats=20, queries=0)
    assert not result.found.any()
