"""Kills, interrupts, races and a full disk, on real processes. FACTORY_KILLS=20 lengthens the first test."""

import os
import random
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from cluster import Pool
from factory.build import build_release, plan_release
from factory.build.folder import reserve_folder, spec_path
from factory.build.provenance import worker_environment
from factory.build.tasks import Build, PlannedShard
from factory.errors import FactoryError
from manifests import open_release
from manifests.versions import publish
from tests.release.chores import write_then_die_once
from tests.release.helpers import (
    SETTINGS,
    TINY,
    N,
    committed,
    factory,
    is_gone,
    snapshot,
    started,
    tiny_recipe,
    wait_until,
)


def test_killed_drivers_lose_and_double_nothing(tmp_path):
    kills = int(os.environ.get("FACTORY_KILLS", 3))
    n, rng, out = 256 * 2 * kills + 9, random.Random(0), tmp_path / "killed"
    for kill in range(kills):
        before = committed(out)
        with started("build", *TINY, "--n", n, "--out", out, "--workers", 2) as process:
            if kill % 3:  # the others strike while the build is starting or checking
                wait_until(lambda before=before: committed(out) != before or process.poll() is not None)
            time.sleep(rng.uniform(0, 0.1 if kill % 3 else 2))
            workers = psutil.Process(process.pid).children() if process.poll() is None else []
            process.kill()
        wait_until(lambda workers=workers: all(map(is_gone, workers)))
        assert set(before) <= set(committed(out))
    kept = len(committed(out))
    assert kept and build_release(tiny_recipe(), n, out).generated <= n - 256 * (kept - 1)
    build_release(tiny_recipe(), n, tmp_path / "calm")
    assert snapshot(out) == snapshot(tmp_path / "calm")


def test_ctrl_c_stops_a_build_and_says_how_to_go_on(tmp_path):
    interruptible = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    arguments = "build", *TINY, "--n", 1_000_000, "--out", tmp_path, "--workers", 1
    with started(*arguments, process_group=0, preexec_fn=interruptible) as process:
        wait_until(lambda: committed(tmp_path))
        workers = psutil.Process(process.pid).children()
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 130 and "run the same command again" in errors and "Traceback" not in errors
    assert workers and all(map(is_gone, workers))
    assert build_release(tiny_recipe(), 256, tmp_path).generated == 0


def test_a_retried_task_and_its_rival_leave_one_shard(tmp_path):
    plan = plan_release(tiny_recipe(), 40, tmp_path / "out")
    attempt = partial(
        write_then_die_once,
        Build(plan.storage, plan.spec, plan.recipe.model_dump_json(), spec_path(plan.spec)),
        tmp_path / "died",
    )
    with reserve_folder(plan.storage, plan.spec, plan.folder), Pool(2, worker_environment(plan.recipe)) as pool:
        first, second = pool.map(attempt, [PlannedShard(plan.shards[0], None, [])] * 2)
    publish(plan.storage, plan.spec, [first])
    assert first == second and (tmp_path / "died").exists()
    assert len(list(tmp_path.glob("out/data/*/*"))) == len(committed(tmp_path / "out")) == 1
    assert len(list(open_release(tmp_path / "out"))) == 40


def test_racing_builds_leave_a_sound_release(tmp_path, reference):
    arguments = "build", *TINY, "--out", tmp_path, "--workers", 1
    with started(*arguments, "--n", N) as one, started(*arguments, "--n", N) as twin:
        with started(*arguments, "--n", 520) as shorter:
            errors = shorter.communicate()[1]
        assert (one.wait(), twin.wait()) == (0, 0)
    assert shorter.returncode == 0 or "cannot shrink" in errors
    assert open_release(tmp_path).manifest.content == open_release(reference).manifest.content
    for version in [tmp_path, *tmp_path.glob("versions/*")]:
        assert factory("verify", version).exit_code == 0


def test_of_two_recipes_that_both_found_a_folder_empty_one_gives_way(tmp_path):
    first, second = (plan_release(tiny_recipe(), 8, tmp_path, seed) for seed in (0, 1))
    with (
        reserve_folder(first.storage, first.spec, first.folder),
        pytest.raises(FactoryError, match="seed is 0, not 1"),
        reserve_folder(second.storage, second.spec, second.folder),
    ):
        pass
    assert list(snapshot(tmp_path)) == [spec_path(first.spec)]


FILL_THE_DISK = f"""
import contextlib, pathlib, shutil
from factory.build import build_release
from factory.recipes import load_recipe
from manifests import ReleaseError

recipe, filler = load_recipe("g2b", {SETTINGS}), pathlib.Path("disk/filler")

def fill(stage, done, total):
    if done:
        filler.write_bytes(bytes(max(shutil.disk_usage("disk").free - 100_000, 0)))

try:
    build_release(recipe, {N}, "disk/out", workers=1, progress=fill)
except ReleaseError as error:
    print(error)
filler.unlink()
print(build_release(recipe, {N}, "disk/out", workers=1).generated)
shutil.copytree("disk/out", "out")
"""


def test_a_full_disk_loses_nothing(tmp_path, reference):
    def on_a_small_disk(*command):
        mount = 'mkdir -p disk && mount -t tmpfs -o size=8m tmpfs disk && exec "$@"'
        namespace = ["env", "unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
        return subprocess.run([*namespace, *command], cwd=tmp_path, capture_output=True, text=True)

    if on_a_small_disk("true").returncode:
        pytest.skip("this system cannot mount a private file system")
    error, generated = on_a_small_disk(sys.executable, "-c", FILL_THE_DISK).stdout.splitlines()
    assert error.startswith(f"cannot write {tmp_path}/disk/out/") and error.endswith("No space left on device")
    assert 0 < int(generated) < N
    assert snapshot(tmp_path / "out") == snapshot(reference)
