"""Random threats and goals, and the comparison of a result with brute force."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import feint
from support.brute_force import Oracle, assert_sound

NORMS = ["l0", "l1", "l2", "linf"]
seeds = st.integers(0, 10**6)


def maybe(*values):
    return st.sampled_from([None, None, *values])


@st.composite
def numeric_features(draw, steps=(None, 0.5, 1, 2), max_change=None):
    shared = {
        "move": draw(st.sampled_from(["any", "any", "any", "up", "down", "fixed"])),
        "cost": draw(st.sampled_from([1, 1, 0.3, 2, 7, 0])),
        "missing_cost": draw(maybe(0.25, 3)),
        "fill_cost": draw(maybe(None, 0.5, np.inf)),
    }
    if draw(st.integers(0, 7)) == 0:
        return feint.Feature(values=draw(st.lists(st.integers(-2, 4), min_size=1, max_size=4)), **shared)
    return feint.Feature(
        step=draw(st.sampled_from(steps)),
        min=draw(maybe(-1, 0, 1)),
        max=draw(maybe(1, 2, 3)),
        unit=draw(st.sampled_from([1, 4, 0.1])),
        max_change=draw(maybe(1, 2.5) if max_change is None else max_change),
        max_ratio=draw(maybe(0.5, 2)),
        **shared,
    )


def noisy_labels(numbers, random, classes=2):
    numbers = np.nan_to_num(numbers, nan=1.5)
    signal = np.sin(numbers * random.normal(size=numbers.shape[1])) @ random.normal(size=numbers.shape[1])
    rank = (signal + 0.4 * signal.std() * random.normal(size=len(signal))).argsort().argsort() / len(signal)
    return np.searchsorted((np.arange(1, classes) + random.uniform(-0.3, 0.3)) / classes, rank)


def goals(model, data, thresholds=(0.5, 0.25, 0.7)):
    """A goal's arguments, and the test of whether rows meet it, straight from the model."""
    classes = model.classes_.tolist()
    named, threshold = data.draw(st.sampled_from([classes[-1], *classes])), data.draw(maybe(*thresholds))
    towards = len(classes) > 2 and data.draw(st.booleans())

    def passes(rows):
        if threshold is None:
            return (np.ravel(model.predict(rows)) == named) == towards
        if hasattr(model, "predict_proba"):
            score = model.predict_proba(rows)[:, classes.index(named)].astype(float)
            return (1 - score if towards else score) < threshold
        scores = model.decision_function(rows)
        score = (scores if scores.ndim == 2 else np.column_stack([-scores, scores]))[:, classes.index(named)]
        return (-score if towards else score) < threshold

    return {"benign" if towards else "positive": named, "threshold": threshold}, passes


def check(model, X, options, features, data, attack=None, complete=True, goal=None, rules=(), keeps=None):
    """`keeps(combinations, row)` says which combinations keep the rules."""
    norm, budget = data.draw(st.sampled_from(NORMS)), data.draw(maybe(0, 0.5, 1, 3))
    arguments, passes = goal or goals(model, data)
    names = X.columns if isinstance(X, pd.DataFrame) else range(X.shape[1])
    threat = feint.Threat(norm=norm, budget=budget, features=dict(zip(names, features, strict=True)), rules=rules)
    result = feint.evade(model, X, threat, attack=attack, **arguments)
    oracle = Oracle(X, options, passes)
    optimum = [
        oracle.cheapest(row, features, norm, oracle.answers & (keeps(oracle.combinations, row) if keeps else True))
        for row in range(len(X))
    ]
    assert_sound(result, X, threat, optimum, passes, complete)
    assert ((result.table["status"] == "missed") == passes(X)).all()
