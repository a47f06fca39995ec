"""`factory variants`."""

import click


@click.command("variants")
@click.argument("name", required=False)
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change one recipe key. Repeatable.")
def command(name: str | None, settings: tuple[str, ...]) -> None:
    """List the variants, or print one's resolved recipe.

    NAME may also be a recipe file. The output is itself a recipe file.
    """
    from factory.recipes import load_recipe, recipe_toml, variant_names

    if name:
        click.echo(recipe_toml(load_recipe(name, settings)), nl=False)
    elif settings:
        raise click.ClickException("--set needs the NAME of the variant to change")
    else:
        for variant in variant_names():
            click.echo(f"{variant:<11}{load_recipe(variant).description}")
