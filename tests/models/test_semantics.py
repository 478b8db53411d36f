"""Each library's quirks: the model analysed must be the one that the user has."""

import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import xgboost
from onnx import helper, numpy_helper
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from support import models
from support.brute_force import Oracle, assert_sound
from support.properties import noisy_labels

import feint

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(-2, 4, size=(300, 3)).astype(float)
y, y3 = noisy_labels(X, RANDOM), noisy_labels(X, RANDOM, 3)
NOISE = {"eval_set": [(X[:80], RANDOM.permutation(y[:80]))]}
FEATURE = feint.Feature(step=1, min=-3, max=4)


def assert_optimal(model, passes, rows=X[:25], complete=True, **goal):
    threat = feint.Threat(default=FEATURE)
    result = feint.evade(model, rows, threat, **goal)
    oracle = Oracle(rows, [range(-3, 5)] * 3, passes)
    optimum = [oracle.cheapest(row, [FEATURE] * 3, "l1", oracle.answers) for row in range(len(rows))]
    assert np.count_nonzero(optimum) > 0
    assert_sound(result, rows, threat, optimum, passes, complete)
    assert set(result.table["method"]) <= {"", "tree-exact"}


VARIANTS = {
    "xgboost early stopping": lambda: models.xgboost(40, early_stopping_rounds=9).fit(X, y, verbose=False, **NOISE),
    "xgboost dart": lambda: models.xgboost(booster="dart", rate_drop=0.4).fit(X, y),
    "xgboost parallel trees": lambda: models.xgboost(num_parallel_tree=3, subsample=0.5).fit(X, y),
    "xgboost pruned": lambda: models.xgboost(depth=6, tree_method="exact", gamma=3).fit(X, y),
    "xgboost missing=0": lambda: models.xgboost(missing=0).fit(X, y),
    "xgboost logitraw": lambda: models.xgboost(objective="binary:logitraw").fit(X, y),
    "xgboost unbalanced": lambda: models.xgboost(4).fit(X, y | (X[:, 0] > -1)),
    "lightgbm forest": lambda: models.lightgbm(boosting_type="rf", subsample=0.6, subsample_freq=1).fit(X, y),
    "lightgbm dart": lambda: models.lightgbm(boosting_type="dart", sigmoid=2.5).fit(X, y),
    "lightgbm zero as missing": lambda: models.lightgbm(zero_as_missing=True).fit(X, y),
    "exponential loss": lambda: models.gradient_boosting(loss="exponential").fit(X, y),
    "boosting early stopping": lambda: models.gradient_boosting(200, n_iter_no_change=2).fit(X, y),
    "threaded forest": lambda: models.forest(20, n_jobs=2, class_weight={0: 1, 1: 3}).fit(X, y),
}


@pytest.mark.parametrize("threshold", [None, 0.19])
@pytest.mark.parametrize("variant", VARIANTS)
def test_training_options(variant, threshold):
    model = VARIANTS[variant]()
    if "logitraw" in variant and threshold and model.predict_proba(X).min() >= 0:
        pytest.skip("this XGBoost scores by the sigmoid but decides by the margin, so the model goes to queries")

    def passes(rows):
        return model.predict(rows) == 0 if threshold is None else model.predict_proba(rows)[:, 1] < threshold

    assert_optimal(model, passes, threshold=threshold)


def test_an_xgboost_booster_uses_the_trees_that_its_estimator_ignores():
    model = VARIANTS["xgboost early stopping"]()
    booster = xgboost.Booster(model_file=model.get_booster().save_raw())
    assert model.best_iteration + 1 < booster.num_boosted_rounds()
    assert ((booster.predict(xgboost.DMatrix(X)) > 0.5) != model.predict(X)).any()
    assert_optimal(booster, lambda rows: booster.predict(xgboost.DMatrix(rows)) <= 0.5)


