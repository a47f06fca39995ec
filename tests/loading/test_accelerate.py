"""The loader inside real Accelerate runs on one rank. `test_training.py` has two."""

import pytest
from accelerate import skip_first_batches

from loaders import LoaderError
from tests.loading.accelerate_runs import assert_every_resume_is_exact
from tests.loading.lightning_runs import LOADERS, name_of, plain_run


@pytest.mark.parametrize("kind", LOADERS)
def test_every_checkpoint_resumes_with_the_batches_of_an_uninterrupted_run(tmp_path, kind):
    trained = assert_every_resume_is_exact(kind, tmp_path)
    assert trained == plain_run(LOADERS[kind](), len(trained))


def test_a_state_from_the_last_batch_may_be_resumed_as_the_start_of_the_next_epoch():
    loader = LOADERS["steps"]()
    loader.load_state_dict(loader.state_dict() | {"step": 3, "consumed": 12})
    rest = [name_of(batch) for epoch in (skip_first_batches(loader, 0), loader) for batch in epoch]
    assert rest == plain_run(LOADERS["steps"](), 9)[3:]


@pytest.mark.parametrize("skipped", [0, 1])
def test_skipping_less_than_the_restored_state_has_passed_is_refused(skipped):
    loader = LOADERS["steps"]()
    loader.load_state_dict(loader.state_dict() | {"step": 2, "consumed": 8})
    assert len(skip_first_batches(loader, 2)) == 1
    with pytest.raises(LoaderError, match="leave out that call"):
        list(skip_first_batches(loader, skipped))
