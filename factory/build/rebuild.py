"""Remakes a release from its manifest alone."""

import os

from factory.build.code.fresh import needed_version
from factory.build.driver import Progress, Summary, quiet, run_plan
from factory.build.plan import plan_release
from factory.build.verify import reasons_to_differ, recorded_recipe
from factory.errors import FactoryError
from factory.prior.identity import PRIOR_VERSION
from manifests import Release
from manifests.content import release_content
from manifests.schema import Format


def rebuild_release(
    release: Release,
    out: str | os.PathLike[str],
    format: Format | None = None,
    workers: int | None = None,
    *,
    ray: str | None = None,
    allow_mixed_numerics: bool = False,
    trust_code: bool = False,
    progress: Progress = quiet,
) -> tuple[Summary, list[str]]:
    """Generate a release again, and raise FactoryError unless every content digest matches.

    Args:
        release: The original. Only its manifest is read.
        out: A folder or a URI for the new copy.
        format: "parquet" or "zarr". By default, the original's.
        workers: As for `build_release`, and likewise `ray`, `allow_mixed_numerics` and `progress`.
        trust_code: Whether the plugins and the generator that the manifest names may be imported.

    Returns:
        The build's summary, and how this generator or machine differs from the original's, if it does.
    """
    original = release.manifest
    if (made_by := original.generator).prior_version != PRIOR_VERSION:
        raise FactoryError(
            f"the generator differs (the release's prior_version is {made_by.prior_version!r}, not {PRIOR_VERSION}): "
            f"remaking it needs {needed_version(original)}"
        )
    recipe = recorded_recipe(original, trust_code)
    if recipe.shape.block != original.block:
        raise FactoryError(f"the manifest has been edited: its block is {original.block}, and its recipe's is not")
    n, seed, format = original.episodes, original.seed, format or original.format
    plan = plan_release(recipe, n, out, seed, format, shard_bytes=original.shard_bytes, original=original)
    summary = run_plan(plan, workers, ray, allow_mixed_numerics, progress)

    remade = summary.manifest
    made_on, remade_on = ({shard.fingerprint for shard in side.shards} for side in (original, remade))
    reasons = reasons_to_differ(original.generator, remade.generator, made_on, remade_on)
    if not remade.content == original.content == release_content(original, original.shards):
        cause = (
            " and ".join(reasons) or "the generator and numeric fingerprint are the same, so was the manifest edited?"
        )
        raise FactoryError(f"{summary.uri} is a sound release but not the same one: {cause}")
    return summary, reasons
