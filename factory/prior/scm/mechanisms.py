"""The mechanisms by name."""

from factory.prior.scm.conv import Conv
from factory.prior.scm.gp import Gp
from factory.prior.scm.mlp import Mlp
from factory.prior.scm.model import Mechanism
from factory.prior.scm.tree import Tree
from factory.prior.scm.var import Var

MECHANISMS: dict[str, type[Mechanism]] = {kind.name: kind for kind in (Mlp, Tree, Conv, Gp, Var)}
