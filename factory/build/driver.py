"""Runs a build: finds the shards already stored, has workers make the rest, and publishes a version."""

import contextlib
import os
import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from cluster import Scheduler, SchedulerError, open_scheduler
from factory.build.code.bundle import Bundle, gather_code, mend_code
from factory.build.folder import refuse_another_generator, reserve_folder, spec_path
from factory.build.plan import Plan, count_episodes, plan_release
from factory.build.provenance import generator_differences, user_files, worker_environment
from factory.build.tasks import Build, PlannedShard, check_node, find_shard, make_shard, mixed_numerics
from factory.errors import FactoryError
from factory.words import size
from manifests.errors import RivalVersionError
from manifests.schema import FORMAT_VERSION, Format, Manifest
from manifests.verify import code_problems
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
    code: Bundle | None = None  # what this run stored


def build_release(
    recipe: "Recipe",
    n: int,
    out: str | os.PathLike[str] | None = None,
    seed: int = 0,
    format: Format = "parquet",
    workers: int | None = None,
    *,
    shard_bytes: int | None = None,
    private_code: bool = False,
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
        shard_bytes: About the most that a shard holds. By default, shards start small and grow with the release.
        private_code: Leave the source of the recipe's plugins and generator out of the release.
        ray: "local", "auto" or HOST:PORT to run on Ray. By default RAY_ADDRESS, or else a pool on this machine.
        allow_mixed_numerics: Let machines whose arithmetic differs share the release.
        progress: Called with a stage's name, and its episodes done and in all.
    """
    plan = plan_release(recipe, n, out, seed, format, shard_bytes=shard_bytes, private_code=private_code)
    return run_plan(plan, workers, ray, allow_mixed_numerics, progress)


def run_plan(
    plan: Plan,
    workers: int | None = None,
    ray: str | None = None,
    allow_mixed_numerics: bool = False,
    progress: Progress = quiet,
) -> Summary:
    started, storage = time.monotonic(), plan.storage
    build = Build(storage, plan.spec, plan.recipe.model_dump_json(), spec_path(plan.spec))
    with scheduling(workers, ray, worker_environment(plan.recipe)) as scheduler, ThreadPoolExecutor(1) as thread:
        # Gathered while the workers start: it then costs no wait, and an edit during a long build cannot enter.
        gathered = thread.submit(gather_code, plan.generator, {} if plan.private_code else user_files(plan.recipe))
        receipts, to_make = _find_stored_shards(scheduler, build, plan, progress)
        if to_make:
            _check_can_generate(plan, to_make)
        total, done = count_episodes([shard.place for shard in to_make]), 0
        with reserve_folder(storage, plan.spec, plan.folder):
            if to_make:
                progress("Generating", done, total)
                fingerprints = _check_nodes(scheduler, build, to_make[0].place.first)
                if not allow_mixed_numerics and not all(shard.published for shard in to_make):
                    build = build._replace(fingerprint=_one_fingerprint(fingerprints, receipts))
            for receipt in scheduler.map(partial(make_shard, build), to_make):
                receipts.append(receipt)
                done += receipt.shard.episodes
                progress("Generating", done, total)
            code = _store_code(plan, gathered.result())
            manifest = _publish(plan, receipts, code)
    if not manifest:  # only the shard in which the rival's version ends has to be made again
        summary = run_plan(plan.again(), workers, ray, allow_mixed_numerics, progress)
        generated = min(done + summary.generated, plan.episodes)
        return replace(summary, generated=generated, seconds=time.monotonic() - started)
    storage.remove_partial_files()
    newest = list_versions(storage)[-1].episodes == manifest.episodes
    uri = storage.locate("" if newest else version_path(manifest))
    return Summary(uri, manifest, done, time.monotonic() - started, code)


def _store_code(plan: Plan, gathered: Bundle) -> Bundle | None:
    """Store the code of a new version, and return it. That of a finished version is only mended."""
    finished = plan.folder.finished
    if finished and finished.episodes == plan.episodes:
        mend_code(plan.storage, code_problems(plan.storage, finished.code), gathered)
        return None
    if generator_differences(plan.spec.generator, plan.generator):  # other code made every shard, and is gone
        return None
    gathered.store(plan.storage)
    return gathered


def _publish(plan: Plan, receipts: list[Receipt], code: Bundle | None) -> Manifest | None:
    """None if a racing build has added a version since the plan was made, which calls for another plan."""
    try:
        return publish(plan.storage, plan.spec, receipts, code.record if code else None)
    except RivalVersionError:
        if all(version.episodes in plan.folder.version_sizes for version in list_versions(plan.storage)):
            raise
        return None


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
    published, manifests = plan.folder.published, plan.folder.shard_manifests
    planned = [PlannedShard(place, published.get(place), manifests.get(place, [])) for place in plan.shards]
    stored = [shard for shard in planned if shard.published or shard.shard_manifests]
    receipts, total, done = {}, count_episodes([shard.place for shard in stored]), 0
    for found in scheduler.map(partial(find_shard, build), stored):
        if isinstance(found, Receipt):
            receipts[found.place] = found
        done += len(found.place.indices)
        progress("Checking", done, total)
    return list(receipts.values()), [shard for shard in planned if shard.place not in receipts]


def _check_can_generate(plan: Plan, to_make: list[PlannedShard]) -> None:
    plan.recipe.maker.check_installed()
    refuse_another_generator(plan.storage, plan.spec, plan.spec.model_copy(update={"generator": plan.generator}))
    if plan.spec.format_version != FORMAT_VERSION:
        raise FactoryError(f"{plan.storage.locate()} is in format 1, which is only read now: choose another folder")
    free = plan.storage.free_bytes()
    if free is not None and (needed := plan.estimate_bytes([shard.place for shard in to_make])) > free:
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
    fingerprints |= {f"stored shard {receipt.place.number}": receipt.shard.fingerprint for receipt in stored}
    if len(set(fingerprints.values())) > 1:
        raise mixed_numerics(fingerprints)
    return next(iter(fingerprints.values()), None)
