"""Times the targets that need no peer: pipelines against bare models, linear models, and a large audit.

python benchmarks/scale.py DATA_FOLDER
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import feint

TABLES = {
    "NSL-KDD": ("nsl_kdd_train20.csv.gz", "label", ["attack_type", "difficulty"]),
    "UNSW-NB15": ("unsw_nb15_test.csv.gz", "label", ["attack_cat"]),
    "Adult": ("adult.csv.gz", "income", ["split"]),
}
FINAL = {
    "XGBoost": XGBClassifier,
    "LightGBM": partial(LGBMClassifier, verbose=-1),
    "forest": partial(RandomForestClassifier, random_state=0),
    "logistic": partial(LogisticRegression, max_iter=1000),
}


def best_time(call):
    """The quickest of three calls, or the only one if that is slow."""
    times = []
    while len(times) < 3 and sum(times) < 4:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return result, min(times)


def pipelines(folder, rows=1000):
    """The bare model is attacked on the pipeline's output, each side under its own inferred l1 threat."""
    print("| Data | Model | Rows | Pipeline (s) | Exact | Bare (s) | Ratio |\n" + "|---" * 7 + "|")
    for name, (file, label, dropped) in TABLES.items():
        X = pd.read_csv(folder / file, na_values="?").drop(columns=dropped).sample(20_000, random_state=0)
        y = X.pop(label).isin([1, ">50K"]).astype(int)
        numeric = X.select_dtypes("number").columns
        one_hot = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
        for kind, final in FINAL.items():
            parts = (StandardScaler(), numeric), (one_hot, X.columns.difference(numeric))
            model = make_pipeline(make_column_transformer(*parts, sparse_threshold=0), final()).fit(
                X[:12_000], y[:12_000]
            )
            caught = X[12_000:][model.predict(X[12_000:]) == 1][: rows // 5 if kind == "forest" else rows]
            threats = feint.Threat.infer(X), feint.Threat.infer(model[0].transform(X))
            result, whole = best_time(partial(feint.evade, model, caught, threats[0]))
            _, bare = best_time(partial(feint.evade, model[-1], model[0].transform(caught), threats[1]))
            exact = (result.table["status"] == "exact").mean()
            print(
                f"| {name} | {kind} | {len(caught):,} | {whole:.2f} | {exact:.1%} | {bare:.2f} | {whole / bare:.1f} |",
                flush=True,
            )


def linear():
    random = np.random.default_rng(0)
    X = random.normal(size=(220_000, 100))
    model = LogisticRegression().fit(X[:5000], X[:5000] @ random.normal(size=100) + random.normal(size=5000) > 0)
    X = X[model.predict(X)][:100_000]
    print("\n| Norm | Unbounded (s) | Within bounds (s) | Exact |\n" + "|---" * 4 + "|")
    for norm in ("l0", "l1", "l2", "linf"):
        threats = feint.Threat(norm), feint.Threat(norm, default=feint.Feature(min=-3, max=3))
        results, seconds = zip(*(best_time(partial(feint.evade, model, X, threat)) for threat in threats), strict=True)
        exact = np.mean([result.table["status"] == "exact" for result in results])
        print(f"| {norm} | {seconds[0]:.2f} | {seconds[1]:.2f} | {exact:.2%} |", flush=True)


def large_audit(folder):
    """The whole command, on 5,000 phishing rows and as many benign ones."""
    table = pd.read_csv(folder / "phishing_hannousse.csv.gz")
    model = XGBClassifier(n_estimators=300, learning_rate=0.1).fit(
        table.drop(columns="status"), table["status"] == "phishing"
    )
    print("\n| Threat | Time (s) | Peak memory (MB) | Exact |\n" + "|---" * 4 + "|")
    example = ["--threat", str(Path(__file__).parents[1] / "examples" / "phishing.toml")]
    with tempfile.TemporaryDirectory() as scratch:
        model.save_model(Path(scratch, "model.json"))
        table.groupby("status").head(5000).to_csv(Path(scratch, "rows.csv"), index=False)
        for name, threat in {"inferred": ["--budget", "0.1"], "examples/phishing.toml": example}.items():
            command = [sys.executable, "-m", "feint", "audit", "model.json", "rows.csv", "--label", "status"]
            start = time.perf_counter()
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            run = subprocess.Popen([*command, "--positive", "phishing", "--out", "out", *threat], cwd=scratch, **quiet)
            memory = os.wait4(run.pid, 0)[2].ru_maxrss / 1024
            seconds, exact = (time.perf_counter() - start, feint.load(Path(scratch, "out")).summary["evasion"]["exact"])
            print(f"| {name} | {seconds:.0f} | {memory:.0f} | {exact:.2%} |", flush=True)


if __name__ == "__main__":
    large_audit(Path(sys.argv[1]))  # first, since a child's peak memory starts from its parent's
    pipelines(Path(sys.argv[1]))
    linear()
