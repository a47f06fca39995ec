"""The golden episodes: which they are, and how a pinned worker makes and records them."""

import json
import platform
from pathlib import Path

import numpy as np

from cluster import Pool
from factory.build.numerics import numeric_fingerprint
from factory.build.provenance import generator_identity, worker_environment
from factory.pinning import TARGET
from factory.prior import Family, Mechanism, Module
from factory.prior.identity import PRIOR_VERSION
from factory.prior.registry import load_parts
from factory.prior.scm.readout import Readout
from factory.recipes import load_recipe
from factory.testing import recipe_of_part
from manifests.invariants import content_digest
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


PART_CASES = cases()
CASES = [*OWN_VARIANTS, *PART_CASES]


def sketch(episode):
    """A few numbers that any change to the episode would move."""
    x, ramp = np.arcsinh(episode.x.astype(float)), np.linspace(-1, 2, len(episode.y))
    parts = (x @ np.linspace(1, 2, x.shape[1]), np.abs(x).sum(1), episode.y, episode.missing.sum(1))
    return [round(float(ramp @ part) / len(ramp), 4) for part in parts]


def summarise(case):
    """Each episode's digest, and its sketch."""
    if case in OWN_VARIANTS:
        made = episodes(small(case), EPISODES_PER_VARIANT, seed=7)
    else:
        made = episodes(recipe_of_part(*PART_CASES[case]), EPISODES_PER_PART, seed=7)
    return {"digests": [content_digest(each)[:8] for each in made], "sketches": [sketch(each) for each in made]}


def setting():
    """What decides an episode's last bits, beside our code."""
    return {
        "libraries": generator_identity(load_recipe("g1a")).libraries,
        "libc": " ".join(platform.libc_ver()),
        "fingerprint": numeric_fingerprint(),
    }


def pinned_worker():
    return Pool(1, worker_environment(load_recipe("g1a")))


def record():
    with pinned_worker() as worker:
        recorded = {"prior_version": PRIOR_VERSION, "setting": worker.submit(setting).result()}
        assert recorded["setting"]["fingerprint"].startswith(TARGET), "record them on Linux, on x86-64 with AVX2"
        recorded |= {case: worker.submit(summarise, case).result() for case in CASES}
    lines = [f'"{name}": {json.dumps(value, separators=(",", ":"))}' for name, value in recorded.items()]
    GOLDEN.write_text("{" + ",\n".join(lines) + "}\n")
