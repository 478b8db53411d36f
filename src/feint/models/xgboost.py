"""XGBoost's classifiers and Boosters."""

import json
import math
import re
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np
import xgboost

from feint.core.errors import DataError, UnsupportedError, listing
from feint.core.table import Table
from feint.models.detector import Detector, multiclass, unfitted
from feint.models.floats import through_float32, under_float32
from feint.models.tally import Logistic, Tally
from feint.models.trees import PLAIN, Coding, TreeEnsemble, join_trees

_LOGISTIC = ("binary:logistic", "reg:logistic")
_ARRAY_TYPES = {b"d": ">f4", b"l": ">i4", b"L": ">i8", b"U": "u1"}
_KEYS = (
    "left_children",
    "right_children",
    "split_conditions",
    "split_indices",
    "default_left",
    "weight_drop",
)
_CATEGORY_KEYS = ("categories", "categories_nodes", "categories_segments", "categories_sizes")


class XGBoost(Detector):
    def __init__(self, model: Any) -> None:
        self.is_booster = isinstance(model, xgboost.Booster)
        try:
            self.booster = model if self.is_booster else model.get_booster()
            self.config = json.loads(self.booster.save_config())["learner"]
        except ValueError:
            raise unfitted(model) from None
        shape = self.config["learner_model_param"]
        if (outputs := max(int(shape["num_class"]), int(shape["num_target"]))) > 1:
            raise multiclass(model, outputs)
        super().__init__(model, [0, 1], int(shape["num_feature"]), self.booster.feature_names)
        self.objective = self.config["objective"]["name"]
        if self.objective not in (*_LOGISTIC, "binary:logitraw"):
            raise UnsupportedError(
                f"This XGBoost model's objective is {self.objective}, which gives no probability. "
                "Train it with binary:logistic."
            )
        self.gives_probabilities = self.objective in _LOGISTIC
        if self.config["gradient_booster"]["name"] == "gblinear":
            raise UnsupportedError("This XGBoost model is linear (gblinear). Train it with booster='gbtree'.")
        # Early stopping keeps the later trees, and the estimator ignores them.
        best = self.booster.attr("best_iteration")
        self.rounds = self.booster.num_boosted_rounds() if best is None else int(best) + 1

    def category_inputs(self) -> list[int]:
        return [j for j, kind in enumerate(self.booster.feature_types or ()) if kind == "c"]

    def _booster_output(self, inputs: Any, kind: str) -> np.ndarray:
        return self.booster.inplace_predict(inputs, iteration_range=(0, self.rounds), predict_type=kind)

    def _raw(self, inputs: Any) -> np.ndarray:
        if self.is_booster:
            return self._booster_output(inputs, "margin")
        return self.model.predict(inputs, output_margin=True)

    def _probabilities(self, inputs: Any) -> np.ndarray:
        if not self.is_booster:
            return super()._probabilities(inputs)
        second = self._booster_output(inputs, "value")
        return np.column_stack([1 - second, second])

    def _decisions(self, inputs: Any) -> np.ndarray:
        return self._probabilities(inputs)[:, 1] > 0.5 if self.is_booster else super()._decisions(inputs)

    def trees(self, table: Table) -> TreeEnsemble:
        saved = _Saved(self.booster, self.rounds, with_categories=bool(self.category_inputs()))
        if not (sizes := saved.sizes("left_children")):
            raise unfitted(self.model)
        roots, left, right = join_trees(sizes, saved.joined("left_children"), saved.joined("right_children"))
        conditions = saved.joined("split_conditions").astype(np.float32)  # a leaf's entry is its value
        inputs, missing_left = (
            saved.joined("split_indices").astype(np.int64),
            saved.joined("default_left") > 0,
        )
        subsets = _subsets(saved, roots, left)
        # XGBoost sends the listed categories right.
        listed = list(subsets)
        left[listed], right[listed], missing_left[listed] = right[listed], left[listed], ~missing_left[listed]
        values = conditions
        if saved.sizes("weight_drop"):
            values = values * np.repeat(saved.joined("weight_drop")[: len(sizes)], sizes)
        link = Logistic(1.0 if self.gives_probabilities else None, np.float32)
        return TreeEnsemble(
            roots=roots,
            left=left,
            right=right,
            input=inputs,
            threshold=under_float32(conditions),
            missing_left=missing_left,
            tally=Tally(values[:, None], link, np.array([self._base_margin()]), dtype=np.float32),
            subsets=subsets,
            codings=self._codings(table, subsets),
        )

    def _base_margin(self) -> float:
        score = np.float32(self.config["learner_model_param"]["base_score"].strip("[]"))
        if not self.gives_probabilities:
            return float(score)
        score = np.clip(score, np.float32(1e-6), np.float32(1) - np.float32(1e-6))
        return float(np.float32(-math.log(np.float32(1) / score - np.float32(1))))

    def _codings(self, table: Table, subsets: dict[int, np.ndarray]) -> dict[int, Coding]:
        positions = self.positions(table.source)
        codings = {}
        if categorical := self.category_inputs():
            codes = np.unique(np.concatenate([[], *subsets.values()]))
            codings = dict.fromkeys(categorical, Coding(_as_code, under_float32(np.append(codes, codes + 1))))
        missing = np.array([getattr(self.model, "missing", np.nan)], dtype=np.float32)
        if not np.isnan(missing[0]):
            low, high = np.nextafter(under_float32(missing)[0], np.inf), through_float32(missing)[0]
            codings = {j: codings.get(j, PLAIN).blanking(low, high) for j in range(self.width)}
        if by_value := [j for j in range(self.width) if positions[j] in table.levels and table.is_frame]:
            learner = json.loads(self.booster.save_raw("json"))["learner"]["gradient_booster"]
            stored = learner.get("gbtree", learner)["model"].get("cats", {}).get("enc")
            for j in by_value:
                # A model that stores no categories reads the column's own codes.
                own = table.levels[positions[j]]
                known = _categories(stored[j], own, table.names[positions[j]]) if stored else own
                codings[j] = _known_categories(known, float(missing[0]))
        return codings


