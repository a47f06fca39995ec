"""The small learner: it reads a table cell by cell, then row by row, and lets the support rows vote."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from factory.study.learners.attention import Attention
from factory.study.learners.blocks import Learner, mlp, norms, standardise

GROUP = 3  # a cell is embedded with its next two neighbours, so that like columns can be told apart
LABEL_SCALE = 0.1  # larger label embeddings drown the cells, and learning starts late


class CellLayer(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.down, self.across = Attention(width, heads), Attention(width, heads)
        self.mlp, self.norms = mlp(width, hidden, width), norms(width, 3)

    def forward(self, cells: Tensor, n_support: int) -> Tensor:
        cells = cells + self.down(self.norms[0](cells), n_support)
        cells = cells + self.across(self.norms[1](cells).flatten(0, 1)).view_as(cells)
        return cells + self.mlp(self.norms[2](cells))


class RowLayer(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.down, self.mlp, self.norms = Attention(width, heads), mlp(width, hidden, width), norms(width, 2)

    def forward(self, rows: Tensor, n_support: int) -> Tensor:
        rows = rows + self.down(self.norms[0](rows), n_support)
        return rows + self.mlp(self.norms[1](rows))


class QuickLearner(Learner):
    """Half of the layers work on cells. The others work on rows, at twice the width."""

    def __init__(self, layers: int, width: int, heads: int, hidden: int, max_classes: int) -> None:
        super().__init__()
        self.max_classes, self.n_cell_layers = max_classes, layers // 2
        self.embed_cells = nn.Linear(GROUP, width)
        self.class_vectors = nn.Parameter(LABEL_SCALE * torch.randn(max_classes, width))
        self.target_vectors = nn.Parameter(LABEL_SCALE * torch.randn(2, width))  # a slope, and a mark for support rows
        self.layers = nn.ModuleList(
            CellLayer(width, heads, hidden) if depth < self.n_cell_layers else RowLayer(2 * width, heads, 2 * hidden)
            for depth in range(layers)
        )
        self.widen = nn.Linear(width, 2 * width)
        self.project = nn.Sequential(nn.LayerNorm(2 * width), nn.Linear(2 * width, 2 * width, bias=False))
        self.correction = nn.Parameter(torch.zeros(2 * width))  # lets a regression leave the support's range

    def represent(self, x: Tensor, labels: Tensor) -> Iterator[Tensor]:
        n_support = labels.shape[1]
        values = standardise(x, n_support).asinh()
        cells = self.embed_cells(torch.stack([values.roll(-shift, 2) for shift in range(GROUP)], dim=-1))
        known = F.pad(self._embed_labels(labels), (0, 0, 0, x.shape[1] - n_support))
        cells = cells + known[:, :, None].to(cells.dtype)  # [B, rows, features, width]
        for layer in self.layers[: self.n_cell_layers]:
            cells = layer(cells, n_support)
            rows = cells.mean(2)
            yield rows
        rows = self.widen(rows)
        for layer in self.layers[self.n_cell_layers :]:
            rows = layer(rows, n_support)
            yield rows

    def decode(self, rows: Tensor, labels: Tensor) -> Tensor:
        projected = self.project(rows)  # one projection for both sides: like rows attract from the first step
        support, queries = projected.tensor_split([labels.shape[1]], dim=1)
        votes = (queries @ support.mT * projected.shape[-1] ** -0.5).softmax(-1)
        if labels.is_floating_point():
            return (votes @ labels[..., None]).squeeze(-1) + queries @ self.correction
        return (votes @ F.one_hot(labels, self.max_classes).float() + 1e-6).log()

    def _embed_labels(self, labels: Tensor) -> Tensor:
        if labels.is_floating_point():
            return labels[..., None] * self.target_vectors[0] + self.target_vectors[1]
        return F.embedding(labels, self.class_vectors)
