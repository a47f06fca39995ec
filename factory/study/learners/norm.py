"""Layer normalisation. On a CPU, PyTorch's is made for wide rows, and spends most of a narrow one on setting up."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from factory.study.learners.runtime import as_cells, suits_kernels
from factory.study.learners.vectors import (
    LANES,
    Cells,
    add,
    divide,
    inlined_kernel,
    load,
    multiply,
    multiply_add,
    spread,
    square_root,
    store,
    subtract,
    sum_lanes,
    whole_kernel,
)

EPSILON = 1e-5  # PyTorch's default


class LayerNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        if input.shape[-1:] != self.normalized_shape or not suits_kernels(input):
            return super().forward(input)
        rows = input.reshape(-1, input.shape[-1]).contiguous()
        return CpuLayerNorm.apply(rows, torch.stack([self.weight, self.bias]).float()).view_as(input)


class CpuLayerNorm(torch.autograd.Function):
    """On [rows, width], with the weight and the bias as the two rows of `affine`."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, affine: Tensor) -> Tensor:
        output = torch.empty_like(rows)
        _normalise(*map(as_cells, (rows, affine, output)))
        ctx.save_for_backward(rows, affine)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        rows, affine = ctx.saved_tensors
        d_rows, d_affine = torch.empty_like(rows), torch.zeros_like(affine)
        _normalise_backward(*map(as_cells, (rows, affine, gradient.contiguous(), d_rows, d_affine)))
        return d_rows, d_affine


@whole_kernel
def _normalise(rows: Cells, affine: Cells, output: Cells) -> None:
    for row in range(len(rows)):
        mean, scale = _moments(rows, row)
        for unit in range(0, rows.shape[1], LANES):
            z = multiply(subtract(load(rows, row, unit), mean), scale)
            store(output, row, unit, multiply_add(z, load(affine, 0, unit), load(affine, 1, unit)))


@whole_kernel
def _normalise_backward(rows: Cells, affine: Cells, d_output: Cells, d_rows: Cells, d_affine: Cells) -> None:
    share = spread(1 / rows.shape[1])
    for row in range(len(rows)):
        mean, scale = _moments(rows, row)
        level = slope = spread(0)  # the parts of z's gradient that normalising takes out
        for unit in range(0, rows.shape[1], LANES):
            z, gradient = multiply(subtract(load(rows, row, unit), mean), scale), load(d_output, row, unit)
            store(d_affine, 0, unit, multiply_add(gradient, z, load(d_affine, 0, unit)))
            store(d_affine, 1, unit, add(gradient, load(d_affine, 1, unit)))
            d_z = multiply(gradient, load(affine, 0, unit))
            level, slope = add(level, d_z), multiply_add(d_z, z, slope)
        level, slope = multiply(sum_lanes(level), share), multiply(sum_lanes(slope), share)
        for unit in range(0, rows.shape[1], LANES):
            z = multiply(subtract(load(rows, row, unit), mean), scale)
            d_z = multiply(load(d_output, row, unit), load(affine, 0, unit))
            store(d_rows, row, unit, multiply(subtract(d_z, multiply_add(z, slope, level)), scale))


@inlined_kernel
def _moments(rows: Cells, row: int) -> tuple[Any, Any]:
    """A row's mean, and 1 over its deviation."""
    share, total, squares = spread(1 / rows.shape[1]), spread(0), spread(0)
    for unit in range(0, rows.shape[1], LANES):
        total = add(total, load(rows, row, unit))
    mean = multiply(sum_lanes(total), share)
    for unit in range(0, rows.shape[1], LANES):
        distance = subtract(load(rows, row, unit), mean)
        squares = multiply_add(distance, distance, squares)
    return mean, divide(spread(1), square_root(multiply_add(sum_lanes(squares), share, spread(EPSILON))))