def _known_categories(known: Any, missing: float) -> Coding:
    by_value = Coding.by_value(known, accepts_unseen=False)

    def encode(values: np.ndarray) -> np.ndarray:
        codes = by_value.encode(values)
        return np.where(codes == missing, np.nan, codes)

    return Coding(encode, by_value.edges, known, accepts_unseen=False)


def _as_code(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        numbers = values.astype(np.float32).astype(np.float64)
    return np.where(numbers < 0, -1, np.trunc(numbers))


class _Saved:
    """The trees' arrays in XGBoost's binary model, which is several times faster to read than its JSON."""

    def __init__(self, booster: xgboost.Booster, rounds: int, with_categories: bool) -> None:
        data = bytes(booster.save_raw("ubj"))
        self.types: dict[str, str] = {}
        self.parts: dict[str, list[bytes]] = defaultdict(list)
        # A typed array follows its key as "[$", a type, "#L" and a length. The key follows its own length.
        keys = "|".join(f"\\x{len(key):02x}{key}" for key in _KEYS + _CATEGORY_KEYS * with_categories)
        for found in re.finditer(rf"L\0{{7}}({keys})\[\$(.)#L(.{{8}})".encode(), data, re.DOTALL):
            key, kind = found[1][1:].decode(), _ARRAY_TYPES[found[2]]
            self.types[key] = kind
            self.parts[key].append(data[found.end() : found.end() + int.from_bytes(found[3]) * int(kind[-1])])
        trees = len(self.parts["left_children"]) * rounds // max(booster.num_boosted_rounds(), 1)
        for parts in self.parts.values():
            del parts[trees:]

    def sizes(self, key: str) -> list[int]:
        return [len(part) // int(self.types[key][-1]) for part in self.parts[key]]

    def joined(self, key: str) -> np.ndarray:
        return np.frombuffer(b"".join(self.parts[key]), self.types[key]).astype(self.types[key][-2:])

    def by_tree(self, key: str) -> list[list[int]]:
        return [np.frombuffer(part, self.types[key]).tolist() for part in self.parts[key]]


def _subsets(saved: _Saved, roots: np.ndarray, left: np.ndarray) -> dict[int, np.ndarray]:
    return {
        root + node: np.array(codes[start : start + size])
        for root, codes, *nodes in zip(roots.tolist(), *map(saved.by_tree, _CATEGORY_KEYS), strict=False)
        for node, start, size in zip(*nodes, strict=True)
        if left[root + node] >= 0
    }


def _categories(stored: dict[str, Any], own: tuple[Any, ...], column: Any) -> Any:
    if "offsets" not in stored:
        return stored["values"]
    text, offsets = np.array(stored["values"], dtype=np.int64).astype(np.uint8).tobytes(), stored["offsets"]
    if text.isascii():
        return [text[start:end].decode() for start, end in pairwise(offsets)]
    # XGBoost counts characters but stores bytes, which garbles every name after one that is not ASCII.
    names = [str(name) for name in own]
    if np.cumsum([0, *map(len, names)]).tolist() == offsets and "".join(names).encode().startswith(text):
        return own
    raise DataError(
        f"XGBoost garbles category names that are not ASCII, so column {column!r} must have exactly the "
        f"categories of training, in the same order. It has {listing(own)}."
    )
