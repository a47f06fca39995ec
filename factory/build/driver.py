"""Runs a build: finds the shards already stored, has workers make the rest, and publishes a version."""

import contextlib
import os
import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from cluster import Scheduler, SchedulerError, open_scheduler
from factory.build.folder import refuse_another_generator, reserve_folder, spec_path
from factory.build.plan import Plan, plan_release
from factory.build.provenance import worker_environment
from factory.build.tasks import Build, PlannedShard, check_node, find_shard, make_shard, mixed_numerics
from factory.errors import FactoryError
from factory.words import size
from manifests.schema import Format, Manifest
from manifests.versions import SPECS, list_versions, publish, version_path
from manifests.writer import Receipt

if TYPE_CHECKING:
    from factory.recipes import Recipe

Progress = Callable[[str, int, int], None]  # a stage's name, and the episodes done and in all


def quiet(stage: str, done: int, total: int) -> None:
    """Report no progress."""


@dataclass(frozen=True)
class Summary:
    uri: str  # opens the version that was asked for, even if the folder has a later one
    manifest: Manifest
    generated: int  # episodes that this run made; the others were there already
    seconds: float


def build_release(
    recipe: "Recipe",
    n: int,
    out: str | os.PathLike[str] | None = None,
    seed: int = 0,
    format: Format = "parquet",
    workers: int | None = None,
    *,
    ray: str | None = None,
    allow_mixed_numerics: bool = False,
    progress: Progress = quiet,
) -> Summary:
    """Make `out` hold the first `n` episodes of a recipe and seed, generating only those that are not there.

    Args:
        recipe: From `load_recipe`.
        n: Episodes in the release.
        out: A folder or a URI. By default, releases/NAME-seedSEED.
        seed: With the recipe, this decides every episode.
        format: "parquet" or "zarr".
        workers: Shards made at a time. By default, one per usable core.
        ray: "local", "auto" or HOST:PORT to run on Ray. By default RAY_ADDRESS, or else a pool on this machine.
        allow_mixed_numerics: Let machines whose arithmetic differs share the release.
        progress: Called with a stage's name, and its episodes done and in all.
    """
    return run_plan(plan_release(recipe, n, out, seed, format), workers, ray, allow_mixed_numerics, progress)


def run_plan(
    plan: Plan,
    workers: int | None = None,
    ray: str | None = None,
    allow_mixed_numerics: bool = False,
    progress: Progress = quiet,
) -> Summary:
    started, storage = time.monotonic(), plan.storage
    build = Build(storage, plan.spec, plan.episodes, plan.recipe.model_dump_json(), spec_path(plan.spec))
    with scheduling(workers, ray, worker_environment(plan.recipe)) as scheduler:
        receipts, to_make = _find_stored_shards(scheduler, build, plan, progress)
        if to_make:
            _check_can_generate(plan, to_make)
        total, done = sum(len(plan.indices(shard.number)) for shard in to_make), 0
        with reserve_folder(storage, plan.spec, plan.folder):
            if to_make:
                progress("Generating", done, total)
                fingerprints = _check_nodes(scheduler, build, plan.indices(to_make[0].number)[0])
                if not allow_mixed_numerics and not all(shard.published for shard in to_make):
                    build = build._replace(fingerprint=_one_fingerprint(fingerprints, receipts))
            for receipt in scheduler.map(partial(make_shard, build), to_make):
                receipts.append(receipt)
                done += receipt.shard.episodes
                progress("Generating", done, total)
            manifest = publish(storage, plan.spec, receipts)
    storage.remove_partial_files()
    newest = list_versions(storage)[-1].episodes == manifest.episodes
    return Summary(storage.locate("" if newest else version_path(manifest)), manifest, done, time.monotonic() - started)


@contextlib.contextmanager
def scheduling(workers: int | None, ray: str | None, environment: dict[str, str]) -> Iterator[Scheduler]:
    if workers is not None and workers < 1:
        raise FactoryError(f"the number of workers must be at least 1, not {workers}")
    try:
        with open_scheduler(workers, ray, environment) as scheduler:
            yield scheduler
    except SchedulerError as error:
        raise FactoryError(str(error)) from error


def _find_stored_shards(
    scheduler: Scheduler, build: Build, plan: Plan, progress: Progress
) -> tuple[list[Receipt], list[PlannedShard]]:
    """The shards that are stored and intact, and those left to make."""
    published, manifests = dict(enumerate(plan.folder.published)), plan.folder.shard_manifests
    planned = [PlannedShard(number, published.get(number), manifests.get(number, [])) for number in range(plan.shards)]
    stored = [shard for shard in planned if shard.published or shard.shard_manifests]
    receipts, total, done = {}, sum(len(plan.indices(shard.number)) for shard in stored), 0
    for found in scheduler.map(partial(find_shard, build), stored):
        if isinstance(found, Receipt):
            receipts[found.number] = found
        done += len(plan.indices(found.number))
        progress("Checking", done, total)
    return list(receipts.values()), [shard for shard in planned if shard.number not in receipts]


def _check_can_generate(plan: Plan, to_make: list[PlannedShard]) -> None:
    plan.recipe.maker.check_installed()
    refuse_another_generator(plan.storage, plan.spec, plan.spec.model_copy(update={"generator": plan.generator}))
    free = plan.storage.free_bytes()
    if free is not None and (needed := plan.estimate_bytes([shard.number for shard in to_make])) > free:
        raise FactoryError(f"this build needs about {size(needed)}, and {plan.storage.locate()} has {size(free)} free")


def _check_nodes(scheduler: Scheduler, build: Build, episode: int) -> dict[str, str]:
    if not scheduler.distributed:
        return {}  # each worker checks its own node before it generates
    # A new name, since a node's own disk could hold an earlier copy of this release at the same path.
    marker = f"{SPECS}/{secrets.token_hex(8)}.marker"
    build.storage.write(marker, b"marker")
    try:
        return scheduler.on_each_node(partial(check_node, build._replace(marker=marker)), episode)
    finally:
        build.storage.delete(marker)


def _one_fingerprint(nodes: dict[str, str], stored: list[Receipt]) -> str | None:
    fingerprints = {f"node {name}": fingerprint for name, fingerprint in nodes.items()}
    fingerprints |= {f"stored shard {receipt.number}": receipt.shard.fingerprint for receipt in stored}
    if len(set(fingerprints.values())) > 1:
        raise mixed_numerics(fingerprints)
    return next(iter(fingerprints.values()), None)
