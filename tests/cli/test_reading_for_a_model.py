"""A file's cells reach the model as it knows them, in every command, or the faulty cell is named."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import feint
from feint.auditing.fitting import read_for, read_for_recipe
from feint.core.reading import Dialect
from feint.models.recognise import as_detector

QUICK = ("--label", "y", "--effort", "quick", "--no-advice", "--no-ladder", "--jobs", 1, "--json")


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trained(codes, hidden=False):
    """Writes m.skops and d.csv. The first code alone is malicious."""
    X = pd.DataFrame({"hour": np.arange(60) % 20, "code": codes * (60 // len(codes))})
    y = (X["code"] == codes[0]).astype(int)
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["code"]), remainder="passthrough")
    model = make_pipeline(make_union(encoder) if hidden else encoder, DecisionTreeClassifier(random_state=0)).fit(X, y)
    skops.io.dump(model, "m.skops")
    X.assign(y=y).to_csv("d.csv", index=False)
    return model, X.assign(y=y)


def figures(outcome):
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)["evasion"]


def rows_for(model, name="d.csv"):
    return read_for(as_detector(model), Path(name), "y", Dialect(), (), None)


@pytest.mark.parametrize("codes", [["02139", "10001"], ["10001", "94110"], ["NA", "None"], ["NA", "1"]], ids=str)
def test_the_threat_from_init_is_accepted(feint_command, codes):
    trained(codes)
    Path("t.toml").write_text(feint_command("init", "d.csv", "--label", "y").out)
    for budget, evaded in [(0.9, 0), (1, 1)]:  # a switch costs 1
        found = figures(feint_command("audit", "m.skops", "d.csv", *QUICK, "--threat", "t.toml", "--budget", budget))
        assert (found["missed"], found["false_positive_rate"], found["at_risk"]) == (0, 0, evaded)


@pytest.mark.parametrize("hidden", [False, True])
def test_leading_zeros_are_kept_only_where_the_model_takes_text(hidden):
    model, table = trained(["02139", "00501"], hidden)
    table.assign(hour=table["hour"].map("{:02}".format)).to_csv("d.csv", index=False)
    pd.testing.assert_frame_equal(rows_for(model).X, table.drop(columns="y"))


def test_only_the_threat_tells_a_recipe_or_a_function_that_digits_are_numbers():
    Path("d.csv").write_text("hour,code,y\n08,02139,0\n12,10001,1\n")
    threat = feint.Threat(features={"hour": feint.Feature(step=1)})
    recipe = read_for_recipe(Path("d.csv"), "y", Dialect(), (), threat)
    function = read_for(as_detector(len), Path("d.csv"), "y", Dialect(), (), threat)
    assert recipe.X.iloc[0].tolist() == function.X.iloc[0].tolist() == [8, "02139"]


def test_a_second_file_takes_the_types_of_the_first():
    Path("train.csv").write_text("hour,code,region,y\n8,02139,NA,0\n12,10001,EU,1\n")
    Path("test.csv").write_text("hour,code,region,y\n08,10001,NA,0\n")
    train = read_for_recipe(Path("train.csv"), "y", Dialect(), ())
    assert read_for_recipe(Path("test.csv"), "y", Dialect(), (), like=train.X).X.iloc[0].tolist() == [8, "10001", "NA"]


def test_a_null_is_not_the_category_none():
    model, table = trained(["None", "NA"])
    table.loc[2, "code"] = None
    table.to_json("d.jsonl", orient="records", lines=True)
    table.to_parquet("d.parquet")
    table.to_excel("d.xlsx", index=False)
    for name in ("d.jsonl", "d.parquet", "d.xlsx"):
        assert rows_for(model, name).X["code"].fillna("blank").tolist()[:3] == ["None", "NA", "blank"]


def test_na_is_missing_to_a_model_without_such_a_category_and_text_to_a_recipe():
    model, table = trained(["EU", "AS"])
    table.replace("AS", "NA").to_csv("d.csv", index=False)
    rows = rows_for(model)
    assert rows.X["code"].isna().sum() == 30
    assert "read as missing in 30 rows" in rows.notes[0]
    assert read_for_recipe(Path("d.csv"), "y", Dialect(), ()).X["code"].tolist()[:2] == ["EU", "NA"]


def test_a_file_without_a_header_is_audited(feint_command):
    _, table = trained(["EU", "AS"])
    table.assign(id=range(60)).to_csv("bare.csv", index=False, header=False)
    for options in (["--header", "hour,code,y,id"], ["--header", "none", "--label", "2", "--ignore", "3"]):
        found = figures(feint_command("audit", "m.skops", "bare.csv", *QUICK, "--budget", 1, *options))
        assert {key: found[key] for key in ("rows", "missed", "evaded")} == {"rows": 30, "missed": 0, "evaded": 1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda hour: np.nan * hour, "no values at all: 'hour' (see row 0, column 'hour')"),
        (lambda hour: hour.mask(hour.index == 7, np.inf), "infinity: 'hour' (see row 7, column 'hour')"),
        (lambda hour: hour.mask(hour.index == 8), "blanks: 'hour' (see row 8, column 'hour')"),
        (lambda hour: hour.map("{} h".format), "units beside numbers: 'hour' (see row 0, column 'hour')"),
    ],
)
def test_the_cell_that_a_model_rejects_is_named(feint_command, change, message):
    model, table = trained(["EU", "AS"])
    skops.io.dump(make_pipeline(model[0], LogisticRegression()).fit(table[["hour", "code"]], table["y"]), "m.skops")
    table.assign(hour=change(table["hour"].astype(float))).to_csv("d.csv", index=False)
    outcome = feint_command("audit", "m.skops", "d.csv", *QUICK)
    assert outcome.code == 2
    assert message in outcome.err


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_an_arrays_cell_is_named_too(container):
    model = LogisticRegression().fit(np.eye(2), [0, 1])
    with pytest.raises(feint.ModelError, match=r"infinity: 0 \(see row 1, column 0\)"):
        as_detector(model).scores(container([[0, 1], [np.inf, 0]]))


def test_commands_ask_which_trees_are_served(feint_command):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((200, 2)), columns=["a", "b"])
    y = (X["a"] + random.normal(0, 0.4, 200) > 0.5).astype(int)
    model = xgboost.XGBClassifier(early_stopping_rounds=10, max_depth=3, n_jobs=1)
    model.fit(X[:100], y[:100], eval_set=[(X[100:], y[100:])], verbose=False).save_model("m.json")
    X.assign(y=y, side=X["b"] > 0.5).to_csv("d.csv", index=False)
    for command in (["audit"], ["fairness", "--group", "side"], ["harden", "--out", "hardened"]):
        outcome = feint_command(command[0], "m.json", "d.csv", "--label", "y", *command[1:])
        assert (outcome.code, "--trees best" in outcome.err) == (2, True)
    bad = X[y == 1]
    missed = {"best": (model.predict(bad) == 0).mean(), "all": (model.get_booster().inplace_predict(bad) < 0.5).mean()}
    assert missed["best"] != missed["all"]
    for trees, share in missed.items():
        found = figures(feint_command("audit", "m.json", "d.csv", *QUICK, "--trees", trees))
        assert found["missed"] == pytest.approx(share)


def test_deep_nesting_is_named_in_threats_games_and_results(feint_command):
    Path("deep.toml").write_text("rules = " + "[" * 5000 + "]" * 5000)
    Path("run").mkdir()
    Path("run/results.json").write_text("[" * 200_000)
    with pytest.raises(feint.ThreatError, match="too deeply"):
        feint.Threat.from_file("deep.toml")
    for command in (["play", "deep.toml"], ["compare", "run", "run"]):
        outcome = feint_command(*command)
        assert (outcome.code, "too deeply" in outcome.err) == (2, True)


def test_kernels_compile_where_no_cache_can_be_written(tmp_path):
    """A file stands where each folder for a cache would go, since permissions do not stop root."""
    shutil.copytree(Path(feint.__file__).parent, "feint", ignore=shutil.ignore_patterns("__pycache__"))
    for place in {"home", *(path.parent / "__pycache__" for path in Path("feint").rglob("*.py"))}:
        Path(place).touch()
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    script = "import feint; feint.catalog(); import feint.games.online.kernels, feint.games.anticipating.camouflage"
    run = subprocess.run(
        [sys.executable, "-c", script], env=variables | {"HOME": str(tmp_path / "home")}, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert run.stderr.count("NUMBA_CACHE_DIR") == 1
