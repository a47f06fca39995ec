"""The MLP, tree and convolution families: layers of one mechanism, with noise after each."""

from typing import ClassVar

import numpy as np

from factory.prior.causal_graph import CausalGraph
from factory.prior.knobs import Knobs, choice, integer
from factory.prior.registry import register
from factory.prior.scm.causes import draw_causes, observe
from factory.prior.scm.model import Family, Model
from factory.prior.scm.readout import leading
from factory.prior.table import Table


@register
class Layered(Knobs):
    name = "layered"
    position = 1

    # causal: features and target are units from anywhere. direct: the features are the causes, the target the output.
    wiring: str = choice("causal", "direct", default={"causal": 65, "direct": 35})
    layers: int = integer(1, 16, default=(1, 3))
    causes: int = integer(1, 64, default=(2, 8))
    width: int = integer(1, 256, default=(3, 8))  # layers grow past this where the features need more units
    inputs: int = integer(1, 5000, default=12)  # the most features that a direct wiring reads

    def sample(self, model: Model, mechanism: str) -> Table:
        return (self._direct if self.wiring == "direct" else self._causal)(model, mechanism)

    def _direct(self, model: Model, mechanism: str) -> Table:
        causes = draw_causes(model, model.features)
        units = leading(causes.units, self.inputs)
        for _ in range(self.layers):
            units = model.add_noise(model.mechanism(mechanism)(units, self.width, model.draws))
        score = model.draws.weights(self.width) @ units
        nodes = ["causes", *["layer"] * self.layers]
        graph = CausalGraph.chain(nodes, [mechanism] * self.layers, [0] * model.features, self.layers)
        return Table(causes.values, score, model.draws.n_support, causes.types, graph=graph)

    def _causal(self, model: Model, mechanism: str) -> Table:
        draws = model.draws
        causes = draw_causes(model, self.causes)
        width = max(self.width, -(-(model.features + 1) // self.layers))
        layers = [causes.units]
        for _ in range(self.layers):
            layers.append(model.add_noise(model.mechanism(mechanism)(layers[-1], width, draws)))
        target = self.causes + int(draws.share() * self.layers * width)
        # Units near the target's layer are likelier to be observed, so that a narrow table still bears on it.
        depth = np.arange(self.layers + 1).repeat([self.causes] + [width] * self.layers)
        home = int(depth[target])
        remoteness = np.abs(depth - (home - 0.5)) + draws.between(0, 2.5, len(depth))[:, 0]
        remoteness[target] = np.inf
        features, nodes = remoteness.argsort()[: model.features], ["causes", *["layer"] * self.layers]
        graph = CausalGraph.chain(nodes, [mechanism] * self.layers, depth[features].tolist(), home)
        return observe(causes, layers[1:], features, target, draws.n_support, graph)


class LayeredFamily(Family):
    """Layers of the one mechanism that a subclass names, wired as `scm.layered` says."""

    mechanism: ClassVar[str]

    def sample(self, model: Model) -> Table:
        return model.part(Layered).sample(model, self.mechanism)
