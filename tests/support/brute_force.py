"""The cheapest evasion by trying every combination of candidate values. It uses none of Feint's logic."""

import math

import numpy as np
import pandas as pd


def around(points, dtype):
    """Each point, and the nearest storable values at which a float32 or float64 comparison can change."""
    points = np.array([point for point in set(points) if abs(point) < 1e30], dtype=np.float64)
    single = points.astype(np.float32)
    singles = [np.nextafter(single, np.float32(-np.inf)), single, np.nextafter(single, np.float32(np.inf))]
    if dtype == np.float32:
        return np.unique(singles).tolist()
    low, middle, high = np.array(singles, dtype=np.float64)
    doubles = np.concatenate([points, (low + middle) / 2, (middle + high) / 2])
    return np.unique([np.nextafter(doubles, -np.inf), doubles, np.nextafter(doubles, np.inf)]).tolist()


def move_cost(feature, norm, old, new, category=False):
    """The price of one change, or infinity if it is not allowed."""
    if old == new or (pd.isna(old) and pd.isna(new)):
        return 0.0
    blank = math.inf if feature.missing_cost is None else feature.cost if norm == "l0" else feature.missing_cost
    if pd.isna(new):
        return blank
    if feature.values is not None and new not in feature.values:
        return math.inf
    if not category:
        on_grid = feature.step is None or new % feature.step == 0
        if not on_grid or new < (-math.inf if feature.min is None else feature.min):
            return math.inf
        if new > (math.inf if feature.max is None else feature.max):
            return math.inf
    if pd.isna(old):
        return _fill_cost(feature, norm, new, category or feature.values is not None)
    if feature.move == "fixed" or (feature.move == "up" and new < old) or (feature.move == "down" and new > old):
        return math.inf
    if category or feature.values is not None:
        return feature.cost
    size = abs(new - old)
    if feature.max_change is not None and size > feature.max_change * (1 + 1e-9):
        return math.inf
    if feature.max_ratio is not None and size > feature.max_ratio * abs(old) * (1 + 1e-9):
        return math.inf
    return feature.cost if norm == "l0" else feature.cost * size / feature.unit


def _fill_cost(feature, norm, new, category):
    stated = feature.missing_cost if feature.fill_cost is None else feature.fill_cost
    if stated == math.inf or (stated is None and feature.move == "fixed"):
        return math.inf
    if norm == "l0" or (stated is None and category):
        return feature.cost
    if stated is not None:
        return stated
    origin = min(max(0, feature.min or 0), math.inf if feature.max is None else feature.max)
    return feature.cost * abs(new - origin) / feature.unit


def total(costs, norm):
    if norm == "linf":
        return costs.max(axis=0)
    return np.sqrt((costs**2).sum(axis=0)) if norm == "l2" else costs.sum(axis=0)


class Oracle:
    """Asks the model once about every combination of `options`, a list of values for each column of X."""

    def __init__(self, X, options, ask):
        self.frame = pd.DataFrame(X)
        self.options = [
            list(dict.fromkeys(np.nan if pd.isna(v) else v for v in [*column.tolist(), *values]))
            for (_, column), values in zip(self.frame.items(), options, strict=True)
        ]
        self.picks = np.indices([len(values) for values in self.options]).reshape(len(options), -1)
        columns = zip(self.frame.items(), self.options, self.picks, strict=True)
        everything = pd.DataFrame(
            {name: pd.Series(values, dtype=column.dtype).array[pick] for (name, column), values, pick in columns}
        )
        self.combinations = everything if isinstance(X, pd.DataFrame) else everything.to_numpy()
        self.answers = np.asarray(ask(self.combinations))

    def cheapest(self, row, features, norm, passes):
        """`passes` marks the combinations that count as an evasion of this row."""
        costs = []
        for j, (feature, values, pick) in enumerate(zip(features, self.options, self.picks, strict=True)):
            column = self.frame.iloc[:, j]
            old, category = column.tolist()[row], column.dtype.kind not in "iuf"
            costs.append(np.array([move_cost(feature, norm, old, new, category) for new in values])[pick[passes]])
        return total(np.array(costs), norm).min(initial=math.inf)


def assert_sound(result, X, threat, optimum, passes, complete):
    """The bounds hold the optimum between them and every example is real. A complete search meets it too."""
    table, optimum = result.table, np.asarray(optimum)
    lower, upper, status = table["lower"].to_numpy(), table["upper"].to_numpy(), table["status"].to_numpy()
    assert (lower <= optimum * (1 + 1e-12)).all(), ("false proof", lower, optimum)
    assert (upper >= optimum * (1 - 1e-6)).all(), ("cheaper than possible", upper, optimum)
    assert (result.found == np.isfinite(upper)).all()
    if result.found.any():
        assert np.all(passes(result.examples))
        assert threat.allows(X[result.found], result.examples).all()
        np.testing.assert_allclose(threat.cost(X[result.found], result.examples), upper[result.found], rtol=2e-9)
    possible = np.isfinite(optimum) if threat.budget is None else optimum <= threat.budget * (1 + 1e-9)
    assert not (possible & (status == "impossible")).any()
    if complete:
        assert (result.found == possible).all(), (table, optimum)
        assert (status[~possible] == "impossible").all(), (table, optimum)
        if threat.budget is None:
            assert np.isin(status[possible], ["exact", "missed"]).all(), (table, optimum)
            np.testing.assert_allclose(upper, optimum, rtol=1e-6)
