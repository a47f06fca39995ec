"""One pass over a sample of a release, or over real tables, that measures structure and difficulty."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Lock

from threadpoolctl import threadpool_limits

from cluster import usable_cpus
from factory.errors import FactoryError
from factory.prior.streams import keyed_rng
from factory.study.alignment.structure import Structure, structure_of
from factory.study.difficulty import TaskDifficulty, episode_task, table_tasks
from factory.study.sampling import observed_cells
from factory.study.tables import RealTable
from manifests import Release

SCORED_EPISODES = 300
READERS = 8
MAX_BYTES_IN_MEMORY = 128 << 20  # of episodes, each of which is copied a few times


@dataclass(frozen=True)
class Survey:
    structures: list[Structure]  # one per draw, in the order drawn
    tasks: list[TaskDifficulty]


@dataclass(frozen=True)
class RealSurvey:
    structures: dict[str, Structure]  # by table
    tasks: list[TaskDifficulty]


def survey_release(release: Release, draws: int, seed: int = 0) -> Survey:
    """Draws repeat an episode only if the release has too few."""
    drawn = keyed_rng(seed, "survey").choice(len(release), draws, replace=len(release) < draws).tolist()
    distinct = list(dict.fromkeys(drawn))
    scored = set(distinct[:SCORED_EPISODES])
    structures, tasks = {}, {}
    fitting = Lock()  # small trees are mostly Python, so threads that fit them together only slow each other

    def visit(index: int) -> None:
        episode = release[index]
        structures[index] = structure_of(observed_cells(episode), keyed_rng(seed, "structure", index))
        if index in scored:
            with fitting:
                tasks[index] = episode_task(episode, seed)

    with threadpool_limits(1), ThreadPoolExecutor(_readers(release)) as pool:
        list(pool.map(visit, sorted(distinct)))
    return Survey([structures[index] for index in drawn], [tasks[index] for index in sorted(tasks)])


def _readers(release: Release) -> int:
    fit = MAX_BYTES_IN_MEMORY * len(release) // release.manifest.bytes
    return max(1, min(READERS, fit, READERS if release.remote else usable_cpus()))


def survey_tables(tables: Sequence[RealTable], seed: int = 0) -> RealSurvey:
    with threadpool_limits(1):
        structures = {
            table.name: structure_of(table.x, keyed_rng(seed, f"structure of {table.name}")) for table in tables
        }
    for name, structure in structures.items():
        if not len(structure.spectrum):
            raise FactoryError(f"no feature of the real table {name!r} varies, so there is nothing to compare with")
    return RealSurvey(structures, table_tasks(tables, seed))
