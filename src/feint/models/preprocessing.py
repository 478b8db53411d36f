"""Follows columns through scikit-learn's transformers, which must act on each column by itself or be affine."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn import (
    compose,
    decomposition,
    feature_selection,
    frozen,
    impute,
    pipeline,
    preprocessing,
    random_projection,
)

from feint.core.containers import as_given, stands_for_polars, without_polars
from feint.core.errors import UnsupportedError
from feint.models import encoders
from feint.models.blends import blended
from feint.models.floats import below, point_edges
from feint.models.known import require_known
from feint.models.recipe import applies
from feint.models.signals import Equals, Fill, Lookup, Monotone, Signal

# Each rises on its domain, which starts where given. Those that are not concave or convex bend at 0.
_RISING = {np.log1p: -1.0, np.log: 0.0, np.log2: 0.0, np.log10: 0.0, np.sqrt: 0.0}
_RISING |= dict.fromkeys([np.exp, np.expm1, np.cbrt, np.tanh, np.arcsinh, np.arctan], -np.inf)


def is_dropped(member: Any) -> bool:
    return isinstance(member, str) and member == "drop"


def follow(step: Any, signals: list[Signal], sample: Any) -> tuple[list[Signal], Any]:
    """The signals of a transformer's outputs, and what it makes of some sample rows, from those of its inputs."""
    if not applies(step):
        return signals, sample
    if isinstance(step, (frozen.FrozenEstimator, pipeline.Pipeline, *_RULES)):
        require_known(step)
    if isinstance(step, frozen.FrozenEstimator):
        return follow(step.estimator, signals, sample)
    if isinstance(step, pipeline.Pipeline):
        for _, member in step.steps:
            signals, sample = follow(member, signals, sample)
        return signals, sample
    rule = next((rule for kind, rule in _RULES.items() if isinstance(step, kind)), None)
    if rule is None:
        raise UnsupportedError(
            f"Feint cannot prove through the pipeline's {type(step).__name__} step, which is not known to act on "
            "each column by itself. For a proof, audit the model on that step's output."
        )
    output = without_polars(step.transform(as_given(sample.copy())))
    dtypes = set(output.dtypes) if isinstance(output, pd.DataFrame) else {getattr(output, "dtype", None)}
    return rule(
        step, signals, sample, next((t for t in (np.float16, np.float32) if dtypes == {np.dtype(t)}), np.float64)
    ), output


def _columns(step: Any, signals: list[Signal], sample: Any, dtype: Any) -> list[Signal]:
    outputs = []
    for name, member, _ in step.transformers_:
        chosen = step._transformer_to_input_indices[name]
        if len(chosen) and not is_dropped(member):
            if isinstance(sample, pd.DataFrame) and hasattr(step, "feature_names_in_"):
                chosen = sample.columns.get_indexer(step.feature_names_in_[chosen])
            part = sample.iloc[:, chosen] if isinstance(sample, pd.DataFrame) else sample[:, chosen]
            outputs += _weighted(step, name, *follow(member, [signals[j] for j in chosen], part))
    return outputs


def _union(step: Any, signals: list[Signal], sample: Any, dtype: Any) -> list[Signal]:
    kept = [(name, member) for name, member in step.transformer_list if not is_dropped(member)]
    return [signal for name, member in kept for signal in _weighted(step, name, *follow(member, signals, sample))]


def _weighted(step: Any, name: str, signals: list[Signal], output: Any) -> list[Signal]:
    if (weight := (step.transformer_weights or {}).get(name)) is None:
        return signals
    dtype = np.float32 if getattr(output, "dtype", None) == np.float32 else np.float64
    return [signal.then(Monotone(lambda x: x * weight, dtype, weight, falls=weight < 0)) for signal in signals]


def _scaled(signals: list[Signal], sample: Any, dtype: Any, centre: Any, scale: Any, **more: Any) -> list[Signal]:
    def shift_and_divide(j: int, x: np.ndarray) -> np.ndarray:
        if centre is not None:
            x -= centre[j]
        if scale is not None and hasattr(sample, "tocsr"):
            # An entry that underflows stays stored, which to XGBoost is not the same as absent.
            least = np.sign(x) * np.finfo(dtype).smallest_subnormal
            x *= 1 / scale[j]
            return np.where(x == 0, least, x)
        if scale is not None:
            x /= scale[j]
        return x

    return [
        signal.then(Monotone(partial(shift_and_divide, j), dtype, 1 if scale is None else 1 / float(scale[j]), **more))
        for j, signal in enumerate(signals)
    ]


