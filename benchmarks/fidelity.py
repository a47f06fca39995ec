"""Whether a random forest can tell `graph` from `tabicl-v2`, and whether it notices a missing kind of node function."""

from collections.abc import Iterable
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
    return release[:n]


def descriptors(episodes: Iterable[Episode], recipe: Recipe, seed: int) -> np.ndarray:
    """[episodes, descriptors], for episodes of this recipe's shape and this seed."""
    described = (describe(episode, recipe.shape.of_episode(seed, episode.index).features) for episode in episodes)
    return np.array([list(found.values()) for found in described])


def separation(first: np.ndarray, second: np.ndarray) -> float:
    """The ROC-AUC of a forest that tells the two apart, over five folds. 0.5 is chance."""
    x, y = np.concatenate([first, second]), np.repeat([0, 1], [len(first), len(second)])
    forest = RandomForestClassifier(200, min_samples_leaf=5, random_state=0)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return roc_auc_score(y, cross_val_predict(forest, x, y, cv=folds, method="predict_proba")[:, 1])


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
    cases = {"graph": []} | {f"without {name}": without(name) for name in removed} | {key: [key] for key in changes}
    for shape in shapes:
        for task in tasks:
            theirs = descriptors(reference(folder, shape, task, n), recipe_of("tabicl-v2", shape, task), REFERENCE_SEED)
            click.echo(f"\n{shape} shape, {task}: {n:,} episodes each, {theirs.shape[1]} descriptors")
            for label, settings in cases.items():
                recipe = recipe_of("graph", shape, task, *settings)
                ours = descriptors((generate(recipe, seed, index)[0] for index in range(n)), recipe, seed)
                click.echo(f"  {label:<48}AUC {separation(theirs, ours):.3f}")


if __name__ == "__main__":
    main()
