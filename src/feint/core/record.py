"""An audit as plain data: all that `results.json` holds, and all that the report is drawn from."""

import json
import math
import zlib
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from feint.core.errors import DataError
from feint.core.masking import WITHHELD, masked
from feint.core.threat import Threat

FORMAT_VERSION = 1
SMALLEST_GROUP = 10
_FROM_THE_DATA = ("unit", "min", "max", "values")


def _revive(summary: dict[str, Any]) -> dict[str, Any]:
    """A summary holds only numbers and more summaries, so any text in it is an infinity."""
    return {
        key: _revive(value) if isinstance(value, dict) else float(value) if isinstance(value, str) else value
        for key, value in summary.items()
    }


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True)


class Rows(_Part):
    """One entry for each malicious row."""

    row: list[int]  # the position in the input
    index: list[int | str] | None  # the input's index, if it is not the positions
    status: list[str]
    lower: list[float]
    upper: list[float]
    queries: list[int]
    method: list[str]
    at_budget: list[Literal["missed", "evaded", "proved_safe", "open", ""]]
    unsure: list[float] | None = None  # for a filter with three verdicts: the cost found to reach that one


class Column(_Part):
    name: int | str
    dtype: str
    categories: list[Any] | None = None
    values: list[Any]  # None where missing
    nans: list[int] | None = None  # among Python objects: the missing values that are NaN, and not None


class Change(_Part):
    column: str
    before: Any
    after: Any
    cost: float


class Picture(_Part):
    """An image before and after, flattened."""

    shape: list[int]
    before: list[float | None]
    after: list[float | None]


class Showcase(_Part):
    """One evasion, chosen to be typical."""

    row: int
    cost: float
    exact: bool
    score_before: float | None
    score_after: float | None
    changes: list[Change]
    picture: Picture | None = None  # for an image, in place of the changes
    diff: list[tuple[Literal["kept", "deleted", "inserted"], str]] | None = None  # and for a text


class Examples(_Part):
    row: list[int]
    columns: list[Column]
    showcases: list[Showcase]


class Use(_Part):
    """How the cheapest evasions use one column."""

    column: str
    rows: int
    raised: int
    lowered: int
    by_a_hair: int


class Curves(_Part):
    """The clean ROC and precision-recall curves, thinned for drawing."""

    false_positive_rate: list[float]
    recall: list[float]
    precision: list[float]
    roc_auc: float
    average_precision: float


class FailureCurve(_Part):
    """The adversarial failure curve and the ROC curve, thinned for drawing."""

    false_positive_rate: list[float]
    afr: list[float]
    recall: list[float]
    notes: list[str]  # why its area may mislead


class Outcome(_Part):
    """Shares of the sampled rows, under a changed threat."""

    columns: list[str]
    proved_safe: float
    open: float
    cost_factor: float | None = None  # None if the columns were frozen


class Advice(_Part):
    rows: int
    budget: float
    baseline: Outcome
    frozen: list[Outcome]  # one column at a time
    plan: list[Outcome]  # each freezes one column more
    repriced: list[Outcome]


class Rung(_Part):
    """One level of access, on the ladder's rows."""

    access: str
    success: float  # the share that evades, within the budget if there is one
    median_cost: float
    queries: list[int]
    costs: list[float]  # the median, after each number of queries


class Ladder(_Part):
    rows: int
    rungs: list[Rung]  # from most access to least


class Evasion(_Part):
    rows: Rows
    examples: Examples | None  # None when redacted
    uses: list[Use]
    sample: int | None = None  # if examples, uses and hair_rows are of only so many rows: how many of those evade
    hair_rows: list[int]
    rule_breakers: list[int]
    curves: Curves | None
    advice: Advice | None
    ladder: Ladder | None = None
    failure_curve: FailureCurve | None = None


class Estimate(_Part):
    """A mean over seeds, with its 95% interval."""

    mean: float
    low: float
    high: float


