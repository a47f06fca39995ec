"""The TabICL baselines, whose episodes come from the `tabicl` package."""

from types import MappingProxyType

from factory.errors import require_extra
from factory.prior.generators.protocol import Generator
from factory.prior.settings import Settings
from manifests.episode import Episode


class TabICL(Generator):
    limitations = (
        "No leakage contract: TabICL fits its scaling, class thresholds and filters on query rows too.",
        "No record of ω: TabICL does not report its task-level choices.",
        "No independent streams: it draws from global random state, so regeneration needs the same tabicl and "
        "torch versions and PYTHONHASHSEED=0.",
        "No fixed feature count: an episode may have fewer features than its block.",
    )
    libraries = ("scikit-learn", "tabicl", "torch", "xgboost")
    environment = MappingProxyType({"PYTHONHASHSEED": "0"})  # it iterates over sets of strings
    shard_episodes = 32  # it is far slower than the others

    def check_installed(self) -> None:
        require_extra("baselines", "tabicl", "xgboost")

    def generate(self, settings: Settings, seed: int, index: int, query_salt: int) -> tuple[Episode, list[str]]:
        from factory.prior.baselines.tabicl import tabicl_episode  # this imports torch

        return tabicl_episode(settings.generator, settings.shape, seed, index)
