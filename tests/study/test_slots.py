"""Which run goes where. No GPU is needed, since a slot only names its device."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from factory.study.ablation.slots import Slot, fill_slots, plan_slots


@pytest.mark.parametrize(
    ("runs", "cores", "gpus", "workers", "devices", "builders"),
    [
        (6, 16, 4, None, ["cuda:0", "cuda:1", "cuda:2", "cuda:3"], 4),
        (2, 16, 4, None, ["cuda:0", "cuda:1"], 8),
        (6, 16, 2, 5, ["cuda:0", "cuda:1", "cuda:0", "cuda:1", "cuda:0"], 1),
        (6, 2, 0, None, ["cpu"] * 2, 1),
        (1, 8, 0, None, ["cpu"], 8),
        (3, 2, 0, None, ["cpu"] * 3, 1),
        (3, 2, 0, 2, ["cpu"] * 2, 1),
        (7, 4, 0, None, ["cpu"] * 4, 1),
    ],
)
def test_slots_follow_the_gpus_or_else_the_cores(runs, cores, gpus, workers, devices, builders):
    slots = plan_slots(runs, cores, gpus, workers)
    assert [slot.device for slot in slots] == devices
    assert {slot.builders for slot in slots} == {builders}


@given(st.integers(1, 40), st.integers(1, 16), st.integers(0, 8), st.none() | st.integers(1, 20))
def test_devices_get_equal_shares_and_no_slot_lacks_a_run(runs, cores, gpus, workers):
    slots = plan_slots(runs, cores, gpus, workers)
    shares = Counter(slot.device for slot in slots).values()
    assert max(shares) - min(shares) <= 1
    assert len(slots) <= min(runs, workers or gpus or 1.5 * cores)
    assert not slots[0].only_once


def test_runs_go_to_the_device_that_is_free_and_an_extra_slot_takes_one():
    released = threading.Event()

    def finish(run, slot):
        if run == 0:
            assert released.wait(60)
        if run == 5:
            released.set()
        return run, slot.device

    slots = [Slot("cuda:0", 1), Slot("cuda:1", 1), Slot("extra", 1, only_once=True)]
    with ThreadPoolExecutor(3) as pool:
        placed = dict(fill_slots(finish, range(6), [(pool, slot) for slot in slots]))
    assert placed == {0: "cuda:0", 2: "extra"} | dict.fromkeys([1, 3, 4, 5], "cuda:1")
