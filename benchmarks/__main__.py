"""Every benchmark, one after another: python -m benchmarks. Each also runs alone, as python -m benchmarks.NAME."""

import subprocess
import sys

for name in ("generators", "growth", "commands", "schedulers", "loading", "scale"):
    # A process each, so that none measures another's imports or memory.
    subprocess.run([sys.executable, "-u", "-m", f"benchmarks.{name}"], check=True)
