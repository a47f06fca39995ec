"""What a resolved recipe holds. Its sections follow from the knobs that the registered parts declare."""

import functools
import json
from typing import Any, get_args

from pydantic import ValidationError, create_model

from factory.errors import FactoryError, suggestion
from factory.prior.fields import Section, Share, weights_over
from factory.prior.generators.oprior import Scm
from factory.prior.generators.protocol import Generator
from factory.prior.knobs import Knobs
from factory.prior.pipeline import find_generator
from factory.prior.registry import Parts, load_parts
from factory.prior.settings import Curriculum, Settings
from factory.prior.table import GROUPS, Module
from factory.prior.target import Target

MAX_HIDDEN_CELLS = 100_000_000
SECTIONS = ("scm", "target", "quality", *GROUPS, "curriculum")


class Recipe(Settings):
    """Everything that decides a release's episodes, apart from the seed. `load_recipe` makes one."""

    @property
    def ordered(self) -> bool:
        """Whether episodes run from easy to hard."""
        return self.curriculum is not None

    @property
    def maker(self) -> Generator:
        """The generator that `generator` names."""
        return find_generator(self.generator)

    @property
    def user_modules(self) -> list[str]:
        """The users' modules that generating imports."""
        return named_modules({"generator": self.generator, "plugins": self.plugins})

    def chosen_parts(self) -> set[type[Knobs]]:
        """The modules that are on, the families that have weight, and the parts that those give weight to."""
        chosen: set[type[Knobs]] = {
            module
            for module in self.parts.of(Module).values()
            if (group := getattr(self, module.group)) and getattr(group, module.name).on
        }
        found = self.weighted_by(Scm)
        while found:
            chosen |= found
            found = {other for part in found for other in self.weighted_by(part)} - chosen
        return chosen

    def weighted_by(self, part: type[Knobs]) -> set[type[Knobs]]:
        """The parts that this one may choose, such as the mechanisms of the hybrid's edges."""
        section = getattr(self, part.group)
        return {
            self.parts.of(knob.parts)[name]
            for key, knob in part.knobs.items()
            if knob.parts and section
            for name, weight in getattr(section if part is Scm else getattr(section, part.name), key).items()
            if weight
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return _parse_json, (self.model_dump_json(),)  # its class is made at run time, so pickle cannot find it


class Gated(Section):
    on: bool
    p: Share  # the chance that a task gets the module


@functools.cache
def recipe_schema(parts: Parts) -> type[Recipe]:
    def section(kind: type[Knobs], base: type[Section], inner: dict[str, Any]) -> type[Section]:
        fields = {
            name: (weights_over(tuple(parts.of(knob.parts))) if knob.parts else knob.schema, ...)
            for name, knob in kind.knobs.items()
        }
        if taken := fields.keys() & inner.keys():
            raise FactoryError(f"no part can be named {min(taken)!r}, since scm.{min(taken)} is a recipe key")
        return _model(kind.name, base, fields | inner)

    def sections_of(group: str, base: type[Section]) -> dict[str, Any]:
        return {
            part.name: (section(part, base, {}), ...) for part in parts.all if part.group == group and part.defaults()
        }

    groups = {group: _model(group, Section, sections_of(group, Gated)) for group in GROUPS}
    sections = groups | {
        "scm": section(Scm, Section, sections_of("scm", Section)),
        "target": section(Target, Section, {}),
        "curriculum": _model("curriculum", Curriculum, {group: (model, ...) for group, model in groups.items()}),
    }
    return _model("Recipe", Recipe, {name: (model | None, None) for name, model in sections.items()})


def _model(name: str, base: type[Section], fields: dict[str, Any]) -> Any:
    return create_model(name, __base__=base, **fields)


def named_code(data: dict[str, Any]) -> tuple[Generator, tuple[str, ...]]:
    """The generator and plugins that a recipe's data names. None of the users' code is imported."""
    generator, plugins = data.get("generator", "oprior"), data.get("plugins", ())
    if not isinstance(generator, str):
        raise FactoryError(f'recipe key generator: must be a name such as "my_module:make", not {generator!r}')
    if not isinstance(plugins, list | tuple) or not all(map(_is_module_name, plugins)):
        raise FactoryError(f'recipe key plugins: must list modules, such as ["my_package"], not {plugins!r}')
    return find_generator(generator), tuple(plugins)


def named_modules(data: dict[str, Any]) -> list[str]:
    """The users' modules that a recipe's data names. None of them is imported."""
    generator, plugins = named_code(data)
    return list(dict.fromkeys([*plugins, *(module for module, _ in generator.code)]))


def _is_module_name(name: object) -> bool:
    return isinstance(name, str) and all(map(str.isidentifier, name.split(".")))


def parse_recipe(data: dict[str, Any]) -> Recipe:
    """Check a resolved recipe. This imports the plugins that it lists.

    Args:
        data: Every key of the recipe, as `Recipe.model_dump` gives them.
    """
    generator, plugins = named_code(data)
    for key in SECTIONS:
        if key not in generator.sections and data.get(key) is not None:
            takes = ", ".join(["a shape", *generator.sections])
            raise FactoryError(f"recipe key {key}: {data['generator']} is an outside generator, and takes only {takes}")
    schema = recipe_schema(load_parts(plugins))
    try:
        recipe = schema.model_validate(data)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        raise FactoryError(_explain(schema, problem)) from None
    for key in generator.sections:
        if key != "curriculum" and getattr(recipe, key) is None:
            raise FactoryError(f"recipe key {key}: missing")
    if recipe.scm and (units := _hidden_units(recipe.scm)) * recipe.shape.rows[1] > MAX_HIDDEN_CELLS:
        raise FactoryError(
            f"{recipe.shape.rows[1]:,} rows of an SCM with {units:,} hidden units are past the limit of "
            f"{MAX_HIDDEN_CELLS:,} cells"
        )
    return recipe


@functools.lru_cache(maxsize=16)  # a live stream sends its recipe with every task
def _parse_json(text: str) -> Recipe:
    return parse_recipe(json.loads(text))


def _hidden_units(scm: Any) -> int:
    """The most that an SCM holds at once, apart from those that grow with the features."""
    graph = scm.graph.nodes[1] * scm.graph.latent[1] if scm.family["graph"] else 0
    return max(scm.layered.width[1] * scm.layered.layers[1], 2 * scm.hybrid.effects[1], scm.gp.points[1], graph)


def section_at(schema: type[Recipe], path: tuple[str, ...]) -> type[Section] | None:
    """The section that a path of keys names, if it names one."""
    section: type[Section] = schema
    for key in path:
        annotation = section.model_fields[key].annotation if key in section.model_fields else None
        kinds = [kind for kind in (annotation, *get_args(annotation)) if isinstance(kind, type(Section))]
        if not kinds:
            return None
        section = kinds[0]
    return section


def _explain(schema: type[Recipe], problem: Any) -> str:
    def keys_at(*path: str) -> list[str]:
        """The keys that a file may give in a section, with those that resolving it uses up."""
        section = section_at(schema, path)
        directives = ["extends"] if not path else ["profile"] if path[-1] in (*GROUPS, "shape") else []
        return [*directives, *section.model_fields] if section else []

    path = [key for key in problem["loc"] if isinstance(key, str)]
    key = ".".join(path)
    if problem["type"] == "extra_forbidden":
        *above, last = path
        misplaced = [f"{name}.{last}" for name in keys_at(*above) if last in keys_at(*above, name)]
        hint = suggestion(misplaced[0], misplaced) if misplaced else suggestion(last, keys_at(*above))
        return f"unknown recipe key {key!r}: {hint}"
    if problem["type"] == "value_error":
        return f"recipe key {key}: {problem['ctx']['error']}"
    if problem["type"] == "missing":
        return f"recipe key {key}: missing"
    if problem["type"] == "model_type":
        return f"recipe key {key}: this is a table, so set one of its keys: {', '.join(keys_at(*path))}"
    return f"recipe key {key}: {problem['msg'].replace('Input should', 'must')}, not {problem['input']!r}"
