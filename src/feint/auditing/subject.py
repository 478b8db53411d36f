"""What every section of an audit is about, and what each hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feint.core.errors import ModelError
from feint.core.record import NotRun
from feint.core.threat import Threat
from feint.core.workers import Progress
from feint.models.classes import Classes
from feint.models.detector import Detector

Stages = Callable[[str, int], Progress]
"""Is told of each stage and its rows, and returns what to call as they finish."""


@dataclass(frozen=True)
class Subject:
    detector: Detector
    source: Any
    is_text: bool
    labels: np.ndarray  # in the user's words
    classes: Classes
    copies: np.ndarray  # by row: a number that it shares with the rows that are the same to the model
    threat: Threat
    train: tuple[Any, Any] | None
    threshold: float | None  # as given, and so is the rate
    fpr: float | None
    seed: int
    n_jobs: int
    stage: Stages


@dataclass(frozen=True)
class Section:
    part: Any = None  # of the record; None if the section did not run
    summary: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    not_run: list[NotRun] = field(default_factory=list)
    failure: ModelError | None = None  # if the model failed on the way, and the part is as far as the section got
