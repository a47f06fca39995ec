"""nanoTabPFN (Pfefferle et al., 2025): every cell is a token, and the label is one more column."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from factory.study.learners.attention import Attention
from factory.study.learners.blocks import Learner, mlp, norms, standardise


class NanoLayer(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.across, self.down = Attention(width, heads), Attention(width, heads)
        self.mlp, self.norms = mlp(width, hidden, width), norms(width, 3)

    def forward(self, cells: Tensor, n_support: int, labels_only: bool) -> Tensor:
        cells = self.norms[0](cells + self.across(cells.flatten(0, 1)).view_as(cells))
        cells = cells[:, :, -1:] if labels_only else cells
        cells = self.norms[1](cells + self.down(cells, n_support))
        return self.norms[2](cells + self.mlp(cells))


class NanoTabPFN(Learner):
    def __init__(self, layers: int, width: int, heads: int, hidden: int, max_classes: int) -> None:
        super().__init__()
        self.max_classes = max_classes
        self.embed_cells, self.embed_labels = nn.Linear(1, width), nn.Linear(1, width)
        self.layers = nn.ModuleList(NanoLayer(width, heads, hidden) for _ in range(layers))
        self.head = mlp(width, hidden, max_classes + 1)  # the last output serves regression

    def represent(self, x: Tensor, labels: Tensor) -> Iterator[Tensor]:
        n_support, known = labels.shape[1], labels.float()
        unknown = known.mean(1, keepdim=True).expand(-1, x.shape[1] - n_support)
        features = self.embed_cells(standardise(x, n_support)[..., None])
        target = self.embed_labels(torch.cat([known, unknown], dim=1)[..., None, None])
        cells = torch.cat([features, target], dim=2)  # [B, rows, features + 1, width]
        for layer in self.layers:
            cells = layer(cells, n_support, labels_only=layer is self.layers[-1])  # nothing reads its other columns
            yield cells[:, :, -1]

    def decode(self, rows: Tensor, labels: Tensor) -> Tensor:
        output = self.head(rows[:, labels.shape[1] :])
        return output[..., -1] if labels.is_floating_point() else output[..., :-1]
