"""What a seed yields may change only with PRIOR_VERSION. After raising it: python -m tests.prior.test_golden"""

import json
from pathlib import Path

import numpy as np
import pytest

from factory.errors import FactoryError
from factory.prior import Family, Mechanism, Module
from factory.prior.identity import PRIOR_VERSION
from factory.prior.registry import load_parts
from factory.prior.scm import activations, aggregation, hybrid, selectors, tree
from factory.prior.scm.readout import Readout
from factory.recipes import load_recipe
from factory.testing import recipe_of_part
from tests.prior.helpers import OWN_VARIANTS, episodes, small

GOLDEN = Path(__file__).with_name("golden.json")
EPISODES_PER_VARIANT, EPISODES_PER_PART = 40, 6
PARTS = {
    f"{kind.__name__.lower()} {name}": part
    for kind in (Family, Mechanism, Module)
    for name, part in load_parts().of(kind).items()
}


def option_cases(label, part):
    """Each option of each of a part's choices, alone. A rare one would hide in a variant's episodes."""
    ranges = getattr(getattr(load_recipe("g1a"), part.group), part.name, None)
    for name, knob in part.knobs.items():
        if isinstance(options := getattr(ranges, name), dict) and not knob.parts:
            for option in options:
                yield f"{label} {name}={option}", f"{part.group}.{part.name}.{name}={{{option}=1}}"


def cases():
    """By name: the part that every task uses, and further settings."""
    found = {}
    for label, part in PARTS.items():
        task = [f"shape.task={part.task}"] if getattr(part, "task", None) else []
        found[label] = part, task
        found |= {name: (part, [*task, setting]) for name, setting in option_cases(label, part)}
    found |= {name: (PARTS["family gp"], [setting]) for name, setting in option_cases("readout", Readout)}
    for key, options in {"layered.wiring": ("causal", "direct"), "causes": load_recipe("g1a").scm.causes}.items():
        found |= {f"{key}={option}": (PARTS["family mlp"], [f"scm.{key}={option}"]) for option in options}
    return found


CASES = cases()


def sketch(episode):
    """A few numbers that any change to the episode would move."""
    x, ramp = np.arcsinh(episode.x.astype(float)), np.linspace(-1, 2, len(episode.y))
    parts = (x @ np.linspace(1, 2, x.shape[1]), np.abs(x).sum(1), episode.y, episode.missing.sum(1))
    return [round(float(ramp @ part) / len(ramp), 4) for part in parts]


def sketches(case):
    if case in OWN_VARIANTS:
        return [sketch(episode) for episode in episodes(small(case), EPISODES_PER_VARIANT, seed=7)]
    return [sketch(episode) for episode in episodes(recipe_of_part(*CASES[case]), EPISODES_PER_PART, seed=7)]


@pytest.fixture(scope="module")
def is_golden():
    golden = json.loads(GOLDEN.read_text())
    assert golden["prior_version"] == PRIOR_VERSION

    def compare(case):
        close = np.isclose(sketches(case), golden[case], atol=2e-3).all(axis=1)
        # On other SIMD kernels, rounding can carry a cell across a threshold in the odd episode.
        # A graph's rough functions magnify it, in about one episode in twelve.
        return (~close).sum() <= (3 + len(close) // 10 if "graph" in case.split() else 1 + len(close) // 40)

    return compare


@pytest.mark.parametrize("case", [*OWN_VARIANTS, *CASES])
def test_episodes_are_those_of_this_prior_version(case, is_golden):
    assert is_golden(case)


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
def test_breaking_any_one_part_is_noticed(case, breakage, is_golden, monkeypatch):
    holder, name, damage = breakage
    if isinstance(holder, dict):
        monkeypatch.setitem(holder, name, damage(holder[name]))
    else:
        monkeypatch.setattr(holder, name, damage(getattr(holder, name)))
    try:
        assert not is_golden(case)
    except FactoryError as error:
        assert "cannot be met" in str(error)  # quality control noticed first


if __name__ == "__main__":
    lines = [f'"{case}": {json.dumps(sketches(case), separators=(",", ":"))}' for case in [*OWN_VARIANTS, *CASES]]
    GOLDEN.write_text(f'{{"prior_version": {PRIOR_VERSION},\n' + ",\n".join(lines) + "}\n")
