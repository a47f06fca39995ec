"""A linear map."""

from factory.prior.draws import Floats
from factory.prior.graph.functions.base import NodeFunction
from factory.prior.graph.matrices import mix
from factory.prior.graph.sampler import Sampler
from factory.prior.registry import register


@register
class Linear(NodeFunction):
    name = "graph_linear"
    fitted = False

    def apply(self, x: Floats, width: int, sampler: Sampler) -> Floats:
        return mix(x, width, sampler)
