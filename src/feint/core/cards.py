"""Cards place each method in the taxonomies of Barreno et al. and NIST AI 100-2."""

from dataclasses import dataclass
from typing import Literal, get_args

Access = Literal["none", "decisions", "scores", "model"]
"""What an attacker sees of the trained model, from least to most."""


@dataclass(frozen=True, kw_only=True)
class Card:
    """What a method does, what it needs, and where it comes from."""

    name: str
    summary: str
    family: Literal["evasion", "poisoning", "privacy"]
    influence: Literal["causative", "exploratory"]
    violation: Literal["integrity", "availability", "privacy"]
    specificity: Literal["targeted", "indiscriminate"]
    access: Access
    needs: tuple[Literal["trees", "linear", "trees or linear", "reference"], ...]
    proves: bool  # whether it raises lower bounds
    nist: str
    paper: str

    def works_with(self, access: Access) -> bool:
        levels = get_args(Access)
        return levels.index(access) >= levels.index(self.access)
