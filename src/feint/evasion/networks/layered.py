"""A network behind its preprocessing, made ready for proofs about one table."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from feint.core.errors import UnsupportedError
from feint.core.limits import Limits
from feint.evasion.exact.acceptance import Acceptance
from feint.evasion.exact.partition import Partition
from feint.evasion.linear.terms import Terms
from feint.evasion.networks.graph import Graph, graph_of, with_ways
from feint.models.encoding import Encoding
from feint.models.forms import LinearModel
from feint.models.links import Boundary
from feint.models.network import Activation, Network
from feint.models.signals import NO_EDGES, Trace

_VALUES, _MOST_IN_A_PROGRAM = 2**21, 1000


@dataclass(frozen=True)
class Layered:
    network: Network
    bent: Partition  # of the columns that are bent or can be blanked or filled
    encoding: Encoding
    graphs: dict[tuple[Boundary, ...], Graph] = field(default_factory=dict)

    @classmethod
    def of(cls, network: Network, limits: Limits, accepts: Acceptance) -> Self:
        bent, blanked = set(Encoding(network.inputs, limits.table).bent), np.isfinite(limits.missing_cost)
        jumps = blanked | limits.fillable(limits.table.numbers).any(axis=0)
        used = [i for i, signal in enumerate(network.inputs) if signal.column in bent or jumps[signal.column]]
        partition = Partition.of(network, limits, accepts, dict.fromkeys(used, NO_EDGES))
        encoding = Encoding(network.inputs, partition.limits.table)
        for j in np.flatnonzero(blanked | np.isnan(limits.table.numbers).any(axis=0)).tolist():
            trace = Trace(limits.table.values(j, np.full(1, np.nan)))
            if any(np.isnan(trace.numbers(network.inputs[i])[0]) for i in encoding.by_column.get(j, ())):
                raise UnsupportedError(
                    f"Column {limits.table.names[j]!r} can be blank, and a network has no set answer to that. For a "
                    "proof, impute blanks in a Pipeline."
                )
        return cls(network, partition, encoding)

    @property
    def limits(self) -> Limits:
        return self.bent.limits

    @property
    def program_obstacle(self) -> str | None:
        """Why it does not fit in a mixed-integer program."""
        sizes = [len(layer.affine) for layer in self.network.layers]
        if any(layer.activation == Activation.SIGMOID for layer in self.network.layers):
            return "It needs a network of ReLUs, and this has a sigmoid or a tanh."
        if max(sum(sizes), len(self.network.inputs)) > _MOST_IN_A_PROGRAM:
            return f"It takes a network of at most {_MOST_IN_A_PROGRAM:,} neurons and inputs. Use branch-and-bound."
        try:
            self.terms  # noqa: B018
        except UnsupportedError as error:
            return str(error)
        return None

    @cached_property
    def terms(self) -> Terms:
        """Each input as a line in each cell, for the mixed-integer program."""
        network, count = self.network, len(self.network.inputs)
        inputs = LinearModel(inputs=network.inputs, link=network.link, weights=np.eye(count), start=np.zeros(count))
        return Terms.of(inputs, self.limits, self.bent.accepts)

    @property
    def partition(self) -> Partition:
        return self.terms.partition

    def sums(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = np.array_split(numbers, max(len(numbers) * int(self.network.edges[-1]) // _VALUES, 1))
        inputs, own = map(self.encoding.inputs, parts), self.encoding
        checked = [self.network.checked_sums(each, own.rounding * (np.abs(each) + own.size)) for each in inputs]
        return np.concatenate([sums for sums, _ in checked]), np.concatenate([error for _, error in checked])

    def graph(self, ways: list[Boundary]) -> Graph:
        """Its last neurons are at most 0 wherever the ways may be met. Only the latest is kept, as it can be large."""
        if (graph := self.graphs.get(tuple(ways))) is None:
            unit = np.eye(len(self.network.layers[-1].affine) + 1)[:, :-1]
            conditions = [(unit[list(w.plus)] - unit[list(w.minus)], w.limit + np.array(w.offset)) for w in ways]
            graph = graph_of(with_ways(self.network, conditions), self.encoding.rounding, self.encoding.size)
            self.graphs.clear()
            self.graphs[tuple(ways)] = graph
        return graph
