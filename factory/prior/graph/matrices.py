"""Random matrices of five kinds, whose rows have a length of 1."""

import numpy as np

from factory.prior.draws import Floats
from factory.prior.graph.activations import Activations
from factory.prior.graph.sampler import Sampler
from factory.prior.kernels import summing_kernel
from factory.prior.knobs import Knobs, Span, integer, integer_span, mixture, span
from factory.prior.polynomials import exp, fused_kernel
from factory.prior.registry import register

PLAIN_KINDS = ("gaussian", "weighted", "low_rank", "kernel")
KINDS = (*PLAIN_KINDS, "activated")
JITTER = 1e-6  # it gives a direction to a row that is all but zero
ACTIVATED_JITTER = 1e-3


@register
class Matrices(Knobs):
    name = "graph_matrices"

    kinds: dict[str, float] = mixture(*KINDS, default=dict.fromkeys(KINDS, 1))
    activated_kinds: dict[str, float] = mixture(*PLAIN_KINDS, default=dict.fromkeys(PLAIN_KINDS, 1))
    # A kernel matrix holds ±exp(-scale × distance) between points from a mixture of Gaussian clusters.
    kernel_scale: Span = span(0.001, 100, default=(0.1, 10))
    kernel_clusters: Span = integer_span(1, 64, default=(1, 15))
    kernel_dimensions: int = integer(1, 16, default=3)

    def draw(self, sampler: Sampler, count: int, outputs: int, inputs: int) -> Floats:
        """[count, outputs, inputs]: several matrices of one kind."""
        return self._of_kind(sampler.choose("matrix", self.kinds), sampler, count, outputs, inputs)

    def _of_kind(self, kind: str, sampler: Sampler, count: int, outputs: int, inputs: int) -> Floats:
        normal, jitter = sampler.normal(count, outputs, inputs), JITTER
        if kind == "gaussian":
            return _unit_rows(normal, normal, 0.0)
        if kind == "weighted":
            matrices = sampler.weights(count * outputs, inputs).reshape(normal.shape)
            matrices *= sampler.normal(*normal.shape)
            _unit_rows(matrices, matrices, 0.0)
        elif kind == "low_rank":
            rank = min(outputs, inputs)
            left = sampler.normal(count, outputs, rank) * sampler.weights(count, rank)[:, None]
            matrices = left @ sampler.normal(count, rank, inputs)
        elif kind == "kernel":
            matrices = self._kernel(sampler, count, outputs, inputs)
        else:
            plain = self._of_kind(sampler.choose("activated", self.activated_kinds), sampler, count, outputs, inputs)
            cells = sampler.part(Activations).on_matrices(plain.reshape(count, -1).T, sampler)
            matrices, jitter = np.ascontiguousarray(cells.T).reshape(normal.shape), ACTIVATED_JITTER
        return _unit_rows(matrices, normal, jitter)

    def _kernel(self, sampler: Sampler, count: int, outputs: int, inputs: int) -> Floats:
        clusters, dimensions = sampler.log_integer("kernel_clusters", self.kernel_clusters), self.kernel_dimensions
        points = _cluster_points(
            sampler.weights(1, clusters)[0],
            sampler.weights(clusters, dimensions),
            sampler.normal(clusters, dimensions + 1, dimensions),
            sampler.normal(clusters + 2),
            sampler.uniform(count, outputs + inputs),
            sampler.normal(count, outputs + inputs, dimensions),
        )
        scale = sampler.log_number("kernel_scale", self.kernel_scale)
        return _signed_laplace_kernel(points, scale, sampler.uniform(count, outputs, inputs))


def mix(x: Floats, width: int, sampler: Sampler) -> Floats:
    """[units, rows] through one random matrix, to [width, rows]."""
    return np.dot(sampler.part(Matrices).draw(sampler, 1, width, len(x))[0], x)


@summing_kernel
def _unit_rows(matrices: Floats, normal: Floats, jitter: float) -> Floats:
    for matrix in range(len(matrices)):
        for output in range(matrices.shape[1]):
            row, noise = matrices[matrix, output], normal[matrix, output]
            squares = np.float32(0)
            for cell in range(len(row)):
                row[cell] += np.float32(jitter) * noise[cell]
                squares += row[cell] * row[cell]
            scale = np.float32(1 / (np.sqrt(squares) + 1e-6))
            for cell in range(len(row)):
                row[cell] *= scale
    return matrices


@fused_kernel
def _cluster_points(
    shares: Floats, axis_weights: Floats, geometry: Floats, sizes: Floats, uniform: Floats, normal: Floats
) -> Floats:
    """[count, dimensions, points]. Each cluster's `geometry` is its axes and then its centre.

    The last two of the normal draws `sizes` are the mean and the deviation of the clusters' log sizes.
    """
    count, length, dimensions = normal.shape
    total = np.float32(0)
    for cluster in range(len(shares)):
        total += shares[cluster]
        shares[cluster] = total
        sizes[cluster] = exp(sizes[-1] + sizes[-2] * sizes[cluster])
    points = np.empty((count, dimensions, length), np.float32)
    for matrix in range(count):
        for point in range(length):
            cluster = 0
            for earlier in range(len(shares) - 1):
                cluster += shares[earlier] <= uniform[matrix, point] * total
            for dimension in range(dimensions):
                offset = np.float32(0)
                for axis in range(dimensions):
                    length_on_axis = axis_weights[cluster, axis] * normal[matrix, point, axis]
                    offset += geometry[cluster, axis, dimension] * length_on_axis
                points[matrix, dimension, point] = geometry[cluster, dimensions, dimension] + sizes[cluster] * offset
    return points


@fused_kernel
def _signed_laplace_kernel(points: Floats, scale: float, uniform: Floats) -> Floats:
    """Between each matrix's first points, one per output, and the rest, one per input."""
    count, outputs, inputs = uniform.shape
    cells = np.zeros(uniform.shape, np.float32)
    for matrix in range(count):
        for output in range(outputs):
            row, signs = cells[matrix, output], uniform[matrix, output]
            for dimension in range(points.shape[1]):
                here, others = points[matrix, dimension, output], points[matrix, dimension, outputs:]
                for cell in range(inputs):
                    row[cell] += (others[cell] - here) * (others[cell] - here)
            for cell in range(inputs):
                row[cell] = np.copysign(exp(np.float32(-scale) * np.sqrt(row[cell])), signs[cell] - np.float32(0.5))
    return cells
