"""The causal graph behind an episode, as its ω records it."""

import os
from collections import defaultdict
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from manifests.errors import ReleaseError

_COLUMN_WIDTH, _ROW_HEIGHT, _BOX_WIDTH, _BOX_HEIGHT, _MARGIN = 230, 64, 140, 42, 16
_COLUMNS_NAMED = 4  # in a box of the picture; the others are counted


class Edge(NamedTuple):
    parent: int
    child: int
    mechanism: str


@dataclass(frozen=True)
class GroundTruth:
    """A DAG whose nodes are vectors, such as the layers of an MLP. A notebook shows it as a picture.

    Attributes:
        nodes: What each node is: its kind of cause or aggregation, or the module that added it.
        edges: The functions from node to node.
        column_nodes: For each column of `x`, the node that it is a unit of.
        target_node: The node that the target is a unit of.
    """

    nodes: tuple[str, ...]
    edges: tuple[Edge, ...]
    column_nodes: tuple[int, ...]
    target_node: int

    @classmethod
    def from_omega(cls, omega: dict[str, Any], index: int) -> "GroundTruth":
        if not (graph := omega.get("causal_graph")):
            raise ReleaseError(
                f"episode {index} has no causal graph: outside generators record none, nor did prior version 2"
            )
        if omitted := graph.get("omits"):
            raise ReleaseError(
                f"the causal graph of episode {index} may not show what the module {omitted[0]} did: "
                "if it does, set keeps_graph = True on that module's class"
            )
        edges = tuple(Edge(*edge) for edge in graph["edges"])
        return cls(tuple(graph["nodes"]), edges, tuple(graph["columns"]), graph["target"])

    def parents(self, node: int) -> list[int]:
        return [edge.parent for edge in self.edges if edge.child == node]

    def columns_of(self, node: int) -> list[int]:
        return [column for column, own in enumerate(self.column_nodes) if own == node]

    def to_svg(self, path: str | os.PathLike[str] | None = None) -> str:
        """A picture, with causes on the left. Nodes with columns are blue, and the target's is orange.

        Args:
            path: A file to write it to as well.
        """
        places = self._places()
        width = max(x for x, _ in places) + _BOX_WIDTH + _MARGIN
        height = max(y for _, y in places) + _BOX_HEIGHT + _MARGIN
        svg = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
            'font-family="sans-serif" font-size="12" text-anchor="middle">'
            '<marker id="head" refX="8" refY="4" markerWidth="8" markerHeight="8" orient="auto">'
            '<path d="M0 0L8 4L0 8z" fill="#777"/></marker><rect width="100%" height="100%" fill="white"/>'
            + "".join(self._arrow(edge, places) for edge in self.edges)
            + "".join(self._box(node, *place) for node, place in enumerate(places))
            + "</svg>"
        )
        if path is not None:
            Path(path).write_text(svg, "utf-8")
        return svg

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def _places(self) -> list[tuple[int, int]]:
        """Each node stands one column right of its deepest parent, as level with its parents as there is room for."""
        depths = [0] * len(self.nodes)
        for parent, child, _ in sorted(self.edges, key=lambda edge: edge.child):
            depths[child] = max(depths[child], depths[parent] + 1)
        rows: list[int] = []
        taken: dict[int, set[int]] = defaultdict(set)  # the rows of each column that a box or an arrow fills
        for node, depth in enumerate(depths):
            parents = [parent for parent in self.parents(node) if parent < node]
            crossed = range(min((depths[parent] + 1 for parent in parents), default=depth), depth + 1)
            level = sum(rows[parent] for parent in parents) / max(len(parents), 1)
            free = (row for row in range(len(self.nodes)) if not any(row in taken[column] for column in crossed))
            rows.append(min(free, key=lambda row: abs(row - level)))
            for column in crossed:
                taken[column].add(rows[-1])
        return [(_MARGIN + _COLUMN_WIDTH * x, _MARGIN + _ROW_HEIGHT * y) for x, y in zip(depths, rows, strict=True)]

    def _arrow(self, edge: Edge, places: list[tuple[int, int]]) -> str:
        """It moves to its child's row in the first gap, and keeps to that row."""
        (left, top), (right, level) = places[edge.parent], places[edge.child]
        x, y, end = left + _BOX_WIDTH, top + _BOX_HEIGHT // 2, level + _BOX_HEIGHT // 2
        middle, turned = x + (_COLUMN_WIDTH - _BOX_WIDTH) // 2, left + _COLUMN_WIDTH - 10
        label = "" if edge.mechanism == self.nodes[edge.child] else edge.mechanism
        return (
            f'<path d="M{x} {y}C{middle} {y} {middle} {end} {turned} {end}H{right}" fill="none" stroke="#777" '
            f'marker-end="url(#head)"/><text x="{middle}" y="{(y + end) // 2 - 4}" font-size="10" fill="#555">'
            f"{escape(label)}</text>"
        )

    def _box(self, node: int, x: int, y: int) -> str:
        columns, is_target = [f"x{column}" for column in self.columns_of(node)], node == self.target_node
        more = len(columns) - _COLUMNS_NAMED
        shown = ["y"] * is_target + columns[:_COLUMNS_NAMED] + [f"+{more}"] * (more > 0)
        fill, centre = "#fdd9a8" if is_target else "#d3e5f7" if columns else "#eee", x + _BOX_WIDTH // 2
        return (
            f"<g><title>{' '.join(columns)}</title>"
            f'<rect x="{x}" y="{y}" width="{_BOX_WIDTH}" height="{_BOX_HEIGHT}" rx="6" fill="{fill}" stroke="#777"/>'
            f'<text x="{centre}" y="{y + 17}" font-weight="bold">{node}: {escape(self.nodes[node])}</text>'
            f'<text x="{centre}" y="{y + 33}" font-size="11">{" ".join(shown)}</text></g>'
        )
