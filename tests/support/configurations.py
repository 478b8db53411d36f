"""Draws a table, its container, a Pipeline and a threat together, from one seed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from feint import Feature, Threat

ROWS, ATTACKED = 80, 4
NANOSECONDS = 1_700_000_000_000_000_000
WORDS = ["tcp", "udp", "icmp", "gre"]
LEARNERS = {
    "tree": lambda: DecisionTreeClassifier(max_depth=4, random_state=0),
    "forest": lambda: RandomForestClassifier(3, max_depth=3, random_state=0),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=3, learning_rate=0.7, random_state=0),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=3, learning_rate=0.7, min_samples_leaf=3),
    "lightgbm": lambda: LGBMClassifier(n_estimators=3, learning_rate=0.7, min_child_samples=3, n_jobs=1, verbose=-1),
    "xgboost": lambda: XGBClassifier(n_estimators=3, max_depth=3, learning_rate=0.7, n_jobs=1),
    "linear": lambda: LogisticRegression(max_iter=30),
    "network": lambda: MLPClassifier((3,), solver="lbfgs", max_iter=15, random_state=0),
}
CURVES = [
    lambda: pre.FunctionTransformer(np.log),
    lambda: pre.FunctionTransformer(np.log1p),
    lambda: pre.FunctionTransformer(np.sqrt),
    lambda: pre.FunctionTransformer(np.exp),
    lambda: pre.PowerTransformer(),
    lambda: pre.PowerTransformer("box-cox"),
    lambda: pre.QuantileTransformer(n_quantiles=6),
]
LAST_STEPS = [
    pre.StandardScaler,
    pre.RobustScaler,
    lambda: pre.MinMaxScaler(clip=True),
    lambda: pre.KBinsDiscretizer(3, strategy="uniform", encode="ordinal"),
    lambda: pre.Binarizer(threshold=1),
]
ENCODERS = [
    lambda: pre.OneHotEncoder(sparse_output=False),
    lambda: pre.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    lambda: pre.OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=3, sparse_output=False),
    lambda: pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=9),
    lambda: pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan),
]


@dataclass
class Column:
    name: str
    dtype: str
    values: list  # by training row, as plain Python values
    scale: float = 1  # the size of a usual move
    sentinel: object = np.nan  # what stands for a missing value

    @property
    def is_text(self):
        return self.dtype in ("object", "str", "category")

    @property
    def is_float(self):
        return self.dtype.startswith("float")


@dataclass
class Configuration:
    container: str
    columns: list
    learner: str
    model: object = None
    threat: Threat = None
    rule: tuple | None = None  # (i, factor, j, constant), for factor * column i <= column j + constant
    attacked: list | None = None  # rows of plain values

    def table(self, by_column):
        """Lists of plain values, in the user's container."""
        pairs = list(zip(self.columns, by_column, strict=True))
        if self.container == "pandas":
            return pd.DataFrame({c.name: _pandas_column(c, values) for c, values in pairs})
        if self.container == "polars":
            return pl.DataFrame([_polars_column(c, values) for c, values in pairs])
        array = np.array(by_column, dtype=object if self.container == "objects" else self.columns[0].dtype).T
        return sparse.csr_matrix(array) if self.container == "sparse" else array

    def rows(self, table):
        """The way back, by row."""
        if self.container == "pandas":
            return list(zip(*(column.tolist() for _, column in table.items()), strict=True))
        if self.container == "polars":
            return table.rows()
        return (table.toarray() if self.container == "sparse" else table).tolist()

    @property
    def features(self):
        return list(self.threat.features.values())


def draw(seed):
    """Draws again wherever a library cannot fit what was drawn, as when a linear model is given NaN."""
    random = np.random.default_rng(seed)
    learner = _pick(random, list(LEARNERS))
    while True:
        container = _pick(random, ["pandas", "pandas", "pandas", "polars", "polars", "numpy", "objects", "sparse"])
        shared = _pick(random, ["float64", "float64", "float32", "int64"]) if container in ("numpy", "sparse") else None
        codes = random.integers(0, 6, (_pick(random, [2, 2, 3]), ROWS))
        columns = [_column(random, f"x{j}", own, container, shared) for j, own in enumerate(codes)]
        drawn = Configuration(container, columns, learner)
        signal = sum(random.normal(size=6)[own] + random.normal() * own / 2 for own in codes)
        X = drawn.table([column.values for column in columns])
        drawn.model = _pipeline(random, drawn)
        try:
            flagged = np.flatnonzero(drawn.model.fit(X, (signal > np.median(signal)) * 1).predict(X) == 1)
        except (ValueError, TypeError, RuntimeError):
            continue
        if ATTACKED <= len(flagged) < ROWS:
            drawn.attacked = [[column.values[i] for column in columns] for i in flagged[:ATTACKED]]
            _add_threat(random, drawn)
            return drawn


def _pick(random, options):
    return options[random.integers(len(options))]


