"""What `feint.verify` returns."""

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEANINGS = {
    "holds": "it is proved that no input is unsafe",
    "violated": "an unsafe input was found, and replayed in ONNX Runtime",
    "unknown": "no unsafe input was found, and there is no proof that none exists",
}


@dataclass(frozen=True, repr=False, eq=False)
class VerificationResult:
    """A verdict on a property.

    Attributes:
        verdict: "holds", "violated" or "unknown".
        example: If violated, an unsafe input, flat and in the order of X_0, X_1 and so on.
        outputs: What ONNX Runtime makes of that.
        seconds: How long it took.
        notes: Why there can be no proof, if there cannot.
        is_vacuous: Whether no input meets the property's bounds, so that it holds of any network.
    """

    verdict: Literal["holds", "violated", "unknown"]
    example: np.ndarray | None
    outputs: np.ndarray | None
    seconds: float
    notes: list[str]
    is_vacuous: bool = False

    @property
    def meaning(self) -> str:
        return _MEANINGS[self.verdict]

    @property
    def table(self) -> pd.DataFrame:
        """The value of each of the property's variables in the example. It is empty if there is none."""
        sides = {} if self.example is None or self.outputs is None else {"X": self.example, "Y": self.outputs}
        values = {f"{side}_{i}": value for side, own in sides.items() for i, value in enumerate(own.tolist())}
        return pd.DataFrame({"value": pd.Series(values, dtype=float)})

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The example's outputs."""
        from feint.report.plots import pyplot_axes

        ax, outputs = ax or pyplot_axes(), self.table["value"].filter(like="Y_")
        ax.bar(outputs.index, outputs)
        ax.set_title(self.verdict)
        return ax

    def __repr__(self) -> str:
        return "\n".join([f"VerificationResult({self.verdict}: {self.meaning})", *self.notes])

    def _repr_html_(self) -> str:
        return f"<p>{escape(repr(self))}</p>{self.table.to_html(max_rows=12) if len(self.table) else ''}"
