"""What a resolved recipe holds. The sections of the prior are derived from the knobs that its parts declare."""

import math
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, get_args

from pydantic import Field, ValidationError, create_model

from factory.errors import FactoryError, suggestion
from factory.prior.fields import Section, Share
from factory.prior.knobs import Knobs
from factory.prior.scm.families import PARTS, Scm
from factory.prior.shapes import ShapeRanges
from factory.prior.stages import MODULES
from factory.prior.target import Target

GROUPS = ("realism", "shift")
MAX_HIDDEN_CELLS = 100_000_000


class Gated(Section):
    on: bool = True
    p: Share  # the chance that a task gets the module


def _section(kind: type[Knobs], base: type[Section] = Section, **more: Any) -> Any:
    fields: dict[str, Any] = {name: (knob.schema, ...) for name, knob in kind.knobs.items()}
    return _model(f"{kind.__name__}Ranges", base, fields | more)


def _group(group: str) -> Any:
    fields = {kind.name: (_section(kind, Gated), ...) for kind in MODULES if kind.group == group}
    return _model(f"{group.title()}Ranges", Section, fields)


def _model(name: str, base: type[Section], fields: dict[str, Any]) -> Any:
    # Recipes travel to workers by pickle, which finds a class by its name in this module.
    globals()[name] = create_model(name, __base__=base, __module__=__name__, **fields)
    return globals()[name]


if TYPE_CHECKING:
    ScmRanges: TypeAlias = Any
    TargetRanges: TypeAlias = Any
    RealismRanges: TypeAlias = Any
    ShiftRanges: TypeAlias = Any
else:
    ScmRanges = _section(Scm, **{part.name: (_section(part), ...) for part in PARTS})
    TargetRanges = _section(Target)
    RealismRanges, ShiftRanges = map(_group, GROUPS)


class Quality(Section):
    tries: Annotated[int, Field(ge=1, le=20)]  # draws with one ω
    rounds: Annotated[int, Field(ge=1, le=50)]  # draws of ω
    min_active: Share  # of the features, not flat in the support
    max_majority: Annotated[float, Field(ge=0.5, le=1)]  # of the support, in one class or at one target value


class Curriculum(Section):
    """The ranges at episode 0, from which the recipe's own are reached at episode `horizon`."""

    schedule: Literal["linear", "cosine", "step"]
    horizon: Annotated[int, Field(ge=1)]
    realism: RealismRanges
    shift: ShiftRanges

    def progress(self, index: int) -> float:
        """α of eq. 13."""
        done = min(index / self.horizon, 1.0)
        if self.schedule == "cosine":
            return (1 - math.cos(math.pi * done)) / 2
        return min(int(3 * done) / 2, 1.0) if self.schedule == "step" else done


class Recipe(Section):
    name: Annotated[str, Field(pattern=r"^\w[\w .()+-]*$", max_length=80)]
    description: str = ""
    generator: Literal["oprior", "tabicl-v1", "tabicl-v2"] = "oprior"
    shape: ShapeRanges = ShapeRanges()
    # A baseline's own package is its whole prior, so it has none of the sections below.
    scm: ScmRanges | None = None
    target: TargetRanges | None = None
    quality: Quality | None = None
    realism: RealismRanges | None = None
    shift: ShiftRanges | None = None
    curriculum: Curriculum | None = None

    @property
    def ordered(self) -> bool:
        """Whether episodes run from easy to hard."""
        return self.curriculum is not None

    @property
    def lacks(self) -> tuple[str, ...]:
        """The guarantees that this recipe's generator does not give."""
        if self.generator == "oprior":
            return ()
        return (
            "No leakage contract: TabICL fits its scaling, class thresholds and filters on query rows too.",
            "No record of ω: TabICL does not report its task-level choices.",
            "No independent streams: it draws from global random state, so regeneration needs the same tabicl and "
            "torch versions and PYTHONHASHSEED=0.",
            "No fixed feature count: an episode may have fewer features than its block.",
        )


def parse_recipe(data: dict[str, Any]) -> Recipe:
    """Check a resolved recipe, such as the one in a manifest."""
    try:
        recipe = Recipe.model_validate(data)
    except ValidationError as error:
        problems = error.errors()
        raise FactoryError(_explain(min(problems, key=lambda found: found["type"] != "extra_forbidden"))) from None
    own = recipe.generator == "oprior"
    for key in ("scm", "target", "quality", *GROUPS):
        if own and getattr(recipe, key) is None:
            raise FactoryError(f"recipe key {key}: missing")
    for key in ("scm", "target", "quality", *GROUPS, "curriculum"):
        if not own and getattr(recipe, key) is not None:
            raise FactoryError(f"recipe key {key}: {recipe.generator} is an outside generator, and takes only a shape")
    if recipe.scm and (units := _hidden_units(recipe.scm)) * recipe.shape.rows[1] > MAX_HIDDEN_CELLS:
        raise FactoryError(
            f"{recipe.shape.rows[1]:,} rows of an SCM with {units:,} hidden units are past the limit of "
            f"{MAX_HIDDEN_CELLS:,} cells"
        )
    return recipe


def _hidden_units(scm: ScmRanges) -> int:
    """The most that an SCM holds at once, apart from those that grow with the features."""
    return max(scm.layered.width[1] * scm.layered.layers[1], 2 * scm.hybrid.effects[1], scm.gp.points[1])


def section_at(path: tuple[str, ...]) -> type[Section] | None:
    """The section that a path of keys names, if it names one."""
    section: type[Section] = Recipe
    for key in path:
        annotation = section.model_fields[key].annotation if key in section.model_fields else None
        kinds = [kind for kind in (annotation, *get_args(annotation)) if isinstance(kind, type(Section))]
        if not kinds:
            return None
        section = kinds[0]
    return section


def _keys_at(path: tuple[str, ...]) -> list[str]:
    """The keys that a file may give in a section, with those that resolving it uses up."""
    section = section_at(path)
    directives = ["extends"] if not path else ["profile"] if path[-1] in GROUPS else []
    return [*directives, *section.model_fields] if section else []


def _explain(problem: Any) -> str:
    path = tuple(key for key in problem["loc"] if isinstance(key, str))
    key = ".".join(path)
    if problem["type"] == "extra_forbidden":
        misplaced = [f"{name}.{path[-1]}" for name in _keys_at(path[:-1]) if path[-1] in _keys_at((*path[:-1], name))]
        hint = suggestion(misplaced[0], misplaced) if misplaced else suggestion(path[-1], _keys_at(path[:-1]))
        return f"unknown recipe key {key!r}: {hint}"
    if problem["type"] == "value_error":
        return f"recipe key {key}: {problem['ctx']['error']}"
    if problem["type"] == "missing":
        return f"recipe key {key}: missing"
    if problem["type"] == "model_type":
        return f"recipe key {key}: this is a table, so set one of its keys: {', '.join(_keys_at(path))}"
    return f"recipe key {key}: {problem['msg'].replace('Input should', 'must')}, not {problem['input']!r}"
