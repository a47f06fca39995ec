"""How learnable each variant's episodes are at the default shape, and how many draws it rejects."""

import click
import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from factory.prior.pipeline import generate
from factory.recipes import load_recipe, variant_names
from factory.study.scoring.metrics import classification_scores
from manifests import Episode


def query_auc(episode: Episode) -> float:
    n = episode.n_support
    forest = ExtraTreesClassifier(50, random_state=0).fit(episode.x[:n], episode.y[:n])
    return classification_scores(episode.y[n:], forest.predict_proba(episode.x[n:]))["roc_auc"]


@click.command()
@click.option("--n", default=200, help="Episodes scored.")
@click.option("--drawn", default=2000, help="Episodes over which rejections are counted.")
@click.option("--seed", default=2027)
def main(n: int, drawn: int, seed: int) -> None:
    """ExtraTrees, fitted on each whole support and scored on its query."""
    click.echo(f"{'':<10}rejected  AUC > 0.55  10th  50th  90th")
    for variant in variant_names():
        recipe = load_recipe(variant, ["shape.block=1"])
        if not recipe.scm:
            continue
        rejected = sum(len(generate(recipe, seed, index)[1]) for index in range(drawn))
        episodes = (generate(recipe, seed, index)[0] for index in range(0, drawn, drawn // n))
        scores = np.array([query_auc(episode) for episode in episodes if np.ptp(episode.y[episode.n_support :])])
        percentiles = "".join(f"{value:6.2f}" for value in np.percentile(scores, [10, 50, 90]))
        click.echo(f"{variant:<10}{rejected / (rejected + drawn):8.2%}{(scores > 0.55).mean():12.0%}{percentiles}")


if __name__ == "__main__":
    main()