def _standard(step: Any, signals: list[Signal], sample: Any, dtype: Any) -> list[Signal]:
    working = np.float64 if hasattr(sample, "tocsr") else dtype
    centre = step.mean_.astype(working) if step.with_mean else None
    return _scaled(signals, sample, dtype, centre, step.scale_.astype(working) if step.with_std else None)


def _robust(step: Any, signals: list[Signal], sample: Any, dtype: Any) -> list[Signal]:
    return _scaled(signals, sample, dtype, None if hasattr(sample, "tocsr") else step.center_, step.scale_)


def _max_abs(step: Any, signals: list[Signal], sample: Any, dtype: Any) -> list[Signal]:
    ends = (-1.0, 1.0) if getattr(step, "clip", False) else (-np.inf, np.inf)
    return _scaled(signals, sample, dtype, None, step.scale_, flat_outside=ends)


def _min_max(step: Any, signals: list[Signal], sample: Any, dtype: Any) -> list[Signal]:
    def stretch_and_shift(j: int, x: np.ndarray) -> np.ndarray:
        x *= step.scale_[j]
        x += step.min_[j]
        return x

    ends = (float(step.feature_range[0]), float(step.feature_range[1])) if step.clip else (-np.inf, np.inf)
    return [
        signal.then(Monotone(partial(stretch_and_shift, j), dtype, float(step.scale_[j]), flat_outside=ends))
        for j, signal in enumerate(signals)
    ]


def _power(step: Any, signals: list[Signal], sample: Any, dtype: Any) -> list[Signal]:
    def box_cox(power: float, x: np.ndarray) -> np.ndarray:
        return np.where(x <= 0, -np.inf, special.boxcox(x, power)).astype(dtype)

    def yeo_johnson(power: float, x: np.ndarray) -> np.ndarray:
        # Older versions of scikit-learn have their own, which rounds otherwise.
        return np.asarray(getattr(step, "_yeo_johnson_transform", stats.yeojohnson)(x, power), dtype=dtype)

    function, lowest = (box_cox, 0.0) if step.method == "box-cox" else (yeo_johnson, -np.inf)
    powered = [
        signal.then(Monotone(partial(function, power), dtype, lowest=lowest))
        for signal, power in zip(signals, step.lambdas_, strict=True)
    ]
    return _standard(step._scaler, powered, sample, dtype) if step.standardize else powered


def _quantile(step: Any, signals: list[Signal], sample: Any, dtype: Any) -> list[Signal]:
    if hasattr(sample, "tocsr"):
        raise UnsupportedError("Feint cannot prove through a QuantileTransformer on sparse input, which skips zeros.")
    steps = (
        Monotone(
            partial(step._transform_col, quantiles=quantiles, inverse=False),
            dtype,
            kinks=np.append(point_edges(np.unique(quantiles).astype(float)), quantiles[[0, -1]] + [1e-7, -1e-7]),
            jumps=np.zeros(1),
        )
        for quantiles in step.quantiles_.T
    )
    return [signal.then(each) for signal, each in zip(signals, steps, strict=True)]


def _function(step: Any, signals: list[Signal], sample: Any, dtype: Any) -> list[Signal]:
    if step.func is None:
        return signals
    if not isinstance(step.func, np.ufunc) or step.func not in _RISING or step.kw_args:
        name = getattr(step.func, "__name__", repr(step.func))
        raise UnsupportedError(
            f"Feint cannot prove through the pipeline's FunctionTransformer({name}), which is not known to be "
            "monotone. For a proof, pass a NumPy function itself, such as np.log1p."
        )
    # A function acts on each column of a pandas frame in that column's own precision, which may be float16.
    if isinstance(sample, pd.DataFrame) and not (step.validate or stands_for_polars(sample)):
        dtypes = [step.func(sample.iloc[:0, j]).to_numpy().dtype for j in range(len(signals))]
    else:
        dtypes = [dtype] * len(signals)
    return [
        signal.then(Monotone(step.func, own, lowest=_RISING[step.func], kinks=np.zeros(1)))
        for signal, own in zip(signals, dtypes, strict=True)
    ]


def binarized(threshold: float, dtype: Any) -> Monotone:
    return Monotone(lambda x: (x > threshold).astype(np.float64), dtype, 0.0, jumps=np.zeros(1))


