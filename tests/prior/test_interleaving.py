"""Episodes that are made together are those that are made alone."""

import pytest

from factory.prior.pipeline import generate, generate_each
from manifests.invariants import content_digest
from tests.prior.helpers import OWN_VARIANTS, small


def summary(episode, rejections):
    return episode.index, content_digest(episode), episode.omega_json, episode.attempt, rejections


@pytest.mark.parametrize("variant", OWN_VARIANTS)
def test_each_episode_is_the_same_in_any_company(variant):
    recipe, indices = small(variant, "shape.task=mixed", "quality.max_majority=0.6"), range(5, 45)
    together = [summary(*draw) for draw in generate_each(recipe, 3, indices)]
    assert together == [summary(*generate(recipe, 3, index)) for index in indices]
    assert any(rejections for *_, rejections in together)  # these start again while the others go on
