"""A model of texts, seen as a detector of a table with one column."""

from collections.abc import Sequence
from email.message import Message
from email.policy import compat32
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import DataError, ModelError, first_line
from feint.models.detector import Detector, unfitted
from feint.models.function import as_function
from feint.models.known import why_unknown
from feint.models.recipe import is_fitted, learner_of

COLUMN = "text"


def text_frame(messages: Sequence[Any]) -> pd.DataFrame:
    return pd.DataFrame({COLUMN: pd.Series(np.fromiter(messages, object, len(messages)), dtype=object)})


def check_messages(messages: Sequence[Any], name: str) -> None:
    for row, message in enumerate(messages):
        if not isinstance(message, str | bytes | Message):
            what = "blank" if message is None or isinstance(message, float) else f"a {type(message).__name__}"
            raise DataError(f"Row {row} of {name} is {what}. Give each message as text, bytes or an email message.")


def message_bytes(message: Any) -> bytes:
    if isinstance(message, Message):
        try:
            return message.as_bytes(policy=compat32.clone(max_line_length=0, mangle_from_=False))
        except UnicodeError:  # it was parsed from text that is not ASCII
            message = message.as_string(policy=compat32.clone(max_line_length=0, mangle_from_=False))
    return message.encode(errors="backslashreplace") if isinstance(message, str) else message


def text_detector(model: Any) -> Detector:
    if hasattr(model, "fit") and not is_fitted(model):
        raise unfitted(model)
    if not (hasattr(model, "classes_") and hasattr(model, "predict")):
        if not (callable(model) or hasattr(model, "predict")):
            raise ModelError(f"This {type(model).__name__} does not predict classes. Pass the whole detector.")
        function = as_function(model)
        function.export = lambda frame: frame[COLUMN].tolist()
        return function
    return _OfTexts(model, model.classes_, None, None)


def cutoffs(model: Any) -> tuple[float, float] | None:
    """Where a filter with three verdicts stops saying ham, and starts saying spam.

    One of an unknown class may ignore its cutoffs, so its `predict` judges.
    """
    last = learner_of(model)
    return (last.ham_cutoff_, last.spam_cutoff_) if is_mail_filter(model) and not why_unknown([model, last]) else None


def is_mail_filter(model: Any) -> bool:
    """Whether it reads bytes as mail, and its second class is spam."""
    return hasattr(learner_of(model), "ham_cutoff_")


class _OfTexts(Detector):
    @property
    def name(self) -> str:
        last = learner_of(self.model)
        return type(last).__name__ if last is self.model else f"Pipeline ending in {type(last).__name__}"

    def _scores(self, inputs: Any) -> np.ndarray:
        return super()._scores(inputs[COLUMN].tolist())

    def _decisions(self, inputs: Any) -> np.ndarray:
        return super()._decisions(inputs[COLUMN].tolist())

    def _explanation(self, error: Exception, inputs: Any) -> str:
        return f"on these texts: {first_line(error)[:300]}. Give messages of the kind that it was trained on."