def test_a_lightgbm_booster_stops_at_its_best_iteration():
    train, noise = lightgbm.Dataset(X, y), lightgbm.Dataset(*NOISE["eval_set"][0])
    stop = [lightgbm.early_stopping(5, verbose=False)]
    settings = {"objective": "binary", "verbose": -1, "learning_rate": 0.5}
    booster = lightgbm.train(settings, train, 50, [noise], callbacks=stop, keep_training_booster=True)
    assert booster.best_iteration < booster.num_trees()
    assert_optimal(booster, lambda rows: booster.predict(rows) <= 0.5)


@pytest.mark.parametrize("objective", ["multi:softprob", "multi:softmax"])
def test_a_multi_class_booster(objective):
    model = models.xgboost(objective=objective, num_parallel_tree=2, subsample=0.6).fit(X, y3)
    assert_optimal(model.get_booster(), lambda rows: model.predict(rows) == 0, benign=0)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("labels", [y, y3, np.array(["ham", "spam"])[y]], ids=["two", "three", "words"])
@pytest.mark.parametrize("library", [lambda: models.forest(7), models.gradient_boosting])
def test_onnx_classifiers(library, labels, zipmap):
    proto = to_onnx(library().fit(X, labels), X[:1].astype(np.float32), options={"zipmap": zipmap})
    session, benign = onnxruntime.InferenceSession(proto.SerializeToString()), min(labels.tolist())

    def passes(rows):
        return session.run(None, {"X": rows.astype(np.float32)})[0] == benign

    assert_optimal(proto, passes, benign=benign)
    assert_optimal(session, passes, benign=benign)


@pytest.mark.parametrize("mode", range(7))
def test_onnx_tree_ensemble_in_every_mode(mode):
    def tensor(values, dtype=np.float32):
        return numpy_helper.from_array(np.array(values, dtype=dtype))

    node = helper.make_node(
        "TreeEnsemble",
        ["X"],
        ["score"],
        domain="ai.onnx.ml",
        n_targets=1,
        tree_roots=[0, 2],
        nodes_modes=tensor([mode, 0, 3], np.uint8),
        nodes_featureids=[0, 1, 2],
        nodes_splits=tensor([1, 0, 2]),
        nodes_truenodeids=[1, 0, 3],
        nodes_trueleafs=[0, 1, 1],
        nodes_falsenodeids=[2, 1, 4],
        nodes_falseleafs=[1, 1, 1],
        leaf_targetids=[0] * 5,
        leaf_weights=tensor([-2, 1, 0.7, -0.9, 0.1]),
        **({"membership_values": tensor([1, 3, np.nan])} if mode == 6 else {}),
    )
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, n])] for name, n in (("X", 3), ("score", 1))
    ]
    opsets = [helper.make_opsetid("ai.onnx.ml", 5), helper.make_opsetid("", 21)]
    proto = helper.make_model(helper.make_graph([node], "trees", *ends), opset_imports=opsets, ir_version=10)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    assert_optimal(proto, lambda rows: session.run(None, {"X": rows.astype(np.float32)})[0][:, 0] < 0, threshold=0)


@pytest.mark.parametrize("library", models.LIBRARIES)
def test_float64_rows_on_a_threshold(library):
    values = np.repeat([0.1, 0.2, 0.3, 0.4], 20)[:, None]
    model = library().fit(values, values[:, 0] > 0.25)
    points = np.array(models.split_points(model, 0))[:, None]
    rows = np.vstack(
        [
            points,
            np.nextafter(points, 0),
            np.nextafter(points, 1),
            points * (1 + 3e-8),
            points * (1 - 3e-8),
            points * (1 - 2e-7),
        ]
    )
    result = feint.evade(model, rows, feint.Threat())
    assert ((result.table["status"] == "missed") == (model.predict(rows) == 0)).all()
    assert set(result.table["status"]) == {"missed", "exact"}
    assert (model.predict(result.examples) == 0).all()


