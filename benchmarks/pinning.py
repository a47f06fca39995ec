"""What pinning costs on this processor, in CPU time per episode: python -m benchmarks.pinning [VARIANT...]."""

import argparse
import time
from functools import partial

from benchmarks.emulated import NATIVE, processor, worker_on
from benchmarks.turns import in_turns
from cluster import SETUP_VARIABLE, Pool
from factory.recipes import load_recipe

SHAPES = {  # settings, and the episodes in a turn
    "default": (("shape.block=1",), 150),
    "small": (("shape.block=1", "shape.rows=150", "shape.features=5"), 300),
    "long": (("shape.block=1", "shape.rows=20000", "shape.features=50"), 6),
}


def cpu_seconds(variant: str, shape: str) -> float:
    from factory.prior.pipeline import generate_each

    settings, count = SHAPES[shape]
    recipe, started = load_recipe(variant, settings), time.process_time()
    for _ in generate_each(recipe, 0, range(count)):
        pass
    return (time.process_time() - started) / count


def _turn(worker: Pool, variant: str, shape: str, _: int) -> float:
    return worker.submit(cpu_seconds, variant, shape).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="*", default=["g2b", "graph", "tuned"])
    parser.add_argument("--turns", type=int, default=7)
    options = parser.parse_args()
    with worker_on(NATIVE) as pinned, worker_on(NATIVE, **{SETUP_VARIABLE: ""}) as unpinned:
        workers = {"pinned": pinned, "unpinned": unpinned}
        for name, worker in workers.items():
            print(f"{name}: {worker.submit(processor).result()}")
        for variant in options.variants:
            for shape in SHAPES:
                contenders = {name: partial(_turn, worker, variant, shape) for name, worker in workers.items()}
                in_turns(contenders, 1)  # compiles the kernels
                timings = in_turns(contenders, options.turns)
                times = ", ".join(f"{1000 * timings.seconds(name)[0]:.2f} ms {name}" for name in workers)
                print(f"{variant:6} {shape:8} {times}: {timings.speedup('unpinned', over='pinned'):.2f}×", flush=True)


if __name__ == "__main__":
    from benchmarks import pinning  # workers find functions by their module's name

    pinning.main()
