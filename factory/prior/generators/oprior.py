"""O'Prior: each task draws a family of structural causal models, and from that, features and a score."""

import numpy as np

from factory.prior import guards
from factory.prior.columns import standardise_in_place
from factory.prior.draws import Draws
from factory.prior.generators.staged import StagedGenerator
from factory.prior.knobs import Knobs, choice, log_uniform, uniform
from factory.prior.omega import Omega
from factory.prior.registry import is_built_in
from factory.prior.scm import causes
from factory.prior.scm.model import Family, Model, add_noise
from factory.prior.shapes import Shape
from factory.prior.table import Table
from factory.prior.target import Target


class Scm(Knobs):
    name = "families"  # its draws are keyed by this

    family: str = choice(among=Family, default={"mlp": 30, "tree": 25, "conv": 15, "gp": 15, "var": 15})
    causes: str = choice(*causes.KINDS, default={"normal": 35, "uniform": 15, "mixed": 40, "discrete": 10})
    noise: float = log_uniform(0.001, 5, default=(0.03, 0.5))  # on each unit, relative to its signal
    # On the score, likewise. It also breaks ties between classes.
    score_noise: float = log_uniform(0.001, 5, default=(0.05, 0.6))
    clip: float = uniform(1, 6, default=4)  # κ: continuous features stop this many support deviations from the mean


class OPrior(StagedGenerator):
    sections = ("scm", "target", "quality", "realism", "shift", "curriculum")

    def draw_table(self, shape: Shape, omega: Omega, draws: Draws) -> Table:
        settings = omega.settings
        scm = omega.draw(Scm, vars(settings.scm))
        omega.scm = vars(scm)
        if not shape.regression:
            target = omega.draw(Target, vars(settings.target))
            omega.classes = target.classes(settings.shape.classes, omega.key)
        family = omega.part(settings.parts.of(Family)[scm.family])
        table = _sample(family, Model(shape.features, scm.causes, scm.noise, omega, draws))
        if table.has_target:
            omega.classes = None  # it was not cut from a score
            return table
        if not family.score_is_cause:
            level = np.array([[scm.score_noise]], np.float32)
            table.y = add_noise(table.y[None], draws.n_support, level, draws.normal(1))[0]
        standardise_in_place(table.x, table.continuous(), draws.n_support, scm.clip)
        return table


def _sample(family: Family, model: Model) -> Table:
    if is_built_in(type(family)):
        return family.sample(model)
    with guards.guarded(guards.name_of(family)):
        table = family.sample(model)
        guards.check_table(table, model.features, model.draws.rows, model.draws.n_support)
        guards.check_new_table(table, model.n_classes)
    return table
