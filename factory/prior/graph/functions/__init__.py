"""The eight kinds of function that map a node's parents to its units."""

from factory.prior.graph.functions.base import NodeFunction
from factory.prior.graph.functions.clusters import SoftClusters
from factory.prior.graph.functions.mlp import Mlp
from factory.prior.graph.functions.product import SIMPLE_FUNCTIONS, Product

FUNCTIONS: dict[str, type[NodeFunction]] = SIMPLE_FUNCTIONS | {"mlp": Mlp, "clusters": SoftClusters, "product": Product}
