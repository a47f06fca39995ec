"""Whether a random forest can tell `graph` from `tabicl-v2`, and whether it notices a missing kind of node function."""

import itertools
from pathlib import Path

import click
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks.descriptors import describe
from factory.build import build_release
from factory.prior.graph.functions import FUNCTIONS
from factory.prior.pipeline import generate
from factory.recipes import Recipe, load_recipe
from manifests import Episode, open_release

SHAPES = {"small": ("shape.rows=160", "shape.features=3:12", "shape.support=0.5:0.8"), "default": ()}
TASKS = ("classification", "regression")
REFERENCE_SEED = 100


def recipe_of(variant: str, shape: str, task: str, *settings: str) -> Recipe:
    return load_recipe(variant, [*SHAPES[shape], f"shape.task={task}", "shape.block=1", *settings])


def reference(folder: Path, shape: str, task: str, n: int) -> list[Episode]:
    """The first `n` episodes of `tabicl-v2`, which are built only if `folder` lacks them."""
    path, recipe = folder / f"v2-{shape}-{task}", recipe_of("tabicl-v2", shape, task)
    if not (path / "manifest.json").exists() or len(open_release(path)) < n:
        build_release(recipe, n, path, REFERENCE_SEED)
    release = open_release(path)
    stored = release.manifest.recipe["generator"], type(recipe.shape)(**release.manifest.recipe["shape"])
    if (*stored, release.manifest.seed) != (recipe.generator, recipe.shape, REFERENCE_SEED):
        raise click.ClickException(f"{path} holds another recipe or seed: use an empty folder")
    return list(release[:n])


def descriptors(episodes: list[Episode], recipe: Recipe, seed: int, scale_by_all_rows: bool = False) -> np.ndarray:
    """[episodes, descriptors], for episodes of this recipe's shape and this seed."""
    widths = [recipe.shape.of_episode(seed, episode.index).features for episode in episodes]
    return np.array([[*describe(*pair, scale_by_all_rows).values()] for pair in zip(episodes, widths, strict=True)])


def separation(first: np.ndarray, second: np.ndarray) -> float:
    """The ROC-AUC of a forest that tells the two apart, over five folds. 0.5 is chance."""
    x, y = np.concatenate([first, second]), np.repeat([0, 1], [len(first), len(second)])
    forest = RandomForestClassifier(200, min_samples_leaf=5, random_state=0)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return roc_auc_score(y, cross_val_predict(forest, x, y, cv=folds, method="predict_proba")[:, 1])


def rejected(episodes: list[Episode]) -> float:
    """The share of draws."""
    return 1 - len(episodes) / sum(episode.attempt + 1 for episode in episodes)


def lacking(episodes: list[Episode]) -> float:
    """The share of episodes whose query lacks a class."""
    return np.mean([len(set(episode.y[episode.n_support :])) < episode.n_classes for episode in episodes])


def without(function: str) -> list[str]:
    """Settings that remove a kind of node function from every place where one is drawn."""
    keys = ["scm.graph.functions"]
    if function not in ("mlp", "clusters", "product"):
        keys += ["scm.graph_product.factors", "scm.graph_columns.level_functions"]
    return [f"{key}.{function}=0" for key in keys]


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--shape", "shapes", multiple=True, type=click.Choice(list(SHAPES)), default=list(SHAPES))
@click.option("--task", "tasks", multiple=True, type=click.Choice(TASKS), default=TASKS)
@click.option("--without", "removed", multiple=True, type=click.Choice(list(FUNCTIONS)), help="Also test this loss.")
@click.option("--set", "changes", multiple=True, help="Also test `graph` with this KEY=VALUE.")
@click.option("--n", default=1024, help="Episodes of each prior.")
@click.option("--seed", default=2027, help="Of `graph`.")
def main(
    folder: Path,
    shapes: tuple[str, ...],
    tasks: tuple[str, ...],
    removed: tuple[str, ...],
    changes: tuple[str, ...],
    n: int,
    seed: int,
) -> None:
    """FOLDER keeps the releases of `tabicl-v2`, which take a few minutes each to build."""
    cases = {f"without {name}": without(name) for name in removed} | {change: [change] for change in changes}
    for shape, task in itertools.product(shapes, tasks):
        click.echo(f"\n{shape} shape, {task}: the AUC on {n:,} episodes of each")
        recipe, original = recipe_of("graph", shape, task), reference(folder, shape, task, n)
        made = [generate(recipe, seed, index)[0] for index in range(n)]
        for label, all_rows in (("graph, standardised by all rows", True), ("graph", False)):
            theirs = descriptors(original, recipe, REFERENCE_SEED, all_rows)
            click.echo(f"  {label:<44}{separation(theirs, descriptors(made, recipe, seed, all_rows)):.3f}")
        click.echo(f"  {'rejected, of ours and of theirs':<44}{rejected(made):.1%}, {rejected(original):.1%}")
        if task == "classification":
            click.echo(f"  {'a class is absent from the query':<44}{lacking(made):.1%}, {lacking(original):.1%}")
        for label, settings in cases.items():
            changed = recipe_of("graph", shape, task, *settings)
            made = [generate(changed, seed, index)[0] for index in range(n)]
            click.echo(f"  {label:<44}{separation(theirs, descriptors(made, changed, seed)):.3f}")


if __name__ == "__main__":
    main()
