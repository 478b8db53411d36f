"""A model's file loads as it is served, and can neither crash the process nor reach outside it."""

import json
import re
import zipfile
from functools import partial
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import onnx
import pandas as pd
import pytest
import skops.io
import torch
import xgboost
from catboost import CatBoostClassifier
from skl2onnx import to_onnx
from sklearn import ensemble
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, SplineTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from feint import ModelError
from feint.models.integrity.flatbuffers import FlatTable
from feint.models.loading import load_model
from feint.models.recognise import as_detector

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.random((200, 3)).astype(np.float32)
Y = (X[:, 0] + X[:, 1] + RANDOM.normal(0, 0.3, 200) > 1).astype(int)
FRAME = pd.DataFrame({"x": X[:, 0], "c": pd.Categorical(np.array(list("abc"))[(X[:, 1] * 3).astype(int)])})
MEMBERS = [("linear", LogisticRegression()), ("tree", DecisionTreeClassifier(max_depth=2))]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def through_skops(model, trust=False):
    skops.io.dump(model, "m.skops")
    return load_model("m.skops", trust)


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (MLPClassifier((2,), max_iter=5), X),
        (MLPClassifier((2,), max_iter=5, solver="sgd"), X),
        (ensemble.VotingClassifier(MEMBERS), X),
        (ensemble.StackingClassifier(MEMBERS, cv=2), X),
        (ensemble.BaggingClassifier(n_estimators=2, max_features=2), X),
        (ensemble.IsolationForest(n_estimators=2, max_features=2), X),
        (ensemble.HistGradientBoostingClassifier(max_iter=2), FRAME),
        (GaussianProcessClassifier(), X),
        (KNeighborsClassifier(), X),
        (make_pipeline(SplineTransformer(), LogisticRegression()), X),
        (xgboost.XGBRegressor(n_estimators=2, enable_categorical=True), FRAME),
        (xgboost.XGBClassifier(n_estimators=3, tree_method="exact", gamma=3), X),
        (xgboost.XGBClassifier(n_estimators=2, booster="dart"), X),
        (xgboost.XGBClassifier(n_estimators=2, booster="gblinear"), X),
        (lightgbm.LGBMClassifier(n_estimators=2, verbose=-1, min_data_per_group=1), FRAME),
        (lightgbm.LGBMClassifier(n_estimators=2, verbose=-1, linear_tree=True), FRAME[["x"]]),
        (lightgbm.LGBMClassifier(n_estimators=2, verbose=-1, min_child_samples=150), FRAME),
    ],
    ids=lambda each: type(each).__name__,
)
def test_sound_models_load_from_skops_without_trust(model, rows):
    assert (through_skops(model.fit(rows, Y)).predict(rows) == model.predict(rows)).all()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (FunctionTransformer(partial(np.add, 1)), "functools.partial"),
        (make_pipeline(CountVectorizer(input="filename"), LogisticRegression()), "setting input"),
        (lightgbm.LGBMClassifier(forcedsplits_filename="splits.json"), "setting forcedsplits_filename"),
        (GridSearchCV(lightgbm.LGBMClassifier(), [{"machines": ["a"]}]), "setting machines"),
    ],
)
def test_what_reaches_outside_needs_trust(model, cause):
    with pytest.raises(ModelError, match=f"{cause}.*--trust"):
        through_skops(model)
    assert type(through_skops(model, trust=True)) is type(model)


def test_training_a_loaded_model_again_writes_nothing():
    cached = make_pipeline(StandardScaler(), LogisticRegression(), memory="cache")
    logged = CatBoostClassifier(iterations=2, silent=True, train_dir="logs", save_snapshot=True, thread_count=1)
    members = [("search", GridSearchCV(cached, {"memory": ["other"]}, cv=2)), ("cat", logged), ("plain", cached)]
    through_skops(ensemble.VotingClassifier(members)).fit(X, Y)
    assert [path.name for path in Path().iterdir()] == ["m.skops"]

    CatBoostClassifier(iterations=2, silent=True, train_dir="logs").fit(X, Y).save_model("m.cbm")
    Path("logs").rename("earlier")
    clone(load_model("m.cbm")).fit(X, Y)
    assert {path.name for path in Path().iterdir()} == {"m.skops", "m.cbm", "earlier"}


