"""A linear map of each row's soft membership of some clusters."""

import numpy as np

from factory.prior.draws import Floats
from factory.prior.graph.activations import softmax
from factory.prior.graph.chunks import in_chunks
from factory.prior.graph.distances import powered_distances
from factory.prior.graph.functions.base import NodeFunction
from factory.prior.graph.matrices import Matrices
from factory.prior.graph.sampler import Sampler
from factory.prior.knobs import Span, integer_span, span, uniform
from factory.prior.polynomials import exp, exp2, fused_kernel, log2
from factory.prior.registry import register


@register
class SoftClusters(NodeFunction):
    name = "graph_clusters"

    clusters: Span = integer_span(2, 256, default=(2, 16))
    clusters_per_output: float = uniform(0, 4, default=2)  # raises the most clusters of a wide node
    scatter: float = uniform(0, 10, default=1)  # of the centres, around support rows
    unevenness: Span = span(0, 3, default=(0, 1))  # the deviation of the clusters' log radii
    norm: Span = span(0.25, 8, default=(1, 4))  # p of the distance
    falloff: Span = span(0.25, 4, default=(1, 2))  # membership is exp(-(distance / radius)^falloff) / radius

    def apply(self, x: Floats, width: int, sampler: Sampler) -> Floats:
        most = max(self.clusters[1], int(self.clusters_per_output * width))
        count = sampler.log_integer("clusters", (self.clusters[0], most))
        centres = x.take(sampler.draws.below(sampler.fitting_rows(x), count), axis=1)
        centres += self.scatter * sampler.normal(len(x), count)
        log_radii = sampler.number("unevenness", self.unevenness) * sampler.normal(count)
        p, falloff = sampler.log_number("cluster_norm", self.norm), sampler.number("falloff", self.falloff)
        matrix = sampler.part(Matrices).draw(sampler, 1, width, count)[0]

        def of_chunk(chunk: Floats) -> Floats:
            return np.dot(matrix, softmax(_logits(powered_distances(chunk, centres, p), log_radii, p, falloff)))

        return in_chunks(of_chunk, x)


@fused_kernel
def _logits(powered: Floats, log_radii: Floats, p: float, falloff: float) -> Floats:
    exponent = np.float32(falloff / p)
    for cluster in range(len(powered)):
        log_radius = log_radii[cluster]
        scale = exp(np.float32(-falloff) * log_radius)
        for row in range(powered.shape[1]):
            powered[cluster, row] = -log_radius - scale * exp2(exponent * log2(powered[cluster, row]))
    return powered