class HarmCurve(_Part):
    """One poisoning attack. Each list has an entry for each fraction, or is empty if there is no such measure."""

    attack: str
    defended: bool
    has_trigger: bool
    fractions: list[float]
    added_error: list[Estimate]
    added_missed: list[Estimate] = []
    added_false_positive_rate: list[Estimate] = []
    success: list[Estimate] = []
    clean_success: list[Estimate] = []  # of the same rows, on the model with no poison


class Defended(_Part):
    """One defense against one attacker. A rise that was not measured is None."""

    defense: str
    attacker: Literal["naive", "adaptive"]
    poison_caught: float
    clean_lost: float
    added_error: float
    attack: str = "rehearsed"
    fraction: float | None = None  # None stands for the summary's
    added_missed: float | None = None
    added_false_positive_rate: float | None = None
    added_success: float | None = None


class Suspect(_Part):
    row: int  # the position among the training rows
    label: str = ""  # held by some stored results, and never shown
    suspicion: float


class Poisoning(_Part):
    training_rows: int
    trusted_rows: int
    strategy: str  # what the rehearsed attack chose
    defense: str | None  # the best, if any helped
    curves: list[HarmCurve]
    defenses: list[Defended]
    suspects: list[Suspect]
    breaking_attack: str | None = None  # the one that the summary's breaking_fraction is of


class LeakCurve(_Part):
    """One attack on membership: its ROC curve, thinned for drawing, and its figures under the summary's keys."""

    attack: str
    false_positive_rate: list[float]
    found: list[float]
    figures: dict[str, float]


class Exposed(_Part):
    row: int  # the position among the training rows
    score: float
    found_at_fpr: float


class Subgroup(_Part):
    """The training rows of one class or group."""

    kind: Literal["class", "group"]
    name: str
    non_members: int


class Privacy(_Part):
    attack: str  # the one that the summary is of
    curves: list[LeakCurve]
    exposed: list[Exposed]
    worst: dict[str, Subgroup] = {}  # by summary key, unless its figure is of all the rows

    @property
    def points(self) -> dict[str, tuple[list[float], list[float]]]:
        return {curve.attack: (curve.false_positive_rate, curve.found) for curve in self.curves}


class NotRun(_Part):
    what: str
    why: str


class Flaw(_Part):
    """A fault in the audit's inputs, for which no gate on these sections may pass."""

    why: str
    sections: list[str]
    spared: list[str] = []  # measures that it does not bear on


