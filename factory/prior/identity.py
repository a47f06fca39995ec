"""What fixes the episodes that a seed yields."""

from typing import TYPE_CHECKING

from factory.prior.source import code_digest

if TYPE_CHECKING:
    from factory.recipes import Recipe

__all__ = ["PRIOR_VERSION", "code_digest"]

# Rises with any change to what a seed yields. tests/prior/golden.json holds it to that.
PRIOR_VERSION = 2

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# By default glibc hands each large array back to the kernel, and faults it in again for the next use.
KEEP_FREED_MEMORY = dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(1 << 30))


def worker_environment(recipe: "Recipe") -> dict[str, str]:
    """The variables that a generating process must start with."""
    hashing = {} if recipe.generator == "oprior" else {"PYTHONHASHSEED": "0"}  # TabICL iterates over sets of strings
    return ONE_THREAD | KEEP_FREED_MEMORY | hashing
