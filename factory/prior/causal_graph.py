"""The ground truth of a task: its causal graph, and the node that each column and the target came from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

UNKNOWN = -1


@dataclass
class CausalGraph:
    """A DAG whose nodes are vectors, such as the layers of an MLP. Parents come before their children.

    Args:
        nodes: What each node is, in a word.
        edges: (parent, child, the name of the mechanism).
        columns: The node that each column of the table is a unit of.
        target: The node that the target is a unit of.
    """

    nodes: list[str] = field(default_factory=list)
    edges: list[tuple[int, int, str]] = field(default_factory=list)
    columns: list[int] = field(default_factory=list)
    target: int = UNKNOWN

    @classmethod
    def chain(cls, nodes: list[str], mechanisms: list[str], columns: list[int], target: int) -> "CausalGraph":
        """Each node is the only parent of the next."""
        return cls(nodes, [(node, node + 1, name) for node, name in enumerate(mechanisms)], columns, target)

    def add_node(self, label: str, parents: Iterable[int] = (), mechanism: str = "") -> int:
        self.edges += [(parent, len(self.nodes), mechanism) for parent in dict.fromkeys(parents) if parent != UNKNOWN]
        self.nodes.append(label)
        return len(self.nodes) - 1

    def add_derived(self, module: str, columns: Any, sources: Any) -> None:
        """Record that each of `columns` was computed from the columns in its row of `sources`.

        Args:
            module: Labels the new nodes and their edges.
            columns: An array of column numbers.
            sources: An array of [columns, sources of each].
        """
        for column, own in zip(columns.tolist(), sources.tolist(), strict=True):
            self.columns[column] = self.add_node(module, [self.columns[source] for source in own], module)

    def add_effect(self, cause: int, mechanism: str, columns: Iterable[int] = (), target: bool = False) -> None:
        """Record that a node moved some columns, or the target. Their old nodes keep their other children.

        Args:
            cause: A node, from `columns`, `target` or `add_node`.
            mechanism: Labels its edges.
            columns: The numbers of the columns that it moved.
            target: Whether it moved the target.
        """
        moved: dict[int, int] = {}

        def after(node: int) -> int:
            if node not in moved:
                moved[node] = self.add_node("moved", [node], "identity")
                self.edges.append((cause, moved[node], mechanism))
            return moved[node]

        for column in columns:
            self.columns[column] = after(self.columns[column])
        if target:
            self.target = after(self.target)

    def record(self, order: list[int]) -> dict[str, Any]:
        """As plain data for ω, once the columns are put in `order`."""
        return vars(self) | {"columns": [self.columns[column] for column in order]}
