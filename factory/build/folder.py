"""What an output location already holds, and whether a build may go on there."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from factory.build.provenance import differences, generator_differences, listed, recipe_differences
from factory.errors import FactoryError
from manifests.errors import DamageError, ReleaseError
from manifests.schema import Manifest, Shard, Spec, parse
from manifests.storage import SCRATCH, Storage
from manifests.versions import MANIFEST, SPECS, list_versions, manifest_text, read_if_sound, version_path

_HARMLESS = {SCRATCH, "lost+found", ".DS_Store", ".git", ".gitattributes"}


@dataclass(frozen=True)
class Folder:
    spec: Spec | None = None
    published: list[Shard] = field(default_factory=list)  # the wanted shards that a finished version has fixed
    records: dict[int, list[str]] = field(default_factory=dict)  # the shard manifests found, by shard
    only_copy: Manifest | None = None  # manifest.json, if its twin under versions/ is lost


def read_folder(storage: Storage, wanted: Spec, episodes: int) -> Folder:
    # Listed first: a racing build writes its spec before anything else that could be seen here.
    names = set(storage.names()) - _HARMLESS
    specs = read_specs(storage)
    newest = read_if_sound(storage, MANIFEST) if MANIFEST in names else None
    if not specs and not newest:
        claims = storage.names(SPECS)
        if not any(map(_is_ours, claims)) and (foreign := claims or sorted(names - {SPECS})):
            raise FactoryError(f"{storage.locate()} holds something else ({foreign[0]}): choose an empty folder")
        if not any(name.startswith(wanted.spec_digest()[:16]) for name in claims) and names - {SPECS}:
            raise FactoryError(f"{storage.locate()} holds another release, or a damaged one: choose another folder")
        return Folder(records=_shard_manifests(storage))
    for spec in [newest] if newest else specs:
        _refuse_another_release(storage, spec, wanted)
    twin = newest and read_if_sound(storage, version_path(newest))
    if newest and twin and twin != newest:
        both = f"{storage.locate(MANIFEST)} and {version_path(newest)}"
        raise FactoryError(f"{both} should be the same: delete the one that was changed, and run this again")
    spec = (twin or newest or specs[0]).spec()  # an editor may have reordered the keys of manifest.json
    finished = _nearest_version(storage, episodes, newest)
    published = [] if not finished else finished.shards
    if finished and finished.episodes < episodes:
        published = published[: finished.episodes // spec.shard_size]
    return Folder(spec, published, _shard_manifests(storage), None if twin else newest)


@contextlib.contextmanager
def claim(storage: Storage, spec: Spec, folder: Folder) -> Iterator[None]:
    """Hold a folder for one spec. S3 has no locks, so a build writes its claim and only then looks for rivals."""
    path, won = spec_path(spec), False
    try:
        if spec not in read_specs(storage):
            storage.write(path, spec.encode(), durable=True)
        for rival in [] if folder.published else read_specs(storage):
            _refuse(storage, list(differences(rival.model_dump(), spec.model_dump())))
        won = True
        if folder.only_copy:
            storage.write(version_path(folder.only_copy), manifest_text(folder.only_copy), durable=True)
        yield
    except BaseException:
        # A build that stored nothing leaves the folder free for another recipe.
        with contextlib.suppress(ReleaseError):
            if not folder.spec and not (won and storage.names("data")):
                storage.delete(path)
        raise


def spec_path(spec: Spec) -> str:
    return f"{SPECS}/{spec.spec_digest()[:16]}.json"


def refuse_another_generator(storage: Storage, recorded: Spec, here: Spec) -> None:
    _refuse(storage, [f"the generator's {item}" for item in generator_differences(recorded.generator, here.generator)])


def _refuse_another_release(storage: Storage, recorded: Spec, wanted: Spec) -> None:
    if recorded.generator.prior_version != wanted.generator.prior_version:
        refuse_another_generator(storage, recorded, wanted)
    old, new = (spec.model_dump(include={"format", "seed"}) for spec in (recorded, wanted))
    _refuse(storage, [*differences(old, new), *recipe_differences(recorded.recipe, wanted.recipe)])


def _refuse(storage: Storage, found: list[str]) -> None:
    if found:
        raise FactoryError(f"{storage.locate()} holds another release, where {listed(found)}: choose another folder")


def _is_ours(name: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{16}\.(json|marker)", name))


def read_specs(storage: Storage) -> list[Spec]:
    specs = []
    for name in filter(_is_ours, storage.names(SPECS)):
        with contextlib.suppress(DamageError):
            specs.append(parse(Spec, storage.read(f"{SPECS}/{name}"), name))
    return specs


def _nearest_version(storage: Storage, episodes: int, newest: Manifest | None) -> Manifest | None:
    """The finished version of this size, or else the one that it would follow."""
    versions = {version.episodes: version.path for version in list_versions(storage)}
    sizes = versions.keys() | ({newest.episodes} if newest else set())
    if not sizes:
        return None
    size = episodes if episodes in sizes else max(sizes)
    if size > episodes:
        raise FactoryError(
            f"{storage.locate()} holds a finished release of {size:,} episodes, which cannot shrink to {episodes:,}: "
            "ask for more, or choose another folder"
        )
    return newest if newest and newest.episodes == size else read_if_sound(storage, versions[size])


def _shard_manifests(storage: Storage) -> dict[int, list[str]]:
    paths = defaultdict(list)
    for folder in filter(str.isdecimal, storage.names("manifests")):
        for name in storage.names(f"manifests/{folder}"):
            if found := re.fullmatch(r"([0-9]{6})-[0-9a-f]{16}\.json", name):
                paths[int(found[1])].append(f"manifests/{folder}/{name}")
    return paths
