"""A function that is constant on each Voronoi cell of some support rows."""

from factory.prior.draws import Floats, Indices
from factory.prior.graph.chunks import in_chunks
from factory.prior.graph.distances import nearest
from factory.prior.graph.functions.base import NodeFunction
from factory.prior.graph.matrices import mix
from factory.prior.graph.sampler import Sampler
from factory.prior.knobs import Span, integer_span, span
from factory.prior.registry import register


@register
class Cells(NodeFunction):
    name = "graph_cells"

    cells: Span = integer_span(1, 1024, default=(2, 255))  # always fewer than the support rows
    norm: Span = span(0.25, 8, default=(0.5, 4))  # p of the distance; categorical columns use it too

    def apply(self, x: Floats, width: int, sampler: Sampler) -> Floats:
        most = min(self.cells[1], sampler.fitting_rows(x) - 1)
        centres, cell = self.divide(x, sampler.log_integer("cells", (self.cells[0], most)), sampler)
        return mix(centres, width, sampler).take(cell, axis=1)

    def divide(self, x: Floats, count: int, sampler: Sampler) -> tuple[Floats, Indices]:
        """Centres as [units, count], and each row's nearest."""
        centres = x.take(sampler.distinct(count, sampler.fitting_rows(x)), axis=1)
        p = sampler.log_number("cell_norm", self.norm)
        return centres, in_chunks(lambda chunk: nearest(chunk, centres, p), x)