@pytest.mark.parametrize("library", [models.xgboost, models.lightgbm])
def test_categories_are_matched_by_value_and_may_be_ones_that_no_row_has(library):
    frame = pd.DataFrame({"protocol": pd.Categorical(["gre", "tcp", "udp"] * 30)})
    model = library(**{"enable_categorical": True} if library is models.xgboost else {}).fit(
        frame, frame["protocol"] != "udp"
    )
    rows = pd.DataFrame({"protocol": pd.Categorical(["tcp", "gre"], categories=["tcp", "gre"])})
    examples = feint.evade(model, rows, feint.Threat(default=feint.Feature(values=["tcp", "udp"]))).examples
    assert examples["protocol"].tolist() == ["udp", "udp"]


def test_xgboost_categories_need_not_be_ascii():
    frame = pd.DataFrame({"city": pd.Categorical(["Århus", "Łódź", "Zürich"] * 30)})
    model = models.xgboost(enable_categorical=True).fit(frame, frame["city"] != "Łódź")
    result = feint.evade(model, frame[:3], feint.Threat.infer(frame))
    assert result.table["status"].tolist() == ["exact", "missed", "exact"]
    assert result.examples["city"].tolist() == ["Łódź"] * 3


def test_columns_are_matched_by_name_where_lightgbm_itself_would_not():
    frame = pd.DataFrame(X, columns=["a", "b b", "c"])
    model = models.lightgbm().fit(frame, y)
    ordered, swapped = (feint.evade(model, rows[:20], feint.Threat()) for rows in (frame, frame[["c", "a", "b b"]]))
    np.testing.assert_allclose(ordered.table["upper"], swapped.table["upper"])


def test_a_model_that_departs_from_its_trees_gets_no_proof():
    class Stricter(RandomForestClassifier):
        def predict(self, X):
            return super().predict(X) | (X[:, 0] > 0)

    with pytest.raises(feint.UnsupportedError, match="Stricter: it is a subclass of RandomForestClassifier"):
        feint.evade(Stricter(5, random_state=0).fit(X, y), X, feint.Threat(), attack="tree-exact")


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (RandomForestClassifier(), X, "not fitted"),
        (xgboost.XGBClassifier(), X, "not fitted"),
        (lightgbm.LGBMClassifier(), X, "not fitted"),
        (xgboost.XGBRegressor(n_estimators=1).fit(X, y), X, "threshold="),
        ("model.json", X, "cannot use a str"),
        (RandomForestClassifier, X, "the class RandomForestClassifier"),
        (DecisionTreeClassifier().fit(X, y), X[:, :2], "takes 3 columns, but the data has 2"),
        (
            DecisionTreeClassifier().fit(pd.DataFrame({"size": y}), y),
            pd.DataFrame({"sise": y}),
            "lacks: 'size'.*'sise'",
        ),
        (DecisionTreeClassifier().fit(X, np.array(["attack", "normal"])[y]), X, "will not guess"),
        (models.gradient_boosting().fit(X, y), X * np.nan, "Columns with no values at all"),
    ],
)
def test_unusable_input_gets_one_message(model, rows, message):
    with pytest.raises(feint.FeintError, match=message):
        feint.evade(model, rows, feint.Threat())


@pytest.mark.skipif("categorical_features" not in RandomForestClassifier().get_params(), reason="from version 1.10")
def test_a_forest_that_splits_by_sets_of_categories_gets_no_proof():
    rows = np.column_stack([np.arange(60) % 5, np.arange(60.0)])
    model = RandomForestClassifier(3, categorical_features=[0], random_state=0).fit(rows, rows[:, 0] % 2 == 1)
    result = feint.evade(model, rows[1:2], feint.Threat(default=feint.Feature(step=1, min=0, max=4)), queries=50)
    assert result.table["lower"].tolist() == [0]
    assert "categorical_features" in " ".join(result.notes)
