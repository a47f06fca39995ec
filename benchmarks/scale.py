"""Plans and opens a very large release. Its manifest is simulated, and only its first shard exists."""

from pathlib import Path

import click

from benchmarks.builds import scratch
from benchmarks.commands import report
from factory.build import build_release
from factory.recipes import load_recipe
from manifests.locations import open_storage
from manifests.schema import data_path
from manifests.versions import publish
from manifests.writer import Receipt


def simulate(folder: Path, n: int) -> None:
    manifest = build_release(load_recipe("g2b"), 256, folder).manifest
    [real] = manifest.shards
    receipts = []
    for number in range(manifest.count_shards(n)):
        changes = {"path": data_path(number, real.sha256, "parquet"), "episodes": len(manifest.indices(number, n))}
        receipts.append(Receipt(number, real.model_copy(update=changes), manifest.rejections))
    publish(open_storage(folder), manifest, receipts)


@click.command()
@click.option("--n", default=35_000_000, help="Episodes in the release.")
def main(n: int) -> None:
    """Wall time and peak memory of each command, from start to exit."""
    with scratch() as folder:
        simulate(folder / "large", n)
        click.echo(f"\n{n:,} episodes, {(folder / 'large/manifest.json').stat().st_size / 1e6:.0f} MB of manifest")
        report("plan it", "build", "--n", n, "--out", folder / "new", "--dry-run")
        report("plan its next version", "build", "--n", 2 * n, "--out", folder / "large", "--dry-run")
        report("open it and read an episode", "inspect", folder / "large", "--episode", 0)


if __name__ == "__main__":
    main()
