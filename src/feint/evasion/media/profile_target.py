"""A detector of traces or payloads at the user's threshold, under a threat whose only move is to lengthen an item."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feint.core.errors import FeintError, ThreatError, UnsupportedError
from feint.core.threat import Threat
from feint.core.validation import number
from feint.detectors.normal_profile import NormalProfile
from feint.models.known import why_unknown


class ProfileTarget:
    """Subclasses write `holds`."""

    def __init__(
        self, model: Any, threat: Threat, positive: Any, benign: Any, threshold: float | None, items: Sequence[Any] = ()
    ) -> None:
        self.model: Any = getattr(model, "best_estimator_", model)
        self._called = model  # a search of the user's own may answer otherwise than its best detector
        if not isinstance(self.model, NormalProfile):
            raise UnsupportedError(
                f"Feint cannot attack traces or payloads through a {type(self.model).__name__}. Pass the detector "
                "from feint.detectors itself, and the items as it reads them."
            )
        self.model.check_fitted()
        if positive not in (None, 1) or benign not in (None, 0):
            raise FeintError("This detector's alarm is class 1, and normal is class 0. Leave out positive and benign.")
        for part in ("features", "default", "rules", "words"):
            if getattr(threat, part) != getattr(Threat(), part):
                raise ThreatError(
                    f"A detector of {self.model.medium} has no columns or words. Leave out the threat's {part}."
                )
        if threat.norm not in ("l0", "l1"):
            raise ThreatError(f"The cost is a count of what is added, which is no {threat.norm} norm. Use l1.")
        self.threshold = (
            self.model.threshold_ if threshold is None else number("threshold", threshold, error=FeintError)
        )
        self._own_threshold = threshold is None

    def why_unknown(self) -> str | None:
        return why_unknown([self._called, self.model])

    def flags(self, items: Sequence[Any]) -> np.ndarray:
        return self._called.predict(items) == 1 if self._own_threshold else self.suspicion(items) >= self.threshold

    def suspicion(self, items: Sequence[Any]) -> np.ndarray:
        return self._called.decision_function(items)

    def cost(self, before: Any, after: Any) -> float:
        before, after = self.model.read(before), self.model.read(after)
        return float(len(after) - len(before)) if self.holds(before, after) else np.inf

    def holds(self, before: Any, after: Any) -> bool:
        """Whether the longer item still carries the original."""
        raise NotImplementedError

    def columns(self, items: Sequence[Any], best: Sequence[Any]) -> dict[str, Any]:
        return {"length": [len(item) for item in items]}
