"""XGBoost's estimators and Boosters."""

import json
import math
import re
from collections import defaultdict
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from scipy.special import softmax

from feint.core.errors import UnsupportedError, listing
from feint.core.table import Table
from feint.models.detector import both_sides, not_a_classifier, unfitted
from feint.models.floats import through_float32, under_float32
from feint.models.forms import Recode, TreeEnsemble, blanking, join_trees
from feint.models.library import LibraryModel
from feint.models.links import Largest, Link, Logistic, Margin
from feint.models.signals import UNDEFINED, Fill, Signal, coded_by_value

_SOFTMAX = ("multi:softprob", "multi:softmax")
_LOGISTIC = ("binary:logistic", "reg:logistic")
# With these, the prediction is the sum of the leaves itself.
_UNLINKED = frozenset(
    "binary:logitraw reg:squarederror reg:squaredlogerror reg:pseudohubererror reg:absoluteerror reg:quantileerror "
    "rank:pairwise rank:ndcg rank:map".split()
)
_ARRAY_TYPES = {b"d": ">f4", b"l": ">i4", b"L": ">i8", b"U": "u1"}
_KEYS = ("left_children", "right_children", "split_conditions", "split_indices", "default_left")
_CATEGORY_KEYS = ("categories", "categories_nodes", "categories_segments", "categories_sizes")


