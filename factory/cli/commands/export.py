"""`factory export`."""

import click

from factory.errors import require_extra


@click.command("export")
@click.argument("release")
@click.option("--to", "target", required=True, metavar="FILE.h5", help="Where the dump goes.")
@click.option("--batch-size", type=int, help="Refuse unless a dump loader can use this batch size.")
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
def command(release: str, target: str, batch_size: int | None, overwrite: bool) -> None:
    """Write an HDF5 dump for TFM-Playground or nanoTabPFN."""
    require_extra("hdf5", "h5py")
    from factory.build.export import export_hdf5
    from factory.cli.display import show_progress
    from manifests.release import open_release, uniform_batch_sizes

    opened = open_release(release)
    with show_progress() as progress:
        export_hdf5(opened, target, batch_size=batch_size, overwrite=overwrite, progress=progress)
    sizes = ", ".join(map(str, uniform_batch_sizes(opened.block)))
    click.echo(f"Wrote {len(opened):,} episodes to {target}.")
    click.echo(f"Load it at one of these batch sizes, or its splits will be wrong: {sizes}.")
