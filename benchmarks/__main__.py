"""Every benchmark, one after another: python -m benchmarks. Each also runs alone, as python -m benchmarks.NAME."""

import subprocess
import sys

from benchmarks.builds import as_options

# For epochs, then for dumps and live streams. The default shape has the loader's whole benchmark.
LOADED_EPISODES = {"small": (16_384, 16_384), "long": (16, 16), "wide": (1536, 256)}
LOCAL_PARTS = ("--only=local", "--only=hdf5", "--only=live")


def run(name: str, *options: str) -> None:
    print(f"\n== benchmarks.{name}", *options, flush=True)
    # A process each, so that none measures another's imports or memory.
    subprocess.run([sys.executable, "-u", "-m", f"benchmarks.{name}", *options], check=True)


for name in ("headline", "growth", "commands", "schedulers", "plugins", "scale", "streaming", "loading"):
    run(name)
for name in ("learnability", "difficulty"):
    run(name)
run("generators", "variants", "graph")
for shape, (n, sample) in LOADED_EPISODES.items():
    run("loading", *as_options(shape), f"--n={n}", f"--sample={sample}", *LOCAL_PARTS)
