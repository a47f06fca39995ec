"""What a seed yields may change only with PRIOR_VERSION. After raising it: python -m tests.prior.test_golden

The digests must match on every x86-64 processor with AVX2. Elsewhere, or with other libraries than those recorded, the
episodes need only be close, and a warning says so. `.ci/check-golden` installs the recorded libraries.
"""

import json
import shutil
import warnings

import numpy as np
import pytest

from benchmarks.machine_code import ESTIMATES, files_in_use, instructions
from factory.build.provenance import differences
from factory.errors import FactoryError
from factory.pinning import can_pin
from factory.prior.identity import PRIOR_VERSION
from factory.prior.scm import activations, aggregation, hybrid, selectors, tree
from factory.prior.scm.readout import Readout
from tests.prior.golden import CASES, GOLDEN, PARTS, pinned_worker, record, setting, summarise


class InexactWarning(UserWarning):
    """The golden episodes are compared within a tolerance."""


@pytest.fixture(scope="module")
def golden():
    recorded = json.loads(GOLDEN.read_text())
    assert recorded["prior_version"] == PRIOR_VERSION
    return recorded


@pytest.fixture(scope="module")
def worker():
    with pinned_worker() as pool:
        yield pool


@pytest.fixture(scope="module")
def must_be_exact(golden, worker):
    recorded, here = dict(golden["setting"]), worker.submit(setting).result()
    # Another fingerprint is no excuse by itself, since a broken pin gives one too. Nor is another C library.
    if can_pin() and (here["libc"] == recorded["libc"] or here["fingerprint"] == recorded["fingerprint"]):
        recorded |= {name: here[name] for name in ("libc", "fingerprint")}
    if reasons := "; ".join(differences(recorded, here)):
        warnings.warn(f"digests are not compared, as the recording's {reasons}", InexactWarning, stacklevel=1)
    return not reasons


def is_close(case, made, golden):
    close = np.isclose(made["sketches"], golden[case]["sketches"], atol=2e-3).all(axis=1)
    # On other SIMD kernels, rounding can carry a cell across a threshold in the odd episode.
    # A graph's rough functions magnify it, in about one episode in twelve.
    return (~close).sum() <= (3 + len(close) // 10 if "graph" in case.split() else 1 + len(close) // 40)


@pytest.mark.parametrize("case", CASES)
def test_episodes_are_those_of_this_prior_version(case, golden, worker, must_be_exact):
    made = worker.submit(summarise, case).result()
    assert is_close(case, made, golden)
    if must_be_exact:
        assert made["digests"] == golden[case]["digests"]


@pytest.mark.skipif(not (can_pin() and shutil.which("objdump")), reason="needs x86-64 and objdump")
def test_no_kernel_uses_an_instruction_on_which_amd_and_intel_differ(worker):
    for variant in ("g2b", "graph"):  # the tests above have loaded the rest
        worker.submit(summarise, variant).result()
    files = worker.submit(files_in_use).result()
    listings = {name: "\n".join(instructions(file)) for (name, _), file in files.items()}
    assert any("ymm" in listing for listing in listings.values())
    assert [name for name, listing in listings.items() if ESTIMATES.search(listing)] == []


def zeros(function):
    return lambda *arguments, **options: np.zeros_like(function(*arguments, **options))


def backwards(function):
    return lambda *arguments: function(*arguments)[::-1]


def with_other_aggregations(draw_dag):
    def broken(*arguments):
        dag = draw_dag(*arguments)
        return dag._replace(aggregations=(dag.aggregations + 1) % len(aggregation.AGGREGATIONS))

    return broken


def without_signal(sample):
    def broken(family, model):
        table = sample(family, model)
        table.y = np.roll(table.y, 1)
        return table

    return broken


def breakages():
    """For a case: an object or a table of functions, the name of the function to break, and how."""
    ways = {
        "family": ("sample", without_signal),
        "mechanism": ("__call__", zeros),
        "module": ("apply", lambda _: lambda *_: None),
    }
    found = {label: (part, *ways[label.split()[0]]) for label, part in PARTS.items()}
    found |= {f"readout form={form}": (Readout, "__call__", zeros) for form in ("linear", "quadratic", "mlp")}
    found["mechanism tree kind=xgboost"] = tree, "boost", zeros
    for kind in ("decision_tree", "extra_trees", "random_forest"):
        found[f"mechanism tree kind={kind}"] = tree, "average", zeros
    for name in aggregation.AGGREGATIONS:
        found[f"family hybrid aggregations={name}"] = hybrid, "draw_dag", with_other_aggregations
    for case, functions, damage in (
        ("mechanism mlp activations", activations.ACTIVATIONS, zeros),
        ("family hybrid selector", selectors.SELECTORS, backwards),
    ):
        found |= {f"{case}={name}": (functions, name, damage) for name in functions}
    return found


@pytest.mark.parametrize(("case", "breakage"), breakages().items(), ids=list(breakages()))
def test_breaking_any_one_part_is_noticed(case, breakage, golden, monkeypatch):
    holder, name, damage = breakage
    if isinstance(holder, dict):
        monkeypatch.setitem(holder, name, damage(holder[name]))
    else:
        monkeypatch.setattr(holder, name, damage(getattr(holder, name)))
    try:
        assert not is_close(case, summarise(case), golden)
    except FactoryError as error:
        assert "cannot be met" in str(error)  # quality control noticed first


if __name__ == "__main__":
    record()