class Record(_Part):
    format_version: Literal[1] = 1
    versions: dict[str, str]
    hashes: dict[str, str | None]
    seed: int
    model: str
    data: str | None
    classes: list[Any]
    malicious: str  # what the report calls those rows
    goal: dict[Literal["positive", "benign"], Any]  # in the model's classes
    threshold: float | None
    threat: Annotated[dict[str, Any], AfterValidator(lambda settings: Threat.from_dict(settings).to_dict())]
    threat_inferred: bool
    threat_has_valid: bool
    features: dict[str, dict[str, Any]]  # what applied to each of the model's columns
    medium: Literal["table", "text"] = "table"
    effort: str = "standard"
    typed: dict[str, str] = {}  # the command's model, data, train, label, classes and threat, as far as given
    reading: list[tuple[str, str]] = []  # its options about the files, such as ("ignore", "id")
    by: str | None
    weight: str | None
    summary: Annotated[dict[str, Any], AfterValidator(_revive)]
    evasion: Evasion | None
    poisoning: Poisoning | None = None
    privacy: Privacy | None = None
    notes: list[str]
    not_run: list[NotRun]
    flaws: list[Flaw] = []
    common_labels: list[Any] = []  # those of so many rows that they point at none
    inferred_columns: list[str] = []  # whose unit, bounds or categories in the threat are the data's own
    threat_checksum: int | None = None  # set once those are withheld, so that two threats can still be compared

    def redacted(self) -> Self:
        """Without examples, the input's index, what was inferred from the rows, or labels and groups of few rows."""
        public = self.public_words()
        update: dict[str, Any] = {
            "notes": [masked(note, public) for note in self.notes],
            "not_run": [NotRun(what=each.what, why=masked(each.why, public)) for each in self.not_run],
            "flaws": [each.model_copy(update={"why": masked(each.why, public)}) for each in self.flaws],
            "classes": [label if label in public else WITHHELD for label in self.classes],
            **self._threat_withheld(),
        }
        if self.evasion:
            rows, figures = self.evasion.rows.model_copy(update={"index": None}), dict(self.summary["evasion"])
            if "by" in figures:
                figures["by"] = {name: each for name, each in figures["by"].items() if each["rows"] >= SMALLEST_GROUP}
            uses = [] if self.medium == "text" else self.evasion.uses  # a text's are its own words
            update["evasion"] = self.evasion.model_copy(update={"examples": None, "rows": rows, "uses": uses})
            update["summary"] = {**self.summary, "evasion": figures}
        if self.poisoning:
            unlabelled = [each.model_copy(update={"label": ""}) for each in self.poisoning.suspects]
            strategy = masked(self.poisoning.strategy, public)
            update["poisoning"] = self.poisoning.model_copy(update={"suspects": unlabelled, "strategy": strategy})
        return self.model_copy(update=update)

    def public_words(self) -> list[Any]:
        """What may be quoted without showing a row: the columns' names, the common labels, and what the user typed."""
        numbered = [-1, *range(len(self.classes))]
        typed = [*self.typed.values(), *(text for _, text in self.reading), self.malicious, *self.goal.values()]
        return [*self.features, *self.threat["features"], self.by, self.weight, *self.common_labels, *numbered, *typed]

    def features_checksum(self) -> int:
        """Of the threat's features. It is short, so that the settings cannot be found by trying them."""
        if self.threat_checksum is not None:
            return self.threat_checksum
        settings = json.dumps([self.threat["default"], self.threat["features"]], sort_keys=True, default=str)
        # Read as floats, 1 and 1.0 are one setting.
        return zlib.crc32(repr(json.loads(settings, parse_int=float)).encode()) % 2**16

    def _threat_withheld(self) -> dict[str, Any]:
        named = self.threat["features"]
        columns = {*self.features, *named} if self.threat_inferred else set(self.inferred_columns)
        if not columns:
            return {}

        def without(settings: dict[str, Any], inferred: bool = True) -> dict[str, Any]:
            return {key: value for key, value in settings.items() if not (inferred and key in _FROM_THE_DATA)}

        unnamed = columns - set(named)
        features = {
            key: without(settings, key in columns or any(fnmatchcase(column, key) for column in unnamed))
            for key, settings in named.items()
        }
        return {
            "threat": self.threat | {"default": without(self.threat["default"], bool(unnamed)), "features": features},
            "features": {
                name: without(settings) | {"withheld": True} if name in columns else settings
                for name, settings in self.features.items()
            },
            "threat_checksum": self.features_checksum(),
        }

    def to_json(self) -> str:
        return strict_json(self.model_dump())

    @classmethod
    def from_json(cls, text: bytes, source: object) -> Self:
        try:
            data = json.loads(text)
            if data["format_version"] > FORMAT_VERSION:
                raise DataError(f"{source} was written by a later Feint. Upgrade to read it.")
            return cls.model_validate(data)
        except RecursionError:
            raise DataError(f"{source} nests too deeply to be Feint's. Run the audit again.") from None
        except (json.JSONDecodeError, UnicodeError, ValidationError, KeyError, TypeError):
            raise DataError(f"{source} is damaged, or is not Feint's. Run the audit again.") from None


def strict_json(data: Any, indent: int | None = None) -> str:
    """JSON that any parser reads: infinity is "inf", and NaN is null."""
    return json.dumps(_finite(data), allow_nan=False, indent=indent, default=str)


def _finite(data: Any) -> Any:
    if isinstance(data, float):
        return data if math.isfinite(data) else None if math.isnan(data) else str(data)
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    return [_finite(value) for value in data] if isinstance(data, list | tuple) else data
