"""One update of a learner: Muon for the matrices of its layers, AdamW for the rest, under one schedule."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from factory.study.learners import Learner
from factory.study.learners.runtime import mixed_precision
from factory.study.presets import Training

WARM_UP_STEPS = 50
MOMENTUM = 0.95


def rate_at(step: int, training: Training) -> float:
    """A linear warm-up, and a linear decay over the second half."""
    return training.rate * min((step + 1) / WARM_UP_STEPS, 1, 2 * (1 - step / training.steps))


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each of [N, short, long] close to 1, by Newton-Schulz steps."""
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    with mixed_precision(x.device):
        for _ in range(5):
            gram = x @ x.mT
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()


def _wide(matrix: Tensor) -> Tensor:
    return matrix.mT if matrix.shape[0] > matrix.shape[1] else matrix


class Optimiser:
    """`torch.optim.Muon` takes one matrix at a time, which is slow for small ones. This stacks those of one shape."""

    def __init__(self, model: Learner, training: Training) -> None:
        self.training, self.parameters = training, list(model.parameters())
        matrices = [p for p in model.layers.parameters() if p.ndim == 2 and training.optimiser == "muon"]
        self.stacks: dict[torch.Size, list[nn.Parameter]] = defaultdict(list)
        for matrix in matrices:
            self.stacks[_wide(matrix).shape].append(matrix)
        self.momenta = [stack[0].new_zeros(len(stack), *shape) for shape, stack in self.stacks.items()]
        others = [p for p in self.parameters if all(p is not matrix for matrix in matrices)]
        self.adamw = torch.optim.AdamW(others, weight_decay=0, fused=True)

    @torch.no_grad()
    def update(self, step: int) -> None:
        """Apply the gradients, and clear them."""
        nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=True)
        rate = self.adamw.param_groups[0]["lr"] = rate_at(step, self.training)
        self.adamw.step()
        for (shape, stack), momentum in zip(self.stacks.items(), self.momenta, strict=True):
            gradients = torch.stack([_wide(p.grad) for p in stack])  # type: ignore[arg-type]
            momentum.lerp_(gradients, 1 - MOMENTUM)
            updates = orthogonalise(gradients.lerp_(momentum, MOMENTUM))
            for matrix, update in zip(stack, updates, strict=True):
                # Scaled to the size of an AdamW update, so that both share one rate.
                _wide(matrix).sub_(update, alpha=rate * 0.2 * shape[1] ** 0.5)
        for parameter in self.parameters:
            parameter.grad = None

    def state_dict(self) -> dict[str, Any]:
        return {"adamw": self.adamw.state_dict(), "momenta": self.momenta}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.adamw.load_state_dict(state["adamw"])
        for momentum, saved in zip(self.momenta, state["momenta"], strict=True):
            momentum.copy_(saved)
