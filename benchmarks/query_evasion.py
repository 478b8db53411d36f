"""The attacks by queries: against the proved optimum, and beside ART, Foolbox and MOEVA. Prints Markdown.

    python benchmarks/query_evasion.py DATA_FOLDER optimum
    python benchmarks/query_evasion.py DATA_FOLDER hop-skip-jump
    python benchmarks/query_evasion.py DATA_FOLDER moeva --python PYTHON_3_10_WITH_TABULARBENCH

Times are CPU seconds on one thread.
"""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import cases
import numpy as np
import pandas as pd
import query_peers
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits
from tree_evasion import timed
from xgboost import XGBClassifier

import feint

QUERIES = 5000
MODELS = {
    "XGBoost": partial(XGBClassifier, n_estimators=200, learning_rate=0.1, n_jobs=1),
    "LightGBM": partial(LGBMClassifier, verbose=-1, n_jobs=1),
    "forest": partial(RandomForestClassifier, random_state=0),
}


def case(folder, data, kind, rows):
    """A model in the data's own units, rows that it catches, benign rows, and the inferred l1 threat with ranges."""
    X, y = (np.asarray(part, dtype=float) for part in cases.DATA[data](folder))
    X_train, X_test, y_train, y_test = train_test_split(X, y.astype(int), test_size=0.3, random_state=0)
    model = MODELS[kind]().fit(X_train, y_train)
    caught = X_test[(y_test == 1) & (model.predict(X_test) == 1)][:rows]
    return model, caught, X_test[y_test == 0], feint.Threat.infer(X, ranges=True)


def optimum(options):
    print("| Data | Model | Scores: evaded | Median | Seconds a row | Decisions: evaded | Median | Seconds a row |")
    print("|---" * 8 + "|")
    for data in ("spambase", "phishing", "nsl_kdd"):
        for kind in MODELS:
            model, X, benign, threat = case(options.folder, data, kind, options.rows)
            least, cells = feint.evade(model, X, threat).table["lower"], [data, kind]
            for access in ("scores", "decisions"):
                attack = partial(
                    feint.evade, model, X, threat.replace(access=access), reference=benign, queries=QUERIES
                )
                result, seconds = timed(attack)
                cells += [
                    f"{result.found.mean():.0%}",
                    f"{(result.table['upper'] / least).median():.2f}",
                    f"{seconds / len(X):.2f}",
                ]
            print("|", " | ".join(cells), "|", flush=True)


def race(model, X):
    """By tool: queries a row, median distance and seconds. Feint gets no more queries than the thriftier peer."""
    runs = {peer.__name__: timed(partial(peer, model, X)) for peer in (query_peers.art, query_peers.foolbox)}
    fewest = min(queries for (_, queries), _ in runs.values())
    start = np.random.default_rng(0).random((2000, X.shape[1]), dtype=np.float32)
    threat = feint.Threat("l2", access="decisions", default=feint.Feature(min=0, max=1))
    ours = partial(feint.evade, model, X, threat, attack="hop-skip-jump", reference=start, queries=fewest)
    ours()
    result, seconds = timed(ours)
    runs["feint"] = (result.examples, result.table["queries"].mean()), seconds
    for name, ((examples, queries), seconds) in runs.items():
        distance = np.where(model.predict(examples) == 0, np.linalg.norm(examples - X, axis=1), np.inf)
        yield name, queries, np.median(distance), seconds


def hop_skip_jump(options):
    """The median of three races, since ART's distances and all the times vary between runs."""
    print("| Model | Tool | Queries a row | Median l2 | Seconds |\n" + "|---" * 5 + "|")
    for kind in ("forest", "xgboost-100"):
        model, X = cases.train(options.folder, "spambase", kind)
        runs = pd.DataFrame([run for _ in range(3) for run in race(model, X[:20])])
        for name, queries, distance, seconds in runs.groupby(0, sort=False).median().itertuples():
            print(f"| {kind} | {name} | {queries:,.0f} | {distance:.3g} | {seconds:.2f} |", flush=True)


def moeva(options):
    print("| Data | Tool | Evaded | Median cost over the optimum | Seconds a row |\n" + "|---" * 5 + "|")
    for data in ("spambase", "phishing", "nsl_kdd"):
        model, X, benign, threat = case(options.folder, data, "XGBoost", options.rows)
        least = feint.evade(model, X, threat).table["lower"].to_numpy()
        result, seconds = timed(
            partial(feint.evade, model, X, threat.replace(access="scores"), reference=benign, queries=QUERIES)
        )
        runs = {"Feint": (result.table["upper"].to_numpy(), seconds)}
        with tempfile.TemporaryDirectory() as scratch:
            settings = {key: [getattr(f, key) or 0 for f in threat.features.values()] for key in ("min", "max", "step")}
            np.savez(Path(scratch, "in.npz"), X=X, **settings)
            model.save_model(Path(scratch, "model.json"))
            subprocess.run(
                [options.python, Path(__file__).with_name("moeva_peer.py"), scratch], check=True, capture_output=True
            )
            found = np.load(Path(scratch, "out.npz"))
            costs = []
            for row, crowd in zip(X, found["crowds"], strict=True):
                own = np.broadcast_to(row, crowd.shape)
                costs.append(
                    np.where(
                        (model.predict(crowd) == 0) & threat.allows(own, crowd), threat.cost(own, crowd), np.inf
                    ).min()
                )
            runs["MOEVA"] = np.array(costs), float(found["seconds"])
        for name, (costs, seconds) in runs.items():
            print(
                f"| {data} | {name} | {np.isfinite(costs).mean():.0%} | {np.median(costs / least):,.2f} | "
                f"{seconds / len(X):.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    parts = {"optimum": optimum, "hop-skip-jump": hop_skip_jump, "moeva": moeva}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--rows", type=int, default=30)
    parser.add_argument("--python")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        parts[arguments.part](arguments)
