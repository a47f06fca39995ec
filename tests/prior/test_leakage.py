"""The leakage contract: nothing is fitted on, or accepted because of, a query row."""

import numpy as np
import pytest

from factory.prior.draws import Draws
from factory.prior.pipeline import generate
from factory.prior.scm.families import FAMILIES
from factory.prior.scm.selectors import SELECTORS
from factory.prior.scm.tree import KINDS
from factory.prior.stages import MODULES
from tests.prior.helpers import EVERY_MODULE, OWN_VARIANTS, always, key_of, small

CASES = {
    **{variant: (variant,) for variant in OWN_VARIANTS},
    **{family: ("g1a", f"scm.family={family}") for family in FAMILIES},
    **{kind: ("g1a", "scm.family=tree", f"scm.tree.kind={kind}") for kind in KINDS},
    **{selector: ("g1b", f"scm.hybrid.selector={selector}") for selector in SELECTORS},
    **{key_of(module): ("g1a", "scm.family=mlp", *always(module)) for module in MODULES},
    "every module": ("g1c", *EVERY_MODULE),
    "often rejected": ("g2c", "quality.max_majority=0.6"),
    "wide": ("g2c", "shape.features=150"),
}
EPISODES = 24


@pytest.mark.parametrize("case", CASES)
def test_redrawing_the_query_leaves_the_support_omega_and_acceptance_alone(case):
    recipe = small(*CASES[case])
    for index in range(EPISODES):
        (first, first_rejections), (second, second_rejections) = (generate(recipe, 1, index, salt) for salt in (0, 1))
        n = first.n_support
        for name in ("x", "y", "missing"):
            assert getattr(first, name)[:n].tobytes() == getattr(second, name)[:n].tobytes()
        for name in ("omega", "attempt", "n_classes", "column_types", "imputation"):
            assert getattr(first, name) == getattr(second, name)
        assert first_rejections == second_rejections
        assert not np.array_equal(first.x[n:], second.x[n:])


@pytest.mark.parametrize("case", CASES)
def test_changing_one_query_row_changes_no_other(case, monkeypatch):
    recipe, row = small(*CASES[case]), -3
    originals = [generate(recipe, 2, index)[0] for index in range(EPISODES)]
    uniform = Draws.uniform

    def with_one_row_changed(draws, count):
        values = uniform(draws, count)
        values[:, row] = (values[:, row] + np.float32(0.37)) % 1
        return values

    monkeypatch.setattr(Draws, "uniform", with_one_row_changed)
    moved = 0
    for original in originals:
        changed = generate(recipe, 2, original.index)[0]
        differs = (original.x != changed.x).any(1) | (original.y != changed.y)
        differs |= (original.missing != changed.missing).any(1)
        sequential = "var" in original.omega["scm"] or "volatility" in original.omega["realism"]
        assert not differs[:row].any()
        assert sequential or not differs[row + 1 :].any()
        moved += differs[row]
    assert moved > EPISODES / 2