def _bins(step: Any, signals: list[Signal], sample: Any, dtype: Any) -> list[Signal]:
    def bin_of(edges: np.ndarray, x: np.ndarray) -> np.ndarray:
        return np.searchsorted(edges[1:-1], x, side="right").astype(np.float64)

    outputs = []
    for signal, edges, count in zip(signals, step.bin_edges_, step.n_bins_, strict=True):
        binned = signal.then(Monotone(partial(bin_of, edges), dtype, 0.0, jumps=below(np.arange(1.0, count))))
        outputs += [binned] if step.encode == "ordinal" else [binned.then(Equals(code)) for code in range(count)]
    return outputs


def _impute(step: Any, signals: list[Signal], sample: Any, dtype: Any) -> list[Signal]:
    kept = np.flatnonzero((step.statistics_ == step.statistics_) | step.keep_empty_features)
    values = step.statistics_[kept].astype(getattr(step, "_fill_dtype", step.statistics_.dtype))
    values = values.astype(dtype) if values.dtype.kind == "f" else values
    marker = _marker(step, np.dtype(dtype))
    filled = [signals[j].then(Fill(marker, value)) for j, value in zip(kept, values.tolist(), strict=True)]
    return filled + (_indicators(step.indicator_, signals, marker) if step.add_indicator else [])


def _indicate(step: Any, signals: list[Signal], sample: Any, dtype: Any) -> list[Signal]:
    dtypes = set(sample.dtypes) if isinstance(sample, pd.DataFrame) else {sample.dtype}
    return _indicators(step, signals, _marker(step, np.dtype("f4" if dtypes == {np.dtype("f4")} else "f8")))


def _indicators(step: Any, signals: list[Signal], marker: Any) -> list[Signal]:
    if marker is pd.NA:
        marks = Lookup({None: 1.0}, 0.0, 1.0)
    else:
        marks = Lookup({}, 0.0, 1.0) if marker != marker else Lookup({marker: 1.0}, 0.0, 0.0)
    return [signals[j].then(marks) for j in step.features_]


def _marker(step: Any, dtype: np.dtype) -> Any:
    """An imputer's `missing_values` as it is compared: NumPy rounds a plain number to the precision of the rows."""
    marker = step.missing_values
    if dtype == np.float32 and isinstance(marker, int | float):
        return np.result_type(dtype, marker).type(marker).item()
    return marker


def _select(step: Any, signals: list[Signal], sample: Any, dtype: Any) -> list[Signal]:
    return [signals[j] for j in step.get_support(indices=True)]


def _principal(step: Any, signals: list[Signal], sample: Any, dtype: Any) -> list[Any]:
    spread = np.maximum(np.sqrt(step.explained_variance_), np.finfo(step.explained_variance_.dtype).eps)
    return blended(step, signals, dtype, step.components_, step.mean_, spread if step.whiten else 1.0)


def _projected(step: Any, signals: list[Signal], sample: Any, dtype: Any) -> list[Any]:
    return blended(step, signals, dtype, step.components_, 0.0, 1.0)


_RULES: dict[type, Callable[[Any, list[Signal], Any, Any], list[Signal]]] = {
    decomposition.PCA: _principal,
    decomposition.IncrementalPCA: _principal,
    decomposition.TruncatedSVD: _projected,
    random_projection.BaseRandomProjection: _projected,
    compose.ColumnTransformer: _columns,
    pipeline.FeatureUnion: _union,
    preprocessing.StandardScaler: _standard,
    preprocessing.RobustScaler: _robust,
    preprocessing.MaxAbsScaler: _max_abs,
    preprocessing.MinMaxScaler: _min_max,
    preprocessing.PowerTransformer: _power,
    preprocessing.QuantileTransformer: _quantile,
    preprocessing.FunctionTransformer: _function,
    preprocessing.KBinsDiscretizer: _bins,
    preprocessing.Binarizer: lambda step, signals, _, dtype: [
        s.then(binarized(step.threshold, dtype)) for s in signals
    ],
    preprocessing.OneHotEncoder: lambda step, signals, *_: encoders.one_hot(step, signals),
    preprocessing.OrdinalEncoder: lambda step, signals, *_: encoders.ordinal(step, signals),
    preprocessing.TargetEncoder: lambda step, signals, *_: encoders.target(step, signals),
    impute.SimpleImputer: _impute,
    impute.MissingIndicator: _indicate,
    feature_selection.SelectorMixin: _select,
}
