"""Very large releases. Their plans, manifests and cards are the real ones, and their shards are left out."""

import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.builds import scratch
from benchmarks.commands import report
from factory.build import plan_release
from factory.build.layout import episode_bytes
from factory.recipes import load_recipe
from manifests import open_release
from manifests.codecs import FILES
from manifests.schema import Format, Manifest, Shard, sha256
from manifests.versions import publish
from manifests.writer import Receipt

FULL_SIZE = 35_000_000
CASES = [("default", FULL_SIZE), ("stage1", FULL_SIZE), ("stage2", 2_560_000), ("stage3", 640_000)]


class Footprint(NamedTuple):
    files: int
    fullest_folder: int  # its files and folders
    card_bytes: int


def simulate(folder: Path, shape: str, n: int, format: Format) -> Manifest:
    """Publish the planned shards with made-up hashes."""
    recipe = load_recipe("g2b", [] if shape == "default" else [f"shape.profile={shape}"])
    plan, receipts = plan_release(recipe, n, folder, format=format), []
    for place in plan.shards:
        digest = sha256(repr(place).encode())
        shard = Shard(
            path=place.data_path(digest, format),
            episodes=len(place.indices),
            bytes=int(episode_bytes(recipe.shape, 0, place.first, place.stop).sum()),
            content=digest[:32],
            fingerprint=digest[:16],
            **dict.fromkeys(("sha256", "index_sha256", "manifest_sha256"), digest),
        )
        receipts.append(Receipt(place, shard, {}))
    return publish(plan.storage, plan.spec, receipts)


def footprint(folder: Path, manifest: Manifest) -> Footprint:
    """Of what the folder holds and what its manifest lists."""
    files = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    for shard in manifest.shards:
        files |= {shard.index_path, shard.manifest_path, *(shard.path + name for name in FILES[manifest.format])}
    entries, paths = set(), files
    while paths:
        entries |= paths
        paths = {parent for path in paths if (parent := path.rpartition("/")[0])}
    fullest = max(Counter(path.rpartition("/")[0] for path in entries).values())
    return Footprint(len(files), fullest, (folder / "README.md").stat().st_size)


@click.command()
def main() -> None:
    """Files, folders and cards at full size, and the time and peak memory of each command from start to exit."""
    with scratch() as root:
        for shape, n in CASES:
            for format in FILES:
                manifest = simulate(folder := root / f"{shape}-{format}", shape, n, format)
                files, fullest, card = footprint(folder, manifest)
                started = time.process_time()
                open_release(folder)
                click.echo(
                    f"{shape}, {n:,} episodes, {format}: {manifest.bytes / 1e12:.1f} TB in {len(manifest.shards):,} "
                    f"shards and {files:,} files, {fullest:,} in the fullest folder, a card of {card:,} bytes, "
                    f"a manifest of {(folder / 'manifest.json').stat().st_size / 1e6:.1f} MB "
                    f"that opens in {time.process_time() - started:.2f} s of CPU time"
                )
        stage1 = "build", "--shape", "stage1", "--dry-run", "--n"
        report("plan stage 1", *stage1, FULL_SIZE, "--out", root / "new")
        report("plan its next version", *stage1, 2 * FULL_SIZE, "--out", root / "stage1-parquet")
        one_shard = "build", "--shape", "stage1", "--workers", 1, "--out"
        report("make a first shard of stage 1", *one_shard, root / "first", "--n", 128)
        for format, size, n in [("parquet", "300MB", 1300), ("zarr", "1.1GB", 4900)]:
            options = "--format", format, "--shard-size", size, "--n", n
            report(f"make a full one as {format}", *one_shard, root / format, *options)
            click.echo(f"    {[shard.bytes for shard in open_release(root / format).manifest.shards]} bytes")


if __name__ == "__main__":
    main()
