"""A quadratic form in some of the inputs and a constant, for each output."""

import numpy as np

from factory.prior.draws import Floats
from factory.prior.graph.chunks import in_chunks
from factory.prior.graph.functions.base import NodeFunction
from factory.prior.graph.matrices import Matrices
from factory.prior.graph.sampler import Sampler
from factory.prior.kernels import kernel
from factory.prior.knobs import integer
from factory.prior.registry import register


@register
class Quadratic(NodeFunction):
    name = "graph_quadratic"
    fitted = False

    inputs: int = integer(1, 64, default=20)  # the most that it reads

    def apply(self, x: Floats, width: int, sampler: Sampler) -> Floats:
        if len(x) > self.inputs:
            x = x.take(sampler.distinct(self.inputs, len(x)), axis=0)
        coefficients = _fold(sampler.part(Matrices).draw(sampler, width, len(x) + 1, len(x) + 1))
        return in_chunks(lambda chunk: np.dot(coefficients, _products(chunk)), x)


@kernel
def _fold(forms: Floats) -> Floats:
    """Each form's coefficient for each pair of terms, in the order of `_products`."""
    width, terms, _ = forms.shape
    coefficients = np.empty((width, terms * (terms + 1) // 2), np.float32)
    for output in range(width):
        pair = 0
        for first in range(terms):
            for second in range(first):
                coefficients[output, pair + second] = forms[output, first, second] + forms[output, second, first]
            coefficients[output, pair + first] = forms[output, first, first]
            pair += first + 1
    return coefficients


@kernel
def _products(x: Floats) -> Floats:
    """The product of each pair of terms. The terms are the units and then the constant 1."""
    units, rows = x.shape
    products = np.empty(((units + 1) * (units + 2) // 2, rows), np.float32)
    pair = 0
    for first in range(units + 1):
        for second in range(first + 1):
            for row in range(rows):
                left = x[first, row] if first < units else np.float32(1)
                products[pair, row] = left * x[second, row] if second < units else left
            pair += 1
    return products
