"""Attention, by the quickest route for the device and the lengths at hand."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MAX_SCORES = 2**16  # of one head; past it, keeping the scores for the backward pass takes too much memory
FEW_TOKENS = 48  # times heads; up to here one product for all heads beats a tiny product for each
KEY_STEP = 16  # oneDNN compiles and keeps a kernel for each shape, so key counts are rounded up and masked


class Attention(nn.Module):
    """Multi-head attention along `length` in [..., length, width]. Only the first `n_keys` tokens are read."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.size = heads, width // heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width, bias=False) for _ in range(4))

    def forward(self, tokens: Tensor, n_keys: int | None = None) -> Tensor:
        sequences, length = tokens.flatten(0, -3), tokens.shape[-2]
        if tokens.device.type != "cpu" or length * (n_keys or length) > MAX_SCORES:
            mixed = self._fused(sequences, n_keys or length)
        elif n_keys is None and length * self.heads <= FEW_TOKENS:
            mixed = self._heads_together(sequences)
        else:
            mixed = self._heads_apart(sequences, n_keys or length)
        return self.out(mixed.reshape(tokens.shape))

    def _project(self, tokens: Tensor, n_keys: int) -> list[Tensor]:
        """Queries, keys and values, each [N, length, heads, size]."""
        read = tokens[:, :n_keys].contiguous()
        return [part.unflatten(-1, (self.heads, -1)) for part in (self.query(tokens), self.key(read), self.value(read))]

    def _fused(self, tokens: Tensor, n_keys: int) -> Tensor:
        dtype = torch.float32 if tokens.device.type == "cpu" else None  # a CPU's fused kernel is slower in bfloat16
        query, key, value = (part.transpose(1, 2).to(dtype=dtype) for part in self._project(tokens, n_keys))
        with torch.autocast("cpu", enabled=False):
            return F.scaled_dot_product_attention(query, key, value).transpose(1, 2)

    def _heads_together(self, tokens: Tensor) -> Tensor:
        query, key, value = (part.flatten(1, 2) for part in self._project(tokens, tokens.shape[1]))
        head = torch.arange(query.shape[1]) % self.heads
        return SmallAttention.apply(query, key, value, head[:, None] == head)

    def _heads_apart(self, tokens: Tensor, n_keys: int) -> Tensor:
        parts = self._project(tokens, n_keys + -n_keys % KEY_STEP)
        query, key, value = (part.transpose(1, 2).flatten(0, 1) for part in parts)
        mixed = SmallAttention.apply(query, key, value, torch.arange(key.shape[1]) < n_keys)
        return mixed.unflatten(0, (-1, self.heads)).transpose(1, 2)


class SmallAttention(torch.autograd.Function):
    """Attention on [N, length, size] for a CPU, where a softmax costs more than all of the products around it.

    The scores are only exponentiated. Their sums come from a product with ones, and divide the much smaller output.
    """

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, allowed: Tensor) -> Tensor:
        ctx.scale = query.shape[-1] ** -0.5
        ones = torch.ones_like(value)
        scaled = key * (ctx.scale / math.log(2))
        weights = torch.bmm(query, scaled.mT).exp2_().mul_(allowed.to(query.dtype))
        totals = torch.bmm(weights, ones)
        least, most = totals.aminmax()
        if not 1e-20 < least <= most < 1e20:  # rare, so subtracting the largest score is left until it is needed
            weights = torch.bmm(query, scaled.mT).masked_fill_(~allowed, -torch.inf)
            totals = torch.bmm(weights.sub_(weights.amax(-1, keepdim=True)).exp2_(), ones)
        output = torch.bmm(weights, value).div_(totals)
        ctx.save_for_backward(query, key, value, weights, totals, output, ones)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        query, key, value, weights, totals, output, ones = ctx.saved_tensors
        gradient = gradient / totals
        scores = torch.bmm(gradient * output, ones.mT)
        scores.baddbmm_(gradient, value.mT, beta=-ctx.scale, alpha=ctx.scale).mul_(weights)
        return torch.bmm(scores, key), torch.bmm(scores.mT, query), torch.bmm(weights.mT, gradient), None
