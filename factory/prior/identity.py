"""What fixes the episodes that a seed yields, beside the source."""

from typing import Any

from factory.prior.source import code_digest

__all__ = ["KEEP_FREED_MEMORY", "ONE_THREAD", "PRIOR_VERSION", "code_digest", "without_off_modules"]

# Rises with any change to what a seed yields. tests/prior/golden.json holds it to that.
PRIOR_VERSION = 3

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# By default glibc hands each large array back to the kernel, and faults it in again for the next use. So does
# Arrow's own allocator.
KEEP_FREED_MEMORY = dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(1 << 30))
KEEP_FREED_MEMORY["ARROW_DEFAULT_MEMORY_POOL"] = "system"


def without_off_modules(recipe: dict[str, Any]) -> dict[str, Any]:
    """A resolved recipe's data, less what decides nothing: the modules that it has off, and weights of 0."""
    kept = _without_zero_weights(recipe)
    for group in ("realism", "shift"):
        modules = kept.get(group)
        off = {name for name, ranges in modules.items() if _is_off(ranges)} if isinstance(modules, dict) else set()
        for holder in (kept, kept.get("curriculum")):
            if isinstance(holder, dict) and isinstance(holder.get(group), dict):
                holder[group] = {name: ranges for name, ranges in holder[group].items() if name not in off}
    return kept


def _is_off(ranges: Any) -> bool:
    return isinstance(ranges, dict) and ranges.get("on") is False


def _without_zero_weights(table: dict[str, Any], path: tuple[str, ...] = ()) -> dict[str, Any]:
    if _is_knob(path):  # the only knob that holds a table is one of weights
        return {name: weight for name, weight in table.items() if weight}
    return {
        key: _without_zero_weights(value, (*path, key)) if isinstance(value, dict) else value
        for key, value in table.items()
    }


def _is_knob(path: tuple[str, ...]) -> bool:
    """By its place in a recipe. A stored one may have parts that are gone, or a plugin that must not be imported."""
    from factory.prior.generators.oprior import Scm  # imported late, since it loads numba

    match path:
        case ("scm", name):
            return name in Scm.knobs
        case ("target", _) | ("scm" | "realism" | "shift", _, _) | ("curriculum", _, _, _):
            return True
    return False
