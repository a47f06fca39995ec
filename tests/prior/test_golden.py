"""What a seed yields may change only with PRIOR_VERSION. After raising it: python -m tests.prior.test_golden"""

import json
from pathlib import Path

import numpy as np
import pytest

from factory.prior.identity import PRIOR_VERSION
from tests.prior.helpers import OWN_VARIANTS, episodes, small

GOLDEN = Path(__file__).with_name("golden.json")
EPISODES = 40


def sketch(episode):
    """A few numbers that any change to the episode would move."""
    x, ramp = np.arcsinh(episode.x.astype(float)), np.linspace(-1, 2, len(episode.y))
    parts = (x @ np.linspace(1, 2, x.shape[1]), np.abs(x).sum(1), episode.y, episode.missing.sum(1))
    return [round(float(ramp @ part) / len(ramp), 4) for part in parts]


def sketches(variant):
    return [sketch(episode) for episode in episodes(small(variant), EPISODES, seed=7)]


@pytest.mark.parametrize("variant", OWN_VARIANTS)
def test_episodes_are_those_of_this_prior_version(variant):
    golden = json.loads(GOLDEN.read_text())
    assert golden["prior_version"] == PRIOR_VERSION
    close = np.isclose(sketches(variant), golden[variant], atol=2e-3).all(axis=1)
    # On other SIMD kernels, rounding can carry a cell across a threshold in the odd episode.
    assert (~close).sum() <= 2


if __name__ == "__main__":
    lines = [f'"{variant}": {json.dumps(sketches(variant), separators=(",", ":"))}' for variant in OWN_VARIANTS]
    GOLDEN.write_text(f'{{"prior_version": {PRIOR_VERSION},\n' + ",\n".join(lines) + "}\n")
