"""What both learners share: their contract and their small parts."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from factory.study.learners.norm import LayerNorm


class Learner(nn.Module):
    """Predicts the query rows of tables x [B, rows, features] from the labels [B, n_support] of their first rows.

    Labels are class ids below `max_classes` (int64), or standardised targets (float32). A query row reads the support
    rows and itself, never another query.
    """

    max_classes: int
    layers: nn.ModuleList

    def represent(self, x: Tensor, labels: Tensor) -> Iterator[Tensor]:
        """After each layer, a vector for each row: [B, rows, width]."""
        raise NotImplementedError

    def decode(self, rows: Tensor, labels: Tensor) -> Tensor:
        """From the last layer's vectors, logits [B, queries, max_classes] or standardised targets [B, queries]."""
        raise NotImplementedError

    def forward(self, x: Tensor, labels: Tensor, n_classes: Tensor) -> Tensor:
        """As `decode`, with no weight on the classes from `n_classes` [B] up."""
        *_, rows = self.represent(x, labels)
        with torch.autocast(x.device.type, enabled=False):  # rounded outputs would tie in a ranking
            output = self.decode(rows.float(), labels)
        if labels.is_floating_point():
            return output
        absent = torch.arange(self.max_classes, device=x.device) >= n_classes[:, None, None]
        return output.masked_fill(absent, -torch.inf)


def standardise(values: Tensor, n_support: int) -> Tensor:
    """Scale [B, rows, ...] by the mean and deviation of its support rows. What is constant there becomes 0."""
    values = values.double()  # the square of a large float32 overflows
    deviation, mean = torch.std_mean(values[:, :n_support], dim=1, keepdim=True, correction=0)
    return torch.where(deviation > 0, (values - mean) / deviation, 0).clamp(-100, 100).float()


def mlp(width: int, hidden: int, out: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, out))


def norms(width: int, count: int) -> nn.ModuleList:
    return nn.ModuleList(LayerNorm(width) for _ in range(count))
