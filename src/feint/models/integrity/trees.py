"""What must hold of a tree in any library."""

from typing import Any

import numpy as np


class Damaged(Exception):
    """Says what is wrong. The loader adds the file's name and the remedy."""


def ensure(holds: Any, fault: str) -> None:
    if not holds:
        raise Damaged(fault)


def check_range(indices: Any, size: Any, what: str) -> None:
    indices = np.asarray(indices)
    ensure(((indices >= 0) & (indices < size)).all(), f"{what} is out of range")


def check_splits(nodes: int, left: Any, right: Any, features: Any, width: int) -> None:
    """The arrays have an entry for each split. No walk from node 0 can return if no node is reached in two ways."""
    children = np.concatenate([left, right]).astype(np.int64)
    ensure(nodes > 0, "a tree has no nodes")
    check_range(children, nodes, "a tree's child")
    ensure(np.bincount(np.append(children, 0)).max() == 1, "a tree has a cycle, or a node with two parents")
    check_range(features, width, "a tree's feature")
