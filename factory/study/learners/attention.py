"""Attention, by the quickest route for the device."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from factory.study.learners.attention_kernels import TILE, Scratch, attend, attend_backward
from factory.study.learners.runtime import as_cells, suits_kernels
from factory.study.learners.vectors import LANES

KEY_STEP = 16  # oneDNN compiles and keeps a product for each shape, so the tokens that are projected are rounded up


class Attention(nn.Module):
    """Multi-head attention along `length` in [N, length, ..., width]. Only the first `n_keys` tokens are read."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.size = heads, width // heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width, bias=False) for _ in range(4))

    def forward(self, tokens: Tensor, n_keys: int | None = None) -> Tensor:
        n_keys = tokens.shape[1] if n_keys is None else n_keys
        if not 0 < n_keys <= tokens.shape[1]:  # the kernels check no bounds
            raise ValueError(f"cannot attend to the first {n_keys} of {tokens.shape[1]} tokens")
        read = tokens[:, : n_keys + -n_keys % KEY_STEP].contiguous()
        # The axes after `length` count as more heads, so attention down a table's columns needs no transpose.
        query, key, value = [
            part.flatten(2).unflatten(2, (-1, self.size))
            for part in (self.query(tokens), self.key(read), self.value(read))
        ]
        if suits_kernels(query):
            mixed = CpuAttention.apply(query, key, value, n_keys)
        else:
            parts = query, key[:, :n_keys], value[:, :n_keys]
            mixed = F.scaled_dot_product_attention(*(part.transpose(1, 2) for part in parts)).transpose(1, 2)
        return self.out(mixed.reshape(tokens.shape))


class CpuAttention(torch.autograd.Function):
    """Attention on [N, length, heads, size], on one thread. For small heads it takes half of PyTorch's time."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, n_keys: int) -> Tensor:
        output = torch.empty_like(query)
        attend(n_keys, _scratch(key), *map(as_cells, (query, key, value, output)))
        ctx.save_for_backward(query, key, value)
        ctx.n_keys = n_keys
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs = ctx.saved_tensors
        gradients = tuple(map(torch.zeros_like, inputs))
        attend_backward(ctx.n_keys, _scratch(inputs[1]), *map(as_cells, (*inputs, gradient.contiguous(), *gradients)))
        return *gradients, None


def _scratch(key: Tensor) -> Scratch:
    """From PyTorch, whose arrays start on a cache line."""
    keys, size = key.shape[1] + -key.shape[1] % TILE, key.shape[3]
    shapes = [(keys, size)] * 4 + [(keys, LANES)] * 2 + [(LANES, size)] * 2 + [(size, LANES)]
    return Scratch(*(key.new_zeros(shape, dtype=torch.float32).numpy() for shape in shapes))
