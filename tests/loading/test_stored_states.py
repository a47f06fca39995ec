"""States that version 0.1.0 saved, each with the batches of the three loops that it gave from there."""

import json
import math
from itertools import islice
from pathlib import Path

import pytest

from loaders import EpisodeLoader, Head, Mix
from tests.loading.memory import indices

FIXTURES = Path(__file__).parents[1] / "fixtures"
G4, PLAIN = FIXTURES / "loader-states-1" / "g4", FIXTURES / "format-1-parquet"
SAVED = json.loads((FIXTURES / "loader-states-1" / "states.json").read_text())
LOADERS = {
    "g4": lambda: EpisodeLoader(G4, 2),
    "g4, last batch": lambda: EpisodeLoader(G4, 2),
    "g4, shuffled": lambda: EpisodeLoader(G4, 2, 3, shuffle=True),
    "head of g4": lambda: EpisodeLoader(Head(G4, 12), 2, steps=5),
    "steps": lambda: EpisodeLoader(PLAIN, 2, 1, steps=4),
    "endless": lambda: EpisodeLoader(PLAIN, 2, steps=math.inf),
    "mix": lambda: EpisodeLoader(Mix({G4: 2, PLAIN: 1}), 2, steps=7),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_stored_state_goes_on_with_the_batches_it_would_have_had_also_when_saved_again(name):
    state = SAVED[name]["state"]
    for expected in SAVED[name]["loops"]:
        loader = LOADERS[name]()
        loader.load_state_dict(state)
        pairs = [zip(batch.source.tolist(), batch.index.tolist(), strict=True) for batch in islice(loader, 9)]
        assert [list(pair) for batch in pairs for pair in batch] == expected
        state = loader.state_dict()


def test_a_new_run_on_a_stored_curriculum_finds_its_horizon():
    runs = [indices(EpisodeLoader(G4, 4, seed, steps=8)) for seed in range(20)]
    assert {run[0] for run in runs} == {0}
    assert {run[4] for run in runs} == {4, 8, 12}
    assert {run[16] for run in runs} == {0, 4, 8, 12}
