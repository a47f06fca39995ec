"""Checks a whole release, and can regenerate a sample of it."""

import contextlib
import os
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from factory.build.code.bundle import is_installed_code
from factory.build.driver import Progress, quiet, scheduling
from factory.build.folder import read_specs
from factory.build.provenance import differences, generator_differences, listed, worker_environment
from factory.build.regenerate import Comparison, regenerate
from factory.build.tasks import check_node_sees_file
from factory.errors import FactoryError
from factory.prior.identity import KEEP_FREED_MEMORY, ONE_THREAD, PRIOR_VERSION
from factory.words import count
from manifests import Release, open_release
from manifests.content import release_content
from manifests.errors import DamageError
from manifests.schema import Generator, Manifest, Shard, Spec, parse
from manifests.storage import Storage
from manifests.verify import audit_shard, code_problems, read_shard_manifest
from manifests.versions import SPECS, list_versions, read_manifest_if_valid, version_path

if TYPE_CHECKING:
    from factory.recipes import Recipe


@dataclass
class Verdict:
    release: Release
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    regenerated: Counter[str] = field(default_factory=Counter)  # by likeness
    unproven: str = ""  # why regeneration was asked for and did not show that the seed yields these episodes
    other_generator: bool = False  # whether the installed code is not the release's, or could not stand in for it


def verify_release(
    location: str | os.PathLike[str],
    regenerate: int = 0,
    workers: int | None = None,
    *,
    ray: str | None = None,
    trust_code: bool = False,
    progress: Progress = quiet,
) -> Verdict:
    """Check every file and episode of a release.

    Args:
        location: A folder, a URI or a manifest.
        regenerate: How many episodes to generate again and compare.
        workers: As for `build_release`, and likewise `ray` and `progress`.
        trust_code: Whether regenerating may import the plugins and the generator that the manifest names.
    """
    release = open_release(location)
    manifest, verdict = release.manifest, Verdict(release, _manifest_problems(release))
    verdict.other_generator = not is_installed_code(manifest)
    rejections: Counter[str] | None = Counter()
    found, done = {}, 0
    with scheduling(workers, ray, ONE_THREAD | KEEP_FREED_MEMORY) as scheduler:
        if scheduler.distributed:  # or a node's own empty disk would pass for a release that has lost its shards
            scheduler.on_each_node(partial(check_node_sees_file, release.storage), release.manifest_path)
        audit = partial(_audit, release.storage, manifest.spec())
        for number, problems, counts in scheduler.map(audit, enumerate(manifest.shards)):
            if problems:
                found[number] = problems
            rejections = None if counts is None or rejections is None else rejections + Counter(counts)
            done += manifest.shards[number].episodes
            progress("Verifying", done, len(release))
    verdict.problems += [problem for number in sorted(found) for problem in found[number]]
    if rejections is not None and rejections != Counter(manifest.rejections):
        verdict.problems.append(f"{_where(release)}: its rejection counts are not the sum of its shards'")
    if regenerate:
        sample = np.random.default_rng(0).choice(len(release), min(regenerate, len(release)), replace=False)
        intact = [index for index in sorted(sample.tolist()) if release.shard_of(index) not in found]
        try:
            recipe = recorded_recipe(manifest, trust_code)
        except FactoryError as error:
            verdict.unproven, verdict.other_generator = f"nothing was regenerated: {error}", True
        else:
            _regenerate(verdict, recipe, intact, workers, ray, progress)
    return verdict


def recorded_recipe(manifest: Manifest, trust_code: bool) -> "Recipe":
    """The recipe of a release, if its generator is installed."""
    from factory.recipes import stored_recipe

    try:
        recipe = stored_recipe(manifest.recipe, trust_code=trust_code)
    except FactoryError as error:
        if (version := manifest.generator.prior_version) == PRIOR_VERSION:
            raise
        raise FactoryError(f"{error}; the release's prior_version is {version}, not {PRIOR_VERSION}") from error
    recipe.maker.check_installed()
    return recipe


