"""Gathers the parts of a report and fills the page."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from factory.errors import FactoryError
from factory.study import difficulty
from factory.study.alignment.likeness import Likeness
from factory.study.report import settings
from factory.study.report.charts import Series, difficulty_charts, structure_charts
from factory.study.report.gallery import COLOURS, gallery
from factory.study.traits import HEADINGS, Traits

SIGNATURE = "<!-- An Episode Factory report -->"
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def check_destination(path: Path) -> None:
    """A report may replace an earlier report, and no other file."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if SIGNATURE.encode() in file.read(256):
                return
    raise FactoryError(f"{path} exists and is not a report: remove it, or choose another file with --out")


def render(likeness: Likeness, traits: Sequence[tuple[str, Traits]]) -> str:
    """`traits` has the label, depth and texture of each release, and last of the real tables."""
    entries, reference = likeness.entries, likeness.reference
    styled = [(entry, f"c{position % COLOURS}") for position, entry in enumerate(entries)]
    all_series = [
        Series("real tables", "real", list(reference.structures.values()), reference.tasks),
        *(Series(entry.label, style, entry.survey.structures, entry.survey.tasks) for entry, style in styled),
    ]
    trait_styles = [*(style for _, style in styled), "real"]
    releases = [entry.release for entry in entries]
    lengths = [settings.curriculum_length(release) for release in releases]
    omegas = list(map(settings.sample_omegas, releases, lengths))
    modules, numbers = (
        settings.trends([(entry.label, style, curves(own)) for (entry, style), own in zip(styled, omegas, strict=True)])
        for curves in (settings.module_shares, settings.setting_means)
    )
    recipes = settings.recipe_rows([release.manifest.recipe for release in releases])
    return _TEMPLATES.get_template("page.html").render(
        signature=SIGNATURE,
        likeness=likeness,
        styled=styled,
        trait_headings=HEADINGS,
        traits=[(*source, style) for source, style in zip(traits, trait_styles, strict=True)],
        structure_charts=structure_charts(all_series),
        difficulty_charts=difficulty_charts(all_series),
        difficulty=difficulty,
        families=[settings.family_mix(settings.sample_omegas(release, len(release))) for release in releases],
        curriculum_lengths=lengths,
        sampled_shards=settings.SHARDS,
        module_trends=modules,
        setting_trends=numbers,
        galleries=[gallery(release, likeness.seed) for release in releases],
        recipes=recipes,
        differences=[(key, values) for key, values in recipes.items() if len(set(values)) > 1],
    )