class XGBoost(LibraryModel):
    def __init__(self, model: Any) -> None:
        self.is_booster = isinstance(model, xgboost.Booster)
        try:
            self.booster = model if self.is_booster else model.get_booster()
            self.config = json.loads(self.booster.save_config())["learner"]
        except ValueError:
            raise unfitted(model) from None
        shape = self.config["learner_model_param"]
        self.objective, self.sums = self.config["objective"]["name"], max(int(shape["num_class"]), 1)
        is_classifier = isinstance(model, xgboost.XGBClassifier)
        is_multiclass = self.objective in _SOFTMAX and (is_classifier or self.is_booster)
        if int(shape["num_target"]) > 1 or (self.sums > 1 and not is_multiclass):
            raise not_a_classifier(model, "has several outputs")
        classes = getattr(model, "classes_", range(max(self.sums, 2)))
        super().__init__(model, classes, int(shape["num_feature"]), self.booster.feature_names)
        self.gives_scores = True
        self.gives_probabilities = self.objective in (*_LOGISTIC, *_SOFTMAX, "binary:hinge")
        if not (is_classifier or (self.is_booster and self.gives_probabilities)):
            self.take_as_score(self.gives_probabilities)
        # Early stopping keeps the later trees. An estimator's predict ignores them, and a Booster's does not.
        best = None if self.is_booster else self.booster.attr("best_iteration")
        self.rounds = self.booster.num_boosted_rounds() if best is None else int(best) + 1

    def category_inputs(self) -> list[int]:
        return [j for j, kind in enumerate(self.booster.feature_types or ()) if kind == "c"]

    def known_categories(self) -> dict[int, list[Any]]:
        stored = self._json.get("cats", {}).get("enc") if self.category_inputs() else None
        known = {j: _stored_categories(stored[j]) for j in self.category_inputs()} if stored else {}
        return {j: categories for j, categories in known.items() if categories}

    def inputs(self, X: Any) -> Any:
        inputs = super().inputs(X)
        if self.names is None and isinstance(inputs, pd.DataFrame):
            return inputs.set_axis(range(inputs.shape[1]), axis=1)  # XGBoost refuses names with brackets
        return inputs

    def _predict(self, inputs: Any, **options: bool) -> np.ndarray:
        if not self.is_booster:
            return self.model.predict(inputs, **options)
        if self.is_known and self.config["gradient_booster"]["name"] != "gblinear":  # the same answers, sooner
            return self.model.inplace_predict(inputs, predict_type="margin" if options else "value")
        matrix = xgboost.DMatrix(inputs, enable_categorical=True)
        matrix.feature_names = self.names
        return self.model.predict(matrix, **options)

    def _raw(self, inputs: Any) -> np.ndarray:
        return self._predict(inputs, output_margin=True)

    def _scores(self, inputs: Any) -> np.ndarray:
        if self.needs_threshold:
            return super()._scores(inputs)
        if not self.is_booster:
            return self.model.predict_proba(inputs)
        if self.objective == "multi:softmax":
            return softmax(self._raw(inputs), axis=1)
        return both_sides(self._predict(inputs), 1)

    def _decisions(self, inputs: Any) -> np.ndarray:
        predicted = np.asarray(self._predict(inputs))
        if predicted.size > inputs.shape[0]:  # even an estimator's predict can give a column for each class
            return predicted.argmax(axis=1)
        return predicted > 0.5 if self.is_booster and self.sums == 1 else self._places(predicted)

    def _read(self, table: Table, inputs: list[Signal]) -> TreeEnsemble:
        saved = _Saved(self.booster, self.rounds, with_categories=bool(self.category_inputs()))
        sizes, trees = saved.sizes("left_children"), len(saved.parts["left_children"])
        if trees == 0 or trees % (self.rounds * self.sums) or saved.has_vector_leaves:
            raise UnsupportedError("Feint reads XGBoost's gbtree and dart boosters, with one output for each tree.")
        if self.objective not in (*_LOGISTIC, *_SOFTMAX, *_UNLINKED):
            raise UnsupportedError(f"Feint cannot prove through XGBoost's {self.objective} objective.")
        shape = join_trees(sizes, saved.joined("left_children"), saved.joined("right_children"))
        left, right, missing_left = shape["left"], shape["right"], saved.joined("default_left") > 0
        conditions = saved.joined("split_conditions")  # a leaf's entry is its value
        subsets = _subsets(saved, shape["roots"], left)
        # XGBoost sends the listed categories right.
        listed = list(subsets)
        left[listed], right[listed], missing_left[listed] = right[listed], left[listed], ~missing_left[listed]
        weights = (
            np.repeat(np.array(self._json["weight_drop"][:trees], np.float32), sizes) if saved.has_tree_weights else 1
        )
        return TreeEnsemble(
            **shape,
            inputs=self._coded(table, inputs, subsets),
            input=saved.joined("split_indices"),
            threshold=under_float32(conditions),
            missing_left=missing_left,
            values=(conditions * weights)[:, None],
            subsets=subsets,
            link=self._link(),
            start=self._base_margins(),
            output=np.arange(trees) // (trees // (self.rounds * self.sums)) % self.sums,
            dtype=np.float32,
        )

    @cached_property
    def _json(self) -> dict[str, Any]:
        """For the few parts that the binary model does not hold as plain arrays."""
        booster = json.loads(self.booster.save_raw("json"))["learner"]["gradient_booster"]
        return booster | booster.get("gbtree", booster)["model"]

    def _link(self) -> Link:
        if self.sums > 1:
            return Largest(self.sums, "logits", dtype=np.float32, by_probability=True)
        if self.needs_threshold and not self.gives_probabilities:
            return Margin()
        return Logistic(1.0 if self.gives_probabilities else None, np.float32)

    def _base_margins(self) -> np.ndarray:
        scores = np.array(self.config["learner_model_param"]["base_score"].strip("[]").split(","), dtype=np.float32)
        if self.objective in _LOGISTIC:
            score = np.clip(scores[0], np.float32(1e-6), np.float32(1) - np.float32(1e-6))
            scores[0] = -math.log(np.float32(1) / score - np.float32(1))
        return np.broadcast_to(scores, self.sums).astype(np.float64)

    def _coded(self, table: Table, inputs: list[Signal], subsets: dict[int, np.ndarray]) -> list[Signal]:
        positions = self.positions(table.source)
        if by_value := [j for j, position in enumerate(positions) if position in table.levels and table.is_frame]:
            stored = self._json.get("cats", {}).get("enc")
            for j in by_value:
                # A model that stores no categories reads the column's own codes.
                own = table.levels[positions[j]]
                known = _categories(stored[j], own, table.names[positions[j]]) if stored else own
                # XGBoost 3.2 takes some unknown names for the known one that follows them in the alphabet.
                inputs[j] = inputs[j].then(coded_by_value(known, UNDEFINED if stored else len(own), bool(stored)))
        missing = np.array([np.nan if self.is_booster else self.model.missing], dtype=np.float32)
        if not np.isnan(missing[0]):
            marker = blanking(np.nextafter(under_float32(missing)[0], np.inf), through_float32(missing)[0])
            inputs = [signal.then(marker) for signal in inputs]
        if table.is_sparse:
            if (table.source.data == 0).any():
                raise UnsupportedError(
                    "XGBoost reads a sparse matrix's stored zeros as zeros, and its absent entries as missing. "
                    "For a proof, call eliminate_zeros() on it, or make it dense with NaN for what is missing."
                )
            if any(isinstance(step, Fill) and step.value == 0 for signal in inputs for step in signal.steps):
                raise UnsupportedError(
                    "An imputer stores zeros in a sparse matrix, which XGBoost tells from absent entries. For a proof, "
                    "make the rows dense."
                )
            absent = blanking(0.0, 0.0)
            inputs = [signal.then(absent) for signal in inputs]
        codes = np.unique(np.concatenate([[], *subsets.values()]))
        truncated = Recode(_as_code, under_float32(np.append(codes, codes + 1)))
        for j in set(self.category_inputs()) - set(by_value):
            inputs[j] = inputs[j].then(truncated)
        return inputs


