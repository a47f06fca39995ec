"""The product of two simple functions."""

from factory.prior.draws import Floats
from factory.prior.graph.functions.base import NodeFunction
from factory.prior.graph.functions.cells import Cells
from factory.prior.graph.functions.gp import FourierGp
from factory.prior.graph.functions.linear import Linear
from factory.prior.graph.functions.quadratic import Quadratic
from factory.prior.graph.functions.trees import Trees
from factory.prior.graph.sampler import Sampler
from factory.prior.knobs import mixture
from factory.prior.registry import register

SIMPLE_FUNCTIONS: dict[str, type[NodeFunction]] = {
    "linear": Linear,
    "quadratic": Quadratic,
    "trees": Trees,
    "cells": Cells,
    "gp": FourierGp,
}


@register
class Product(NodeFunction):
    name = "graph_product"

    factors: dict[str, float] = mixture(*SIMPLE_FUNCTIONS, default=dict.fromkeys(SIMPLE_FUNCTIONS, 1))

    def apply(self, x: Floats, width: int, sampler: Sampler) -> Floats:
        first, second = (sampler.part(SIMPLE_FUNCTIONS[sampler.choose("factor", self.factors)]) for _ in range(2))
        return first.apply(x, width, sampler) * second.apply(x, width, sampler)
