"""Conditions on a summary's figures, such as `evasion.at_risk > 0.2`, that fail a build."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from feint.core.errors import FeintError, suggestion

if TYPE_CHECKING:
    from feint.core.record import Flaw

_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}
_FORM = re.compile(
    r"\s*(.*\S)\s*(?<![<>=!])(>=|<=|==|!=|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|inf)\s*(%?)\s*"
)
_SHARES = {"missed", "evaded", "proved_safe", "open", "at_risk", "success_rate", "false_positive_rate", "exact"}
_SHARES |= {"unsure"}
_OF_A_REPLICA = {"afr", "afr_auc", "afr_auc_copy", "afr_rows", "roc_auc"}
_SHARES |= _OF_A_REPLICA - {"afr_rows"}
_OTHERS = {"rows", "afr_rows", "benign_rows", "budget", "gain", "total", "utility", "utility_upper"}
_OTHERS |= {"median_cost", "median_cost_lower", "min_cost", "min_cost_lower"}
_EVASION = _SHARES | _OTHERS
_OF_POISON = {"added_error", "added_missed", "added_false_positive_rate", "defended_added_error", "clean_error"}
_OF_POISON |= {
    "backdoor_success",
    "backdoor_success_clean",
    "breaking_fraction",
    "defended_added_false_positive_rate",
    "defended_added_missed",
    "defended_backdoor_success",
    "fraction",
    "largest_fraction",
    "suspicious",
    "tolerance",
}
_SHARES |= _OF_POISON
_OF_MEMBERSHIP = {"tpr_at_1pct", "tpr_at_0_1pct", "auc"}
_SHARES |= _OF_MEMBERSHIP
_MEASURES = {
    "evasion": _EVASION,
    "poisoning": _OF_POISON | {"rows", "seeds", "retuned"},
    "privacy": _OF_MEMBERSHIP | {"members", "non_members", "shadows", "leaks", "shifted"},
}
_NEEDS = {
    **dict.fromkeys(["evaded", "proved_safe", "open", "at_risk", "success_rate", "budget"], "a budget (--budget)"),
    **dict.fromkeys(["utility", "utility_upper", "gain"], "a budget or a gain (--budget, --gain)"),
    **dict.fromkeys(["median_cost", "median_cost_lower", "min_cost", "min_cost_lower"], "a row that the model catches"),
    "exact": "a row that the model catches",
    **dict.fromkeys(_OF_A_REPLICA, "the training data (--train), and a model that holds its recipe"),
    **dict.fromkeys(["false_positive_rate", "added_false_positive_rate"], "benign rows"),
    "tpr_at_1pct": "at least 100 distinct audited rows that are not training rows",
    "tpr_at_0_1pct": "at least 1,000 distinct audited rows that are not training rows",
    **dict.fromkeys(["backdoor_success", "defended_backdoor_success"], "a threat that leaves room for a trigger"),
}


@dataclass(frozen=True)
class Gate:
    text: str
    key: str
    comparison: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> Self:
        """A key that no run has is refused here, before any time is spent."""
        if not (parts := _FORM.fullmatch(text)):
            raise FeintError(
                f'Cannot read the condition {text!r}. Write a key, a comparison and a number: "evasion.at_risk > 0.2".'
            )
        gate = cls(text.strip(), parts[1], parts[2], float(parts[3]) / (100 if parts[4] else 1))
        if gate.measure not in _MEASURES.get(gate.section, ()):
            keys = [f"{section}.{name}" for section, names in _MEASURES.items() for name in sorted(names)]
            raise FeintError(f"The condition {text!r} names an unknown key. {suggestion(gate.key, keys)}")
        if (
            gate.measure in _SHARES
            and abs(gate.limit) > 1
            and (gate.measure, gate.limit) != ("breaking_fraction", math.inf)
        ):
            raise FeintError(f"In {text!r}, {gate.measure} is a share from 0 to 1. Write a fifth as 0.2 or 20%.")
        return gate

    @property
    def section(self) -> str:
        return re.sub(r"^(baseline|change)\.", "", self.key).partition(".")[0]

    @property
    def measure(self) -> str:
        return re.sub(r"_ci_(low|high)$", "", self.key.rpartition(".")[2])

    def holds(self, figures: dict[str, float]) -> bool:
        """A figure that is absent is an error, so that no gate passes for want of one."""
        figures = {key: value for key, value in figures.items() if not math.isnan(value)}
        if self.key not in figures:
            lacking = self.measure in _NEEDS and f"{self.section}.{self.measure}" not in figures
            hint = f"It needs {_NEEDS[self.measure]}." if lacking else suggestion(self.key, figures)
            if figures and not any(key.startswith(f"{self.section}.") for key in figures):
                hint = f"The section on {self.section} did not run. To be told why, add --only {self.section}."
            raise FeintError(f"The condition {self.text!r} cannot be checked: this run has no {self.key}. {hint}")
        tried = figures.get(self.key.replace("breaking_fraction", "largest_fraction"), 1)
        if self.measure == "breaking_fraction" and tried < self.limit < figures[self.key] == math.inf:
            raise FeintError(
                f"The condition {self.text!r} cannot be checked: only up to {tried:g} was tried. Add a --fraction."
            )
        return _COMPARISONS[self.comparison](figures[self.key], self.limit)

    def refuse_flawed(self, flaws: Sequence["Flaw"], baseline: Sequence["Flaw"] = ()) -> None:
        """A condition that does not hold passes only on sound runs. `baseline` has the flaws of a comparison's."""
        read = {"baseline": baseline, "change": [*flaws, *baseline]}.get(self.key.partition(".")[0], flaws)
        for flaw in read:
            if self.section in flaw.sections and self.measure not in flaw.spared:
                raise FeintError(f"The condition {self.text!r} cannot pass. {flaw.why}")