def _column(random, name, codes, container, dtype):
    """The highest code is a missing value, if the column has any."""
    texts = {"pandas": ["object", "object", "str", "category"], "polars": ["object", "category"]}
    numbers = ["float64"] if container == "objects" else ["float64", "float64", "float32", "int64", "int32", "uint8"]
    dtype = dtype or _pick(random, texts.get(container, ["object"]) if random.random() < 0.3 else numbers)
    column, codes = Column(name, dtype, []), codes.tolist()
    if column.is_text:
        blanks = {"polars": [[None]]}.get(
            container, [[None], [np.nan], [None, np.nan]] if dtype == "object" else [[np.nan]]
        )
        blank = _pick(random, [*blanks, ["?"], ["tcp"]])
        column.sentinel = blank[0] if blank != ["tcp"] else np.nan
        column.values = [blank[i % len(blank)] if code == 5 else WORDS[code % 4] for i, code in enumerate(codes)]
        return column
    start = _pick(random, [0, 0, 1] + [-2] * (dtype != "uint8"))
    if column.is_float:
        column.scale = _pick(random, [1, 1, 1, 0.25, 2.0**-20, 2.0**30] + [2.0**140] * (dtype == "float64"))
    elif dtype == "int64" and random.random() < 0.3:
        column.scale = 1001
        start = NANOSECONDS // column.scale
    number = np.dtype(dtype).type
    column.values = [number((start + code) * column.scale).item() for code in codes]
    sentinels = [None, 255] if dtype == "uint8" else [None, None, -1] + [np.nan, np.nan, -999.9] * column.is_float
    if (sentinel := _pick(random, sentinels)) is not None:
        column.sentinel = sentinel
        column.values = [number(sentinel).item() if c == 5 else v for c, v in zip(codes, column.values, strict=True)]
    return column


def _pandas_column(column, values):
    if column.dtype == "category":
        return pd.Categorical(values, sorted({WORDS[0], *(value for value in values if isinstance(value, str))}))
    # With a text to go by, pandas picks its own dtype for text, which depends on its version.
    return pd.Series([*values, WORDS[0]])[:-1] if column.dtype == "str" else pd.Series(values, dtype=column.dtype)


def _polars_column(column, values):
    if column.is_text:
        return pl.Series(column.name, values, pl.Categorical if column.dtype == "category" else pl.String)
    return pl.Series(column.name, np.array(values, dtype=column.dtype))


def _steps(random, column):
    strategy = _pick(random, ["constant", "most_frequent"] + ["mean"] * (not column.is_text))
    indicates = not column.is_text and random.random() < 0.3
    imputer = SimpleImputer(missing_values=column.sentinel, strategy=strategy, add_indicator=indicates)
    first = [imputer] * (random.random() < 0.5)
    if column.is_text or (random.random() < 0.1 and column.scale != 1001):
        return [*first, _pick(random, ENCODERS)()]
    curve = [_pick(random, CURVES)()] * (random.random() < 0.45)
    return (
        first
        + curve
        + [SimpleImputer()] * (random.random() < 0.25)
        + [_pick(random, LAST_STEPS)()] * (random.random() < 0.5)
    )


def _pipeline(random, drawn):
    final = LEARNERS[drawn.learner]()
    if drawn.container == "sparse":
        steps = _pick(random, [[], [pre.MaxAbsScaler()], [pre.FunctionTransformer(np.log1p)], [SimpleImputer()]])
        return make_pipeline(*steps, final)
    if not any(column.is_text for column in drawn.columns) and random.random() < 0.4:
        steps = _steps(random, drawn.columns[0])
        return make_pipeline(*steps, final) if steps else final
    named, parts = drawn.container in ("pandas", "polars"), []
    for j, column in enumerate(drawn.columns):
        steps = _steps(random, column)
        parts.append((column.name, make_pipeline(*steps) if steps else "passthrough", [column.name if named else j]))
    return make_pipeline(ColumnTransformer(parts), final)


def _feature(random, column, container):
    can_be_blank = column.is_text or column.is_float
    shared = {
        "cost": _pick(random, [1, 1, 0.5, 2]),
        "missing_cost": _pick(random, [None, None, 0.25, 1.5]) if can_be_blank else None,
        "fill_cost": _pick(random, [None, None, None, 0.75, np.inf]),
    }
    if column.is_text:
        values = _pick(random, [None, None, None, ["udp", "gre"], ["icmp", "brand new"]])
        return Feature(move=_pick(random, ["any", "any", "any", "fixed"]), values=values, **shared)
    lowest = min(value for value in column.values if value == value and value != column.sentinel)
    origin = lowest if lowest > NANOSECONDS / 2 else 0
    whole = container == "objects" or not column.is_float
    return Feature(
        move=_pick(random, ["any", "any", "any", "up", "down", "fixed"]),
        unit=column.scale * _pick(random, [1, 1, 4]),
        step=None if whole else _pick(random, [None, column.scale]),
        min=_pick(random, [None, None, origin, origin + column.scale]),
        max=_pick(random, [None, None, None, origin + 8 * column.scale]),
        max_change=_pick(random, [None] * 5 + [2 * column.scale]),
        **shared,
    )


def _add_threat(random, drawn):
    names = [column.name if drawn.container in ("pandas", "polars") else j for j, column in enumerate(drawn.columns)]
    numeric, rules = [j for j, column in enumerate(drawn.columns) if not column.is_text], []
    if len(numeric) > 1 and random.random() < 0.3:
        i, j = random.permutation(numeric)[:2].tolist()
        drawn.rule = i, _pick(random, [1, 1, 10, 1 / 1024]), j, _pick(random, [0, 2]) * drawn.columns[j].scale
        rules = [f"{drawn.rule[1]} * `{names[i]}` <= `{names[j]}` + {drawn.rule[3]}"]
    drawn.threat = Threat(
        norm=_pick(random, ["l0", "l1", "l1", "l2", "linf"]),
        budget=_pick(random, [None, None, None, 0.6, 2.1, 500]),
        features={name: _feature(random, c, drawn.container) for name, c in zip(names, drawn.columns, strict=True)},
        rules=rules,
    )
