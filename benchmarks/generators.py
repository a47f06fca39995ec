"""Our builds beside the other generators, on one core and the same shapes."""

import importlib.util

import click

from benchmarks import builds, peers
from cluster import Pool
from factory.build.provenance import worker_environment
from factory.prior import Family
from factory.recipes import load_recipe

VARIANTS = ("g1a", "g1b", "g1c", "g2a", "g2b", "g2c", "g3a", "g3b", "g4", "tuned", "tabpfn-v1")
# For each shape: our episodes in a build, and each peer's. A peer's are spread evenly over the indices that we time.
# The default shape varies by index, so its warm-up is a whole number of shards.
SIZES = {
    "default": (3840, {peers.NORI: 768, peers.TABICL_V1: 192, peers.TABICL_V2: 96, peers.TABICL_V2_RAW: 96}),
    "small": (2560, {peers.NORI: 512, peers.TABICL_V2_RAW: 64}),
    "long": (20, {peers.NORI: 4, peers.TABICL_V2_RAW: 4}),
    "wide": (192, {peers.NORI: 32, peers.TABICL_V2_RAW: 16}),
}


def compare(shape: str, seed: int, families: bool, pool: Pool) -> None:
    (n, peer_counts), settings = SIZES[shape], builds.SHAPES[shape]
    recipe = load_recipe("tabicl-v2", settings)
    if peers.has_kumo():  # it is about as slow as TabICLv2
        peer_counts = peer_counts | {peers.KUMO: peer_counts[peers.TABICL_V2_RAW]}
    timed = range(round(builds.WARM_UP * n), n)

    def time_peer(peer: str) -> float:
        indices = timed[:: len(timed) // peer_counts[peer]]
        return pool.submit(peers.seconds_an_episode, peer, recipe.shape, seed, indices).result()

    theirs = {peer: time_peer(peer) for peer in peer_counts}
    click.echo(f"\n{shape} shape, ms an episode on one core; then times as fast as each peer")
    for peer, seconds in theirs.items():
        click.echo(f"  {peer:<24}{1e3 * seconds:9.2f}")

    def report(label: str, variant: str, *more: str, format: str = "parquet") -> None:
        if shape in ("default", "small"):  # Nori is the nearest peer, and quick enough here to take turns with us
            theirs[peers.NORI] = time_peer(peers.NORI)
        ours = builds.time_build(load_recipe(variant, [*settings, *more]), n, seed, format=format).seconds
        ratios = "".join(f"{seconds / ours:8.1f}x" for seconds in theirs.values())
        click.echo(f"  {label:<24}{1e3 * ours:9.2f}{ratios}")

    for variant in VARIANTS:
        report(variant, variant)
    report("g2b, regression", "g2b", "shape.task=regression")
    report("g2b, Zarr", "g2b", format="zarr")
    for family in load_recipe("g1a").parts.of(Family) if families else ():
        report(f"g1a, {family} only", "g1a", f"scm.family={family}")


@click.command()
@click.option("--shape", "shapes", multiple=True, type=click.Choice(list(SIZES)), default=list(SIZES))
@click.option("--seed", default=2027)
@click.option("--families", is_flag=True, help="Also time each SCM family alone.")
def main(shapes: tuple[str, ...], seed: int, families: bool) -> None:
    """Our builds beside the other generators."""
    if not all(map(importlib.util.find_spec, ("synthefy_nori", "tabicl"))):
        raise click.ClickException(f"install the peers first: {peers.INSTALL}")
    if not peers.has_kumo():
        click.echo(peers.KUMO_MISSING)
    with Pool(1, worker_environment(load_recipe("tabicl-v2"))) as pool:
        for shape in shapes:
            compare(shape, seed, families, pool)


if __name__ == "__main__":
    main()
