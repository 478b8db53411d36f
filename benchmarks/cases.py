"""The benchmark's data sets and models."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier

ROWS = 200


def spambase(folder: Path):
    table = pd.read_csv(folder / "spambase.csv")
    return table.drop(columns="spam"), table["spam"]


def phishing(folder: Path):
    table = pd.read_csv(folder / "phishing_hannousse.csv.gz")
    return table.drop(columns="status"), table["status"] == "phishing"


def nsl_kdd(folder: Path):
    table = pd.read_csv(folder / "nsl_kdd_train20.csv.gz")
    return table.drop(columns=["label", "difficulty"]).select_dtypes("number"), table["label"]


def mnist_2v6(folder: Path):
    arrays = np.load(folder / "mnist.npz")
    keep = np.isin(arrays["y_train"], [2, 6])
    return arrays["x_train"][keep].reshape(-1, 784), arrays["y_train"][keep] == 6


def boosted(trees):
    # Some peers drop XGBoost's intercept, so the models have none.
    return lambda: XGBClassifier(n_estimators=trees, max_depth=6, learning_rate=0.1, base_score=0.5, n_jobs=1)


DATA = {load.__name__: load for load in (spambase, phishing, nsl_kdd, mnist_2v6)}
MODELS = {
    "xgboost-100": boosted(100),
    "xgboost-300": boosted(300),
    "xgboost-1000": boosted(1000),
    "forest": lambda: RandomForestClassifier(random_state=0),
}


def train(folder: Path, data: str, model: str):
    """A fitted model, and the first held-out malicious rows that it catches, scaled to [0, 1]."""
    X, y = DATA[data](folder)
    X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=int)
    X = ((X - X.min(axis=0)) / np.maximum(np.ptp(X, axis=0), 1e-12)).astype(np.float32)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=0)
    fitted = MODELS[model]().fit(X_train, y_train)
    return fitted, X_test[(y_test == 1) & (fitted.predict(X_test) == 1)][:ROWS]
