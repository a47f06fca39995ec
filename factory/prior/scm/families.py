"""Draws a task's SCM: its family, and from that, features and a real-valued score."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from factory.prior.draws import Draws
from factory.prior.knobs import Knobs, choice, log_uniform, uniform
from factory.prior.scm import causes
from factory.prior.scm.clusters import Clusters
from factory.prior.scm.conv import Conv
from factory.prior.scm.gp import Gp
from factory.prior.scm.hybrid import Hybrid
from factory.prior.scm.layered import Layered
from factory.prior.scm.linear import mix
from factory.prior.scm.mechanisms import MECHANISMS
from factory.prior.scm.mlp import Mlp
from factory.prior.scm.model import Mechanism, Model, add_noise
from factory.prior.scm.readout import Readout, linear_target
from factory.prior.scm.tree import Tree
from factory.prior.scm.var import Var
from factory.prior.table import CONTINUOUS, Table

if TYPE_CHECKING:
    from factory.prior.omega import Omega

VAR_DRIVERS = 4
VAR_SPARSITY = 2.0


def _layers_of(mechanism: type[Mechanism]) -> Callable[[Model], Table]:
    return lambda model: model.omega.part(Layered).sample(model, model.omega.part(mechanism))


def _gp(model: Model) -> Table:
    """Every column is a draw from one process over a few hidden causes."""
    process, draws = model.omega.part(Gp), model.draws
    hidden = causes.draw_causes(model.cause_kind, process.dimensions, draws).units
    x = model.settle(process(hidden, model.features, draws))
    return Table(x, model.omega.part(Readout)(x, draws), draws.n_support)


def _var(model: Model) -> Table:
    """Each series has its own innovations and a random share of a few common ones."""
    draws = model.draws
    common = mix(causes.draw_causes(model.cause_kind, VAR_DRIVERS, draws).units, model.features, draws)
    drive = draws.normal(model.features) + draws.between(0, 2, model.features) * common
    x = model.settle(model.omega.part(Var).run(drive, draws))
    return Table(x, linear_target(x, VAR_SPARSITY, draws), draws.n_support)


FAMILIES: dict[str, Callable[[Model], Table]] = {
    "mlp": _layers_of(Mlp),
    "tree": _layers_of(Tree),
    "conv": _layers_of(Conv),
    "gp": _gp,
    "var": _var,
    "hybrid": lambda model: model.omega.part(Hybrid).sample(model),
    "clusters": lambda model: model.omega.part(Clusters).sample(model),
}
PARTS: tuple[type[Knobs], ...] = (Layered, Hybrid, Readout, Clusters, *MECHANISMS.values())


class Scm(Knobs):
    family: str = choice(*FAMILIES)
    causes: str = choice(*causes.KINDS)
    noise: float = log_uniform(0.001, 5)  # on each unit, relative to its signal
    score_noise: float = log_uniform(0.001, 5)  # on the score, likewise; it also breaks ties between classes
    clip: float = uniform(1, 6)  # κ: continuous features stop this many support deviations from the mean

    def sample(self, features: int, omega: "Omega", draws: Draws) -> Table:
        table = FAMILIES[self.family](Model(features, self.causes, self.noise, omega, draws))
        if self.family != "clusters":  # whose score is a root cause
            level = np.full((1, 1), self.score_noise, np.float32)
            table.y = add_noise(table.y[None], draws.n_support, level, draws.normal(1))[0]
        continuous = (table.types == CONTINUOUS).nonzero()[0]
        z = table.z(continuous)
        table.x[continuous] = z.clip(-self.clip, self.clip, out=z)
        return table
