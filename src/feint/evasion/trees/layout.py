"""The arrays that pass between the compiled kernels. `grid` explains cells, views, slots and cuts."""

from typing import NamedTuple

import numpy as np


class Trees(NamedTuple):
    """The whole model, which scores a row with the library's own arithmetic."""

    view_start: np.ndarray  # by view: its first slot
    view_feature: np.ndarray
    slot_cell: np.ndarray
    roots: np.ndarray
    cut: np.ndarray  # by node
    children: np.ndarray  # at 2 * node + side; -1 below a leaf
    values: np.ndarray  # these five as in `TreeEnsemble`
    start: np.ndarray
    output: np.ndarray
    divisor: float
    single: bool  # whether sums are rounded to float32
    plus: np.ndarray  # these four as in `Boundary`
    minus: np.ndarray
    offset: np.ndarray
    soft: bool


class Problem(NamedTuple):
    """The part of the model that is still undecided for one row, renumbered to be small.

    A node's two edges are 2 * node and 2 * node + 1. An edge leads to a child, or to node 0 and a leaf value.
    Once restricted, children come before their parents, and a leaf is infinite where it is proved to be part
    of no evasion. The score is the sum of group 0, plus the largest sum of any other group.
    """

    feature_id: np.ndarray  # by feature: its number in the grid
    cell_start: np.ndarray
    cell_id: np.ndarray  # by cell: its number in the grid, ascending
    cost: np.ndarray  # by cell; infinite once ruled out
    view_start: np.ndarray
    view_feature: np.ndarray
    slot_cell: np.ndarray
    slot_view: np.ndarray
    roots: np.ndarray
    group: np.ndarray  # by tree, ascending
    cut: np.ndarray
    child: np.ndarray  # by edge
    leaf: np.ndarray  # by edge; 0 unless it ends in a leaf
    price: np.ndarray  # by edge: its Lagrange multiplier
    cheapest: np.ndarray  # by grid feature: the cheapest grid cell left
    constant: np.ndarray  # by group: the decided trees' leaves
    spent: float  # the decided features' costs


class Proof(NamedTuple):
    """A lower bound on a problem's score, and how each choice would raise it."""

    bound: float
    subtree: np.ndarray  # by node: its cheapest path, prices included
    excess: np.ndarray  # by cell: what choosing it adds to the bound
    share: np.ndarray  # by cell: how often the relaxation chooses it
    weight: np.ndarray  # by group
    rate: float  # the score that one unit of cost buys
    cutoff: float  # the cost limit that the bound assumes


class Task(NamedTuple):
    """What is the same for all rows."""

    additive: bool  # whether costs add up; if not, the largest counts
    squared: bool
    grain: float  # every total cost is a multiple of this, or it is 0
    budget: float
    limit: float  # for the score in the library's arithmetic
    aim: float  # these two as in `Whole`
    goal: float
    work: float
    seconds: float
