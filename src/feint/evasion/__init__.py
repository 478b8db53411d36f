"""Evasion: changing a row, within a threat, until the detector lets it pass."""

from feint.evasion.greedy_instance import GreedyInstance
from feint.evasion.greedy_model import GreedyModel
from feint.evasion.linear_exact import LinearExact
from feint.evasion.milp import Milp
from feint.evasion.tree_exact import TreeExact

# Exporting an attack enrols it in the catalog, in `feint list` and in the contract tests.
__all__ = ["GreedyInstance", "GreedyModel", "LinearExact", "Milp", "TreeExact"]
