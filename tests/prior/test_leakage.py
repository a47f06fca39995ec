"""The leakage contract: nothing is fitted on, or accepted because of, a query row."""

import pytest

from factory.prior.scm.selectors import SELECTORS
from factory.prior.scm.tree import KINDS
from factory.testing import check_query_rows_are_independent, check_support_ignores_query
from tests.prior.helpers import EVERY_MODULE, FAMILIES, MODULES, OWN_VARIANTS, always, key_of, small

CASES = {
    **{variant: (variant,) for variant in OWN_VARIANTS},
    **{family: ("g1a", f"scm.family={family}") for family in FAMILIES},
    **{kind: ("g1a", "scm.family=tree", f"scm.tree.kind={kind}") for kind in KINDS},
    **{selector: ("g1b", f"scm.hybrid.selector={selector}") for selector in SELECTORS},
    **{key_of(module): ("g1a", "scm.family=mlp", *always(module)) for module in MODULES},
    "every module": ("g1c", *EVERY_MODULE),
    "vector nodes": ("g1b", "scm.hybrid.effects=3:6"),
    "often rejected": ("g2c", "quality.max_majority=0.6"),
    "wide": ("g2c", "shape.features=150"),
}


@pytest.mark.parametrize("case", CASES)
def test_redrawing_the_query_leaves_the_support_omega_and_acceptance_alone(case):
    check_support_ignores_query(small(*CASES[case]))


@pytest.mark.parametrize("case", CASES)
def test_changing_one_query_row_changes_no_other(case):
    check_query_rows_are_independent(small(*CASES[case]))
