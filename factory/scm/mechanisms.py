"""The mechanisms by name."""

from factory.scm.conv import Conv
from factory.scm.gp import Gp
from factory.scm.mlp import Mlp
from factory.scm.model import Mechanism
from factory.scm.tree import Tree
from factory.scm.var import Var

MECHANISMS: dict[str, type[Mechanism]] = {kind.name: kind for kind in (Mlp, Tree, Conv, Gp, Var)}
