"""Every benchmark, one after another: python -m benchmarks. Each also runs alone, as python -m benchmarks.NAME."""

import subprocess
import sys


def run(name: str, *options: str) -> None:
    print(f"\n== benchmarks.{name}", *options, flush=True)
    # A process each, so that none measures another's imports or memory.
    subprocess.run([sys.executable, "-u", "-m", f"benchmarks.{name}", *options], check=True)


for name in ("headline", "growth", "commands", "schedulers", "plugins", "scale", "streaming", "loading"):
    run(name)
for name in ("learnability", "difficulty"):
    run(name)
run("generators", "variants", "graph")
run("pinning")