FAULTS = [("child", 10**6, "child is out of range"), ("child", 0, "cycle"), ("feature", 3, "feature is out of range")]


@pytest.mark.parametrize(("part", "value", "cause"), FAULTS)
class TestDamagedTrees:
    def test_scikit_learn(self, part, value, cause):
        forest = make_pipeline(ensemble.RandomForestClassifier(2)).fit(X, Y)
        getattr(forest[0][1].tree_, {"child": "children_right", "feature": "feature"}[part])[0] = value
        boosted = ensemble.HistGradientBoostingClassifier(max_iter=2).fit(X, Y)
        boosted._predictors[1][0].nodes[{"child": "left", "feature": "feature_idx"}[part]][0] = value
        for model in (forest, boosted):
            with pytest.raises(ModelError, match=cause):
                through_skops(model)
            joblib.dump(model, "m.joblib")
            with pytest.raises(ModelError, match=cause):
                load_model("m.joblib", trust=True)

    def test_xgboost(self, part, value, cause):
        key, model = {"child": "left_children", "feature": "split_indices"}[part], xgboost.XGBClassifier(n_estimators=2)
        stored = json.loads(model.fit(X, Y).get_booster().save_raw("json"))
        stored["learner"]["gradient_booster"]["model"]["trees"][1][key][0] = value
        Path("m.json").write_text(json.dumps(stored))

        def damage(content):
            return re.sub(rf"(?s)({key}\[\$l#L.{{8}})....".encode(), lambda at: at[1] + value.to_bytes(4), content)

        Path("m.ubj").write_bytes(damage(bytes(model.get_booster().save_raw("ubj"))))
        rewrite_skops(model, damage)
        for name in ("m.json", "m.ubj", "m.skops"):
            with pytest.raises(ModelError, match=cause):
                load_model(name)

    def test_lightgbm(self, part, value, cause):
        key, model = {"child": "left_child", "feature": "split_feature"}[part], lightgbm.LGBMClassifier(verbose=-1)

        def damage(content):
            return re.sub(rf"{key}=-?\d+".encode(), f"{key}={value}".encode(), content)

        Path("m.txt").write_bytes(damage(model.fit(X, Y).booster_.model_to_string().encode()))
        with pytest.raises(ModelError, match=cause):
            load_model("m.txt")
        rewrite_skops(model, damage)
        with pytest.raises(ModelError, match="is damaged"):
            load_model("m.skops")

    def test_onnx(self, part, value, cause):
        proto = to_onnx(DecisionTreeClassifier(max_depth=3).fit(X, Y), X[:1])
        key = {"child": "nodes_falsenodeids", "feature": "nodes_featureids"}[part]
        (attribute,) = (each for each in proto.graph.node[0].attribute if each.name == key)
        attribute.ints[0] = -value if part == "feature" else value
        onnx.save(proto, "m.onnx")
        with pytest.raises(ModelError, match=cause):
            load_model("m.onnx")


def rewrite_skops(model, change):
    skops.io.dump(model, "sound.skops")
    with zipfile.ZipFile("sound.skops") as sound, zipfile.ZipFile("m.skops", "w") as changed:
        for name in sound.namelist():
            changed.writestr(name, change(sound.read(name)))


def test_a_damaged_catboost_file_is_refused():
    model = CatBoostClassifier(iterations=2, depth=2, silent=True, allow_writing_files=False).fit(X, Y)
    model.save_model("m.json", format="json")
    assert (load_model("m.json").predict(X) == model.predict(X)).all()
    Path("m.json").write_text(re.sub(r'"split_index":\s*\d+', '"split_index":99999', Path("m.json").read_text()))
    with pytest.raises(ModelError, match="split is out of range"):
        load_model("m.json")


@pytest.mark.parametrize("growth", ["SymmetricTree", "Lossguide"])
def test_catboosts_own_file_is_checked(growth):
    settings = {"grow_policy": growth, "cat_features": ["c"], "silent": True, "allow_writing_files": False}
    model = CatBoostClassifier(iterations=5, depth=3, thread_count=1, **settings).fit(FRAME, Y)
    model.save_model("m.cbm")
    assert (load_model("m.cbm").predict(FRAME) == model.predict(FRAME)).all()
    content = Path("m.cbm").read_bytes()
    splits = FlatTable.at_offset(content, 8).table(1).numbers(1, "<i4").tobytes()

    def damage(content):
        return content.replace(splits, (10**8).to_bytes(4, "little") + splits[4:])

    Path("m.cbm").write_bytes(damage(content))
    rewrite_skops(model, damage)
    for name in ("m.cbm", "m.skops"):
        with pytest.raises(ModelError, match="split is out of range"):
            load_model(name)


