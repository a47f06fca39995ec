"""The MLP, tree and convolution families: layers of one mechanism, with noise after each."""

import numpy as np

from factory.prior.knobs import Knobs, choice, integer
from factory.prior.scm.causes import draw_causes, observe
from factory.prior.scm.model import Mechanism, Model
from factory.prior.scm.readout import leading
from factory.prior.table import Table

TARGET_INPUTS = 12


class Layered(Knobs):
    # causal: features and target are units from anywhere. direct: the features are the causes, the target the output.
    wiring: str = choice("causal", "direct")
    layers: int = integer(1, 16)
    causes: int = integer(1, 64)
    width: int = integer(1, 256)  # layers grow past this where the features need more units

    def sample(self, model: Model, mechanism: Mechanism) -> Table:
        return (self._direct if self.wiring == "direct" else self._causal)(model, mechanism)

    def _direct(self, model: Model, mechanism: Mechanism) -> Table:
        causes = draw_causes(model.cause_kind, model.features, model.draws)
        units = leading(causes.units)[:TARGET_INPUTS]
        for _ in range(self.layers):
            units = model.settle(mechanism(units, self.width, model.draws))
        return Table(causes.values, model.draws.weights(self.width) @ units, model.draws.n_support, causes.types)

    def _causal(self, model: Model, mechanism: Mechanism) -> Table:
        draws = model.draws
        causes = draw_causes(model.cause_kind, self.causes, draws)
        width = max(self.width, -(-(model.features + 1) // self.layers))
        layers = [causes.units]
        for _ in range(self.layers):
            layers.append(model.settle(mechanism(layers[-1], width, draws)))
        target = self.causes + int(draws.rng.random() * self.layers * width)
        # Units near the target's layer are likelier to be observed, so that a narrow table still bears on it.
        depth = np.repeat(np.arange(self.layers + 1), [len(layer) for layer in layers])
        remoteness = np.abs(depth - depth[target] + 0.5) + 2.5 * draws.rng.random(len(depth))
        remoteness[target] = np.inf
        return observe(causes, layers[1:], remoteness.argsort()[: model.features], target, draws.n_support)
