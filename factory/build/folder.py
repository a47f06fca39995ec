"""What an output location already holds, and whether a build may go on there."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from factory.build.provenance import differences, generator_differences, listed, recipe_differences, unused_plugin_parts
from factory.errors import FactoryError
from manifests.errors import DamageError, ReleaseError
from manifests.leftovers import stored_files
from manifests.schema import Manifest, Place, Shard, Spec, parse
from manifests.storage import PARTIAL_FOLDER, Storage
from manifests.versions import MANIFEST, SPECS, list_versions, manifest_text, read_manifest_if_valid, version_path

_IGNORED_NAMES = {PARTIAL_FOLDER, "lost+found", ".DS_Store", ".git", ".gitattributes"}


@dataclass(frozen=True)
class Folder:
    """What a build finds at its output location."""

    spec: Spec | None = None  # None if no build has left a valid one
    finished: Manifest | None = None  # the version of the wanted size, or else the one that it would follow
    version_sizes: list[int] = field(default_factory=list)
    shard_manifests: dict[Place, list[str]] = field(default_factory=dict)  # their paths
    lost_version: Manifest | None = None  # manifest.json, if its copy under versions/ is missing or damaged

    @property
    def published(self) -> dict[Place, Shard]:
        """The wanted shards that a finished version has fixed."""
        return {self.finished.place_of(shard): shard for shard in self.finished.shards} if self.finished else {}


def read_folder(storage: Storage, wanted: Spec, episodes: int) -> Folder:
    """Raises FactoryError if the location holds anything but an earlier build of `wanted`."""
    # Listed first: a racing build writes its spec before anything else that could be seen here.
    names = set(storage.names()) - _IGNORED_NAMES
    specs = read_specs(storage)
    newest = read_manifest_if_valid(storage, MANIFEST) if MANIFEST in names else None
    if not specs and not newest:
        spec_names = storage.names(SPECS)
        if not any(map(_is_spec_or_marker, spec_names)) and (foreign := spec_names or sorted(names - {SPECS})):
            raise FactoryError(f"{storage.locate()} holds something else ({foreign[0]}): choose an empty folder")
        if not any(name.startswith(wanted.spec_digest()[:16]) for name in spec_names) and names - {SPECS}:
            raise FactoryError(f"{storage.locate()} holds another release, or a damaged one: choose another folder")
        return Folder(shard_manifests=_list_shard_manifests(storage))
    for spec in [newest] if newest else specs:
        _refuse_another_release(storage, spec, wanted)
    versioned = newest and read_manifest_if_valid(storage, version_path(newest))
    if newest and versioned and versioned != newest:
        both = f"{storage.locate(MANIFEST)} and {version_path(newest)}"
        raise FactoryError(f"{both} should be the same: delete the one that was changed, and run this again")
    spec = (versioned or newest or specs[0]).spec()  # an editor may have reordered the keys of manifest.json
    versions = {version.episodes: version.path for version in list_versions(storage)}
    finished = _nearest_version(storage, versions, episodes, newest)
    sizes = [*versions, *([newest.episodes] if newest else [])]
    return Folder(spec, finished, sizes, _list_shard_manifests(storage), None if versioned else newest)


@contextlib.contextmanager
def reserve_folder(storage: Storage, spec: Spec, folder: Folder) -> Iterator[None]:
    """Keep other specs out. S3 has no locks, so a build writes its own spec and only then looks for others."""
    path, reserved = spec_path(spec), False
    try:
        if spec not in read_specs(storage):
            storage.write(path, spec.encode(), durable=True)
        for other in [] if folder.finished else read_specs(storage):
            _refuse_if_different(storage, list(differences(other.model_dump(), spec.model_dump())))
        reserved = True
        if folder.lost_version:
            storage.write(version_path(folder.lost_version), manifest_text(folder.lost_version), durable=True)
        yield
    except BaseException:
        # A build that stored nothing leaves the folder free for another recipe.
        with contextlib.suppress(ReleaseError):
            found_empty = not folder.spec
            stored_shards = reserved and bool(storage.names("data"))
            if found_empty and not stored_shards:
                storage.delete(path)
        raise


def spec_path(spec: Spec) -> str:
    return f"{SPECS}/{spec.spec_digest()[:16]}.json"


def refuse_another_generator(storage: Storage, recorded: Spec, here: Spec) -> None:
    _refuse_if_different(
        storage, [f"the generator's {item}" for item in generator_differences(recorded.generator, here.generator)]
    )


def _refuse_another_release(storage: Storage, recorded: Spec, wanted: Spec) -> None:
    if recorded.generator.prior_version != wanted.generator.prior_version:
        refuse_another_generator(storage, recorded, wanted)
    compared = {"format", "seed", "shard_bytes"} if wanted.shard_bytes else {"format", "seed"}
    old, new = (spec.model_dump(include=compared) for spec in (recorded, wanted))
    changes = recipe_differences(recorded.recipe, wanted.recipe)
    if changes and wanted.recipe.get("plugins"):
        from factory.recipes import parse_recipe

        # `wanted` is the caller's own recipe, so this imports nothing that the folder names.
        changes = recipe_differences(recorded.recipe, wanted.recipe, unused_plugin_parts(parse_recipe(wanted.recipe)))
    _refuse_if_different(storage, [*differences(old, new), *changes])


def _refuse_if_different(storage: Storage, found: list[str]) -> None:
    if found:
        raise FactoryError(f"{storage.locate()} holds another release, where {listed(found)}: choose another folder")


def _is_spec_or_marker(name: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{16}\.(json|marker)", name))


def read_specs(storage: Storage) -> list[Spec]:
    specs = []
    for name in filter(_is_spec_or_marker, storage.names(SPECS)):
        with contextlib.suppress(DamageError):
            specs.append(parse(Spec, storage.read(f"{SPECS}/{name}"), name))
    return specs


def _nearest_version(
    storage: Storage, versions: dict[int, str], episodes: int, newest: Manifest | None
) -> Manifest | None:
    sizes = versions.keys() | ({newest.episodes} if newest else set())
    if not sizes:
        return None
    size = episodes if episodes in sizes else max(sizes)
    if size > episodes:
        raise FactoryError(
            f"{storage.locate()} holds a finished release of {size:,} episodes, which cannot shrink to {episodes:,}: "
            "ask for more, or choose another folder"
        )
    return newest if newest and newest.episodes == size else read_manifest_if_valid(storage, versions[size])


def _list_shard_manifests(storage: Storage) -> dict[Place, list[str]]:
    paths = defaultdict(list)
    for place, path in stored_files(storage, "manifests"):
        paths[place].append(path)
    return paths