def _as_code(numbers: np.ndarray) -> np.ndarray:
    numbers = np.clip(numbers, -1, 2.0**30).astype(np.float32).astype(np.float64)
    return np.where(numbers < 0, -1, np.trunc(numbers))


class _Saved:
    """The trees' arrays in XGBoost's binary model, which is several times faster to read than its JSON."""

    def __init__(self, booster: xgboost.Booster, rounds: int, with_categories: bool) -> None:
        data = bytes(booster.save_raw("ubj"))
        self.has_vector_leaves = re.search(rb"size_leaf_vectorSL\0{7}(?!\x01[01])", data) is not None
        self.has_tree_weights = b"\0\x0bweight_drop[" in data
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


def _stored_categories(stored: dict[str, Any]) -> list[Any] | None:
    if "offsets" not in stored:
        return stored["values"]
    text = _stored_bytes(stored)
    counts_bytes = tuple(map(int, re.findall(r"\d+", xgboost.__version__)[:2])) >= (3, 4)
    is_whole = counts_bytes or "utf8_bytes" in stored or text.isascii()
    return (
        [text[start:end].decode(errors="replace") for start, end in pairwise(stored["offsets"])] if is_whole else None
    )


def _stored_bytes(stored: dict[str, Any]) -> bytes:
    return np.array(stored.get("utf8_bytes", stored.get("values")), dtype=np.int64).astype(np.uint8).tobytes()


def _categories(stored: dict[str, Any], own: tuple[Any, ...], column: Any) -> Any:
    if (known := _stored_categories(stored)) is not None:
        return known
    text, offsets = _stored_bytes(stored), stored["offsets"]
    # XGBoost 3.2 counts characters but stores bytes, which garbles every name after one that is not ASCII.
    names = [str(name) for name in own]
    if np.cumsum([0, *map(len, names)]).tolist() == offsets and "".join(names).encode().startswith(text):
        return own
    raise UnsupportedError(
        f"XGBoost garbles category names that are not ASCII, so column {column!r} must have exactly the "
        f"categories of training, in the same order. It has {listing(own)}."
    )
