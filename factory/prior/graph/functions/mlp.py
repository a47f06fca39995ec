"""A small neural network, which may begin and end with an activation."""

from factory.prior.draws import Floats
from factory.prior.graph.activations import Activations
from factory.prior.graph.functions.base import NodeFunction
from factory.prior.graph.matrices import mix
from factory.prior.graph.sampler import Sampler
from factory.prior.knobs import Span, fraction, integer_span
from factory.prior.registry import register


@register
class Mlp(NodeFunction):
    name = "graph_mlp"

    layers: Span = integer_span(1, 16, default=(1, 3))
    hidden: Span = integer_span(1, 512, default=(1, 127))
    activate_input: float = fraction(default=0.5)
    activate_output: float = fraction(default=0.5)

    def apply(self, x: Floats, width: int, sampler: Sampler) -> Floats:
        activate = sampler.part(Activations).on_layer
        hidden = sampler.log_integer("hidden", self.hidden)
        if sampler.flip("activate_input", self.activate_input):
            x = activate(x, sampler)
        for _ in range(sampler.log_integer("layers", self.layers) - 1):
            x = activate(mix(x, hidden, sampler), sampler)
        x = mix(x, width, sampler)
        return activate(x, sampler) if sampler.flip("activate_output", self.activate_output) else x
