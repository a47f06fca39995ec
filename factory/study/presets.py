"""The settings of a study: what is trained, on which episodes, and how real tables are cut to score it."""

from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

from pydantic import Field, ValidationError, model_validator

from factory.errors import FactoryError
from factory.prior.fields import Section

MAX_ROWS = 2**15  # of a table that a learner reads: attention's cost grows with their square
MAX_ACTIVATIONS = 2**28  # cells × width × layers of one episode, which memory follows

Count = Annotated[int, Field(ge=1)]


class Training(Section):
    """With the episodes and the code, all that a checkpoint depends on."""

    learner: Literal["quick", "nanotabpfn"]
    layers: Annotated[int, Field(ge=2, le=64)]
    width: Annotated[int, Field(ge=2, le=2048)]
    heads: Count
    hidden: Annotated[int, Field(ge=1, le=8192)]
    optimiser: Literal["muon", "adamw"]
    rate: Annotated[float, Field(gt=0, le=1)]
    steps: Count
    batch_size: Count = 4
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"{self.heads} heads do not divide a width of {self.width}")
        return self


class EvaluationProtocol(Section):
    """How a real table is scored: in `cuts` cuts of at most this many context rows, queries and columns."""

    context: Annotated[int, Field(ge=4, le=MAX_ROWS // 2)] = 128
    queries: Annotated[int, Field(ge=4, le=MAX_ROWS // 2)] = 256
    columns: Count = 12
    cuts: Count = 6
    time_ordered: bool = False  # whether a cut's context comes from earlier rows, and its queries from later ones


class Preset(NamedTuple):
    training: Training
    sizes: dict[str, str]  # of the episodes that `ablate` builds, by key of a recipe's shape
    protocol: EvaluationProtocol


_SMALL_EPISODES = {"rows": "160", "features": "3:12", "support": "0.5:0.8"}

PRESETS = {
    "quick": Preset(
        Training(learner="quick", layers=4, width=48, heads=3, hidden=96, optimiser="muon", rate=3e-3, steps=1500),
        _SMALL_EPISODES,
        EvaluationProtocol(),
    ),
    "nano": Preset(
        Training(learner="nanotabpfn", layers=6, width=32, heads=2, hidden=64, optimiser="muon", rate=2e-3, steps=1500),
        _SMALL_EPISODES,
        EvaluationProtocol(),
    ),
    "long": Preset(
        Training(
            learner="quick",
            layers=4,
            width=48,
            heads=3,
            hidden=96,
            optimiser="muon",
            rate=2e-3,
            steps=4500,
            batch_size=2,
        ),
        {"rows": "640", "features": "3:12", "support": "0.5:0.85"},
        EvaluationProtocol(context=512, cuts=4),
    ),
    "paper": Preset(
        Training(
            learner="nanotabpfn", layers=6, width=192, heads=6, hidden=768, optimiser="adamw", rate=1e-4, steps=10_000
        ),
        {"rows": "512:1024", "features": "3:50", "support": "0.3:0.9"},
        EvaluationProtocol(context=896, queries=512, columns=50, cuts=3),
    ),
}


def check_size(rows: int, features: int, training: Training) -> None:
    """Refuse episodes that are too large for this learner."""
    max_cells = MAX_ACTIVATIONS // (training.width * training.layers)
    if rows > MAX_ROWS or rows * features > max_cells:
        raise FactoryError(
            f"episodes of {rows:,} rows by {features:,} features are past this learner's limits of {MAX_ROWS:,} rows "
            f"and {max_cells:,} cells"
        )


Settings = TypeVar("Settings", bound=Section)


def with_changes(settings: Settings, **changes: Any) -> Settings:
    """A checked copy of `settings` with those changes that are not None."""
    given = {name: value for name, value in changes.items() if value is not None}
    try:
        return type(settings)(**settings.model_dump() | given)
    except ValidationError as error:
        first = error.errors()[0]
        raise FactoryError(": ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])) from None