@pytest.mark.parametrize("start", [b'{"learner":', b'{"features_info":', b"{L" + (7).to_bytes(8) + b"learner"])
def test_deep_nesting_is_named(start):
    Path("m.json").write_bytes(start + b"[" * 200_000)
    with pytest.raises(ModelError, match="nests too deeply"):
        load_model("m.json")


def test_an_archive_that_expands_hugely_is_refused():
    with zipfile.ZipFile("m.skops", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("schema.json", bytes(65 * 2**20))
    with pytest.raises(ModelError, match="expands to over"):
        load_model("m.skops")


def test_onnx_weights_outside_the_models_folder_are_not_read():
    Path("inner").mkdir()
    proto = to_onnx(MLPClassifier((2,), max_iter=2).fit(X, Y), X[:1])
    weights = proto.graph.initializer[0]
    Path("weights.bin").write_bytes(bytes(24))
    weights.ClearField("float_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="../weights.bin")
    Path("inner/m.onnx").write_bytes(proto.SerializeToString())
    with pytest.raises(ModelError, match="outside"):
        load_model("inner/m.onnx")


@pytest.mark.parametrize("name", ["m.json", "m.ubj"])
def test_the_user_says_which_trees_of_an_early_stopped_file_are_served(name):
    model = xgboost.XGBClassifier(n_estimators=50, early_stopping_rounds=5, enable_categorical=True)
    model.fit(FRAME[:100], Y[:100], eval_set=[(FRAME[100:], Y[100:])], verbose=False).save_model(name)
    rows = FRAME.assign(c=FRAME["c"].cat.reorder_categories(list("cba")))
    served = {"best": model.predict_proba(FRAME)[:, 1], "all": model.get_booster().inplace_predict(FRAME)}
    assert not np.allclose(*served.values())

    with pytest.raises(ModelError, match="--trees best"):
        load_model(name)
    for trees, scores in served.items():
        booster = load_model(name, trees=trees)
        np.testing.assert_array_equal(as_detector(booster).scores(rows)[:, 1], scores)
        booster.save_model("again.json")
        np.testing.assert_array_equal(load_model("again.json").inplace_predict(rows), scores)
    np.testing.assert_array_equal(through_skops(model).predict_proba(rows)[:, 1], served["best"])
    with pytest.raises(ModelError, match="choose their own trees"):
        load_model("m.skops", trees="all")


def test_other_libraries_files_hold_just_the_served_trees():
    light = lightgbm.LGBMClassifier(verbose=-1, early_stopping_round=5, learning_rate=0.5)
    light.fit(X[:100], Y[:100], eval_set=[(X[100:], Y[100:])]).booster_.save_model("m.txt")
    cat = CatBoostClassifier(learning_rate=0.5, early_stopping_rounds=5, silent=True, allow_writing_files=False)
    cat.fit(X[:100], Y[:100], eval_set=(X[100:], Y[100:])).save_model("m.cbm")
    for name, model in (("m.txt", light), ("m.cbm", cat)):
        np.testing.assert_allclose(as_detector(load_model(name)).scores(X), model.predict_proba(X))


def test_a_file_from_torch_export():
    network, rows = torch.nn.Linear(3, 2).eval(), torch.tensor(X)
    program = torch.export.export(network, (rows,), dynamic_shapes=({0: torch.export.Dim("rows")},))
    torch.export.save(program, "m.pt2")
    torch.export.save(torch.export.export(network, (rows,)), "fixed.pt2")
    with pytest.raises(ModelError, match=r"torch\.export.*--trust"):
        load_model("m.pt2")
    assert torch.equal(load_model("m.pt2", trust=True)(rows[:5]), network(rows[:5]))
    with pytest.raises(ModelError, match="dynamic_shapes"):
        load_model("fixed.pt2", trust=True)