def reasons_to_differ(recorded: Generator, here: Generator, made_on: set[str], remade_on: set[str]) -> list[str]:
    """Why regenerated episodes may differ from sound ones. The sets hold numeric fingerprints."""
    reasons = []
    if found := generator_differences(recorded, here):
        reasons.append(f"the generator differs (the release's {listed(found)})")
    if len(made_on | remade_on) > 1:
        there, now = (", ".join(sorted(fingerprints)) for fingerprints in (made_on, remade_on))
        reasons.append(f"the numeric fingerprint differs (the release's is {there}, not {now})")
    return reasons


def _audit(storage: Storage, spec: Spec, entry: tuple[int, Shard]) -> tuple[int, list[str], dict[str, int] | None]:
    return entry[0], *audit_shard(storage, spec, entry[1])


def _where(release: Release) -> str:
    return release.storage.locate(release.manifest_path)


def _recorded_specs(release: Release) -> list[Spec]:
    """The build's own record. Where it cannot be listed, a shard's manifest names it."""
    if (storage := release.storage).can_list:
        return read_specs(storage)
    with contextlib.suppress(DamageError):
        path = f"{SPECS}/{read_shard_manifest(storage, release.manifest.shards[0]).spec[:16]}.json"
        return [parse(Spec, storage.read(path), path)]
    return []


def _manifest_problems(release: Release) -> list[str]:
    manifest, storage = release.manifest, release.storage
    problems = list(code_problems(storage, manifest.code).values())
    if release_content(manifest, manifest.shards) != manifest.content:
        problems.append(f"{_where(release)}: its content digest is not that of its shards")
    if (specs := _recorded_specs(release)) and manifest.spec() not in specs:
        changes = listed(list(differences(manifest.spec().model_dump(), specs[0].model_dump())))
        problems.append(f"{_where(release)} has been changed since the build: its {changes}")
    versions = list_versions(storage) if storage.can_list else []
    for path in {version_path(manifest), *(version.path for version in versions)}:
        if not (version := read_manifest_if_valid(storage, path)):
            problems.append(f"{storage.locate(path)} is missing or damaged")
        elif path == version_path(manifest) and version != manifest:
            problems.append(f"{_where(release)} and {path} should be the same, and are not")
    return sorted(problems)


def _regenerate(
    verdict: Verdict, recipe: "Recipe", sample: list[int], workers: int | None, ray: str | None, progress: Progress
) -> None:
    release, manifest = verdict.release, verdict.release.manifest
    compare = partial(regenerate, release.storage, manifest.spec(), recipe.model_dump_json())
    shards = {index: manifest.shards[release.shard_of(index)] for index in sample}
    comparisons: list[Comparison] = []
    with scheduling(workers, ray, worker_environment(recipe)) as scheduler:
        for comparison in scheduler.map(compare, shards.items()):
            comparisons.append(comparison)
            progress("Regenerating", len(comparisons), len(sample))
    reasons: dict[str, None] = {}
    for index, likeness, generator, fingerprint in sorted(comparisons):
        known_causes = reasons_to_differ(manifest.generator, generator, {shards[index].fingerprint}, {fingerprint})
        reasons |= dict.fromkeys(known_causes)
        verdict.other_generator |= bool(generator_differences(manifest.generator, generator))
        verdict.regenerated[likeness] += 1
        if likeness != "equal" and not known_causes:
            where = release.storage.locate(shards[index].path)
            verdict.problems.append(f"{where}: episode {index} is stored intact, but its seed yields another")
    tally = ", ".join(f"{verdict.regenerated[name]:,} {name}" for name in ("equal", "close", "different"))
    verdict.notes.append(f"Regenerated {count(len(sample), 'episode')}: {tally}.")
    if reasons and verdict.regenerated["equal"] < len(sample):
        verdict.unproven = f"{' and '.join(reasons)}, so unequal episodes are no sign of damage, and no proof either"
    elif reasons:
        verdict.notes.append(f"They are equal although {' and '.join(reasons)}.")
