"""What every scheduler must do. A subclass provides the fixture `open_scheduler`."""

import itertools
import os

import pytest

from cluster import SchedulerError
from factory.build.provenance import worker_environment
from tests.release.chores import blas_threads, die_once, import_package, raise_awkwardly, write_broken_package
from tests.release.helpers import tiny_recipe


class SchedulerContract:
    @pytest.fixture
    def scheduler(self, open_scheduler, monkeypatch):
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            monkeypatch.setenv(name, "8")
        with open_scheduler(worker_environment(tiny_recipe())) as scheduler:
            yield scheduler

    def test_every_item_gives_one_result(self, scheduler):
        assert sorted(scheduler.map(abs, range(0, -50, -1))) == list(range(50))

    def test_only_a_few_items_are_taken_ahead(self, scheduler):
        items = itertools.count()
        assert len(list(itertools.islice(scheduler.map(abs, items), 10))) == 10
        assert next(items) <= 20

    def test_an_error_reaches_the_caller_as_it_was_raised(self, scheduler):
        with pytest.raises(ValueError, match=r"^invalid literal for int"):
            list(scheduler.map(int, ["1", "x"]))

    def test_a_lost_worker_is_replaced(self, scheduler, tmp_path):
        assert list(scheduler.map(die_once, [tmp_path / "died"])) == ["survived"]

    def test_blas_has_one_thread_whatever_the_shell_exports(self, scheduler):
        assert list(scheduler.map(blas_threads, [None])) == [{1}]
        assert set(scheduler.on_each_node(os.getenv, "OMP_NUM_THREADS").values()) == {"1"}

    def test_an_error_that_cannot_travel_arrives_as_one_line(self, scheduler):
        names = "HoldsALock NeedsTwoArguments RewordsItself ReopensAFile Local SystemExit ImportError"
        for name in names.split():
            with pytest.raises(SchedulerError) as caught:
                list(scheduler.map(raise_awkwardly, [name]))
            assert str(caught.value).endswith(f" failed: {name}: the cause")
            assert "in raise_awkwardly" in caught.value.__notes__[0]

    def test_a_failed_import_is_named_with_its_cause(self, scheduler, tmp_path):
        write_broken_package(tmp_path, "boost")
        with pytest.raises(SchedulerError) as caught:
            scheduler.on_each_node(import_package, tmp_path / "boost")
        cause = "XGBoostError: The library could not be loaded. Run `brew install libomp`."
        assert str(caught.value).endswith(f"could not import boost: {cause}")
