"""Whether the caps that keep the prior fast impoverish its tasks, and what the hybrid's graphs look like."""

import time
from typing import NamedTuple

import click
import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from factory.prior.pipeline import generate
from factory.recipes import load_recipe
from manifests import Episode

SHAPE = ("shape.task=regression", "shape.rows=640", "shape.support=0.6", "shape.features=20:40", "shape.block=1")
WIDE = "shape.features=200"
FITTED = ("scm.family=tree", "scm.tree.kind={decision_tree=20, extra_trees=16, random_forest=10, xgboost=6}")
HYBRID = ("scm.family=hybrid",)


def always(module: str, *settings: str) -> tuple[str, ...]:
    return "scm.family=mlp", *(f"realism.{module}.{setting}" for setting in ("on=true", "p=1", *settings))


# For each key: a low value and a high one, and settings under which it matters to every task.
CAPS = {
    "scm.tree.fit_rows": (64, 256, FITTED),
    "scm.tree.fit_inputs": (6, 16, FITTED),
    "scm.tree.fit_outputs": (6, 24, FITTED),
    "scm.tree.bins": (16, 128, ("scm.family=tree", "scm.tree.kind=xgboost")),
    "scm.layered.inputs": (12, 64, ("scm.family=mlp", "scm.layered.wiring=direct")),
    "scm.mlp.fan_in": (64, 256, ("scm.family=mlp", "scm.layered.wiring=causal", "scm.layered.layers=2", WIDE)),
    "scm.readout.fan_in": (64, 256, ("scm.family=gp", WIDE)),
    "scm.readout.hidden": (8, 32, ("scm.family=gp", "scm.readout.form=mlp")),
    "scm.gp.points": (32, 128, ("scm.family=gp",)),
    "scm.var.terms": (3, 12, ("scm.family=var",)),
    "scm.hybrid.hidden": (4, 32, (*HYBRID, "scm.hybrid.aggregations=mlp")),
    "scm.hybrid.knots": (128, 1024, (*HYBRID, "scm.hybrid.edges={mlp=3, gp=1}")),
    "scm.hybrid.selector_rows": (64, 384, (*HYBRID, "scm.hybrid.selector={kmeans=1, farthest=1, entropy=1}")),
    "scm.hybrid.selector_groups": (24, 64, (*HYBRID, "scm.hybrid.selector={kmeans=1, farthest=1}")),
    "realism.counts.max_mean": (60, 700, always("counts", "share=1")),
    "realism.rescale.knots": (25, 200, always("rescale", "share=1", "map={quantile=1, rank_gaussian=1}")),
}


class Richness(NamedTuple):
    r2: float  # of extra trees, on the query
    over_line: float  # what they gain over ridge regression
    inputs: float  # the effective number of columns that they use
    rank: float  # the effective rank of the columns' correlations
    distinct: float  # the values in a column


def effective_number(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / np.square(weights).sum())


def richness(episode: Episode) -> Richness:
    n, y = episode.n_support, episode.y
    x = (episode.x - episode.x[:n].mean(axis=0)) / episode.x[:n].std(axis=0)
    forest = ExtraTreesRegressor(10, min_samples_leaf=4, max_features=0.5, random_state=0).fit(x[:n], y[:n])
    trees, line = (max(model.score(x[n:], y[n:]), 0) for model in (forest, Ridge(10).fit(x[:n], y[:n])))
    distinct = 1 + (np.diff(np.sort(x, axis=0), axis=0) > 0).sum(axis=0).mean()
    rank = effective_number(np.linalg.eigvalsh(x[:n].T @ x[:n]))
    return Richness(trees, trees - line, effective_number(forest.feature_importances_), rank, distinct)


def measure(settings: list[str], n: int, seed: int) -> tuple[np.ndarray, float]:
    """Each episode's richness, and the milliseconds of CPU time per episode."""
    recipe = load_recipe("g1a", [*SHAPE, *settings])
    for index in range(8):
        generate(recipe, seed, index)
    start = time.process_time()
    episodes = [generate(recipe, seed, index)[0] for index in range(n)]
    milliseconds = 1e3 * (time.process_time() - start) / n
    return np.array(list(map(richness, episodes))), milliseconds


def graph_figures(episode: Episode) -> tuple[float, float, float, float]:
    """Nodes drawn, nodes that lead to the table, the share of units observed, and that of features by the target."""
    knobs, graph = episode.omega["scm"]["hybrid"], episode.omega["causal_graph"]
    observed = episode.x.shape[1] + 1
    nodes = knobs["roots"] + (knobs["effects"] or max(np.ceil(knobs["surplus"] * observed) - knobs["roots"], observed))
    width = max(2, np.ceil(knobs["surplus"] * observed / nodes)) if knobs["effects"] else 1
    near = {node for edge in graph["edges"] if graph["target"] in edge[:2] for node in edge[:2]}
    return nodes, len(graph["nodes"]), observed / (nodes * width), np.isin(graph["columns"], list(near)).mean()


@click.command()
@click.option("--key", "keys", multiple=True, type=click.Choice(list(CAPS)), default=list(CAPS))
@click.option("--n", default=100, help="Episodes per value.")
@click.option("--seed", default=2027)
def main(keys: tuple[str, ...], n: int, seed: int) -> None:
    """The same tasks under a low cap and a high one. A star marks a change of over three standard errors."""
    recipe = load_recipe("g1b", [*HYBRID, "shape.block=1"])
    medians = np.median([graph_figures(generate(recipe, seed, index)[0]) for index in range(5 * n)], axis=0)
    line = "g1b: {:.0f} nodes, {:.0f} lead to the table; {:.0%} of units observed; {:.0%} of features by the target"
    click.echo(line.format(*medians))
    click.echo(f"{'':<40}" + "".join(f"{name:>17}" for name in (*Richness._fields, "ms")))
    for key in keys:
        low, high, settings = CAPS[key]
        (before, cheap), (after, dear) = (measure([*settings, f"{key}={value}"], n, seed) for value in (low, high))
        clear = np.abs((after - before).mean(axis=0)) > 3 * (after - before).std(axis=0) / np.sqrt(n)
        cells = zip([*before.mean(axis=0), cheap], [*after.mean(axis=0), dear], [*clear, False], strict=True)
        figures = (f"{old:.3g} {new:.3g}{'*' if star else ' '}" for old, new, star in cells)
        click.echo(f"{f'{key} {low} {high}':<40}" + "".join(f"{cell:>17}" for cell in figures))


if __name__ == "__main__":
    main()
