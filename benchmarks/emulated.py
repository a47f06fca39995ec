"""Compares this processor's episodes with those of emulated ones: python -m benchmarks.emulated [VARIANT...].

It needs qemu-user 10 and objdump, and exits with 1 if anything differs. Workers start as those of a build do, with no
numerical variable set, but inside the emulator. They load the kernels that this processor compiled, since compiling
all of them there would take minutes, so a sample is compiled on both sides and compared.
"""

import argparse
import contextlib
import json
import os
import platform
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from benchmarks.machine_code import Compilation, compile_kernel, files_in_use, has_fastmath, instructions
from cluster import Pool
from factory.build.provenance import worker_environment
from factory.recipes import load_recipe, variant_names
from manifests.invariants import content_digest
from manifests.schema import sha256

NATIVE = "native"
TASKS = ("classification", "regression")
SMALL = ("shape.rows=48:96", "shape.features=2:8", "shape.classes=2:4", "shape.block=1")
# Larger products are split into blocks, whose sizes could follow the processor's caches.
LARGE = {
    "default": ("shape.block=1",),
    "long": ("shape.rows=5000", "shape.features=8"),
    "wide": ("shape.rows=128", "shape.features=450"),
}
_NUMERICAL = ("NPY_", "NUMBA_", "OPENBLAS_", "OMP_", "GLIBC_TUNABLES")


@contextlib.contextmanager
def worker_on(cpu: str, **environment: str) -> Iterator[Pool]:
    """A worker on this processor or one of qemu's, which inherits no numerical variable."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith(_NUMERICAL)}
    emulator = "" if cpu == NATIVE else f"qemu-x86_64 -cpu {cpu},check=off"
    with tempfile.TemporaryDirectory() as folder, Pool(1, worker_environment(load_recipe("g1a")) | environment) as pool:
        python = Path(folder, "python")  # qemu does not follow exec, so it must start the worker itself
        python.write_text(f'#!/bin/sh\nexec {emulator} {shlex.quote(sys.executable)} "$@"\n')
        python.chmod(0o700)
        with mock.patch.object(sys, "executable", str(python)), mock.patch.dict(os.environ, clean, clear=True):
            first = pool.submit(os.getpid).result()
        yield pool
        if pool.submit(os.getpid).result() != first:
            raise RuntimeError(f"the worker on {cpu} died, and the one that replaced it was not emulated")


def qemu_version() -> tuple[int, ...]:
    words = subprocess.run(["qemu-x86_64", "--version"], capture_output=True, text=True, check=True).stdout.split()
    return tuple(map(int, words[2].split(".")))


def processor() -> str:
    """What the CPUID instruction tells this process. /proc/cpuinfo would describe the host."""
    from llvmlite import binding

    from factory.build.numerics import numeric_fingerprint

    features = binding.get_host_cpu_features()
    widest = next((name for name in ("avx512f", "avx2") if features[name]), "no avx2")
    return f"{binding.get_host_cpu_name()} with {widest}, fingerprint {numeric_fingerprint()}"


def digests(variant: str, settings: tuple[str, ...], count: int, seed: int) -> list[str]:
    """Of each episode's table, its ω and its rejections."""
    from factory.prior.pipeline import generate_each

    draws = generate_each(load_recipe(variant, settings), seed, range(count))
    return [sha256(json.dumps([content_digest(each), each.omega, rejected]).encode()) for each, rejected in draws]


def compare_episodes(workers: dict[str, Pool], variant: str, small: int, large: int, seed: int) -> bool:
    samples = {task: ((*SMALL, f"shape.task={task}"), small) for task in TASKS}
    samples |= {name: ((*shape, "shape.task=mixed"), large) for name, shape in LARGE.items() if large}
    all_equal = True
    for name, sample in samples.items():
        started = time.monotonic()
        made = {cpu: worker.submit(digests, variant, *sample, seed).result() for cpu, worker in workers.items()}
        native = made.pop(NATIVE)
        equal = {cpu: sum(a == b for a, b in zip(native, theirs, strict=True)) for cpu, theirs in made.items()}
        counts = ", ".join(f"{count} of {len(native)} equal on {cpu}" for cpu, count in equal.items())
        whole = sha256("".join(native).encode())[:12]  # to compare runs with other libraries or another Python
        print(f"{variant:6} {name:15} {counts} ({whole}, {time.monotonic() - started:.0f} s)", flush=True)
        all_equal &= set(equal.values()) == {len(native)}
    return all_equal


def compiled_on(cpu: str, sample: list[Compilation]) -> list[list[str]]:
    with tempfile.TemporaryDirectory() as empty, worker_on(cpu, NUMBA_CACHE_DIR=empty) as worker:
        return [instructions(worker.submit(compile_kernel, each).result()) for each in sample]


def compare_kernels(used: list[Compilation], cpus: list[str], count: int) -> bool:
    # Those with fastmath come first, since only there can the compiler's choices change a result.
    sample = sorted(used, key=has_fastmath, reverse=True)[:count]
    native = compiled_on(NATIVE, sample)
    equal = {cpu: compiled_on(cpu, sample) == native for cpu in cpus}
    verdicts = ", ".join(f"{'equal' if same else 'DIFFERENT'} on {cpu}" for cpu, same in equal.items())
    print(f"{len(sample)} of {len(used)} kernels, {sum(map(len, native)):,} instructions: {verdicts}", flush=True)
    return all(equal.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="*", help="by default, all of ours")
    parser.add_argument("--cpus", nargs="+", default=["Haswell", "EPYC-Rome"], help="from qemu-x86_64 -cpu help")
    parser.add_argument("--small", type=int, default=500, help="small episodes per variant and task")
    parser.add_argument("--large", type=int, default=2, help="episodes per variant and larger shape")
    parser.add_argument("--kernels", type=int, default=3, help="kernels to compile under emulation")
    parser.add_argument("--seed", type=int, default=0, help="the first variant's; the others count up from it")
    options = parser.parse_args()
    ours = [name for name in variant_names() if load_recipe(name).scm]
    if (qemu := qemu_version()) < (10,):
        sys.exit("Install qemu-user 10 or newer. In 7.2, a gather indexed by ymm4 reads the wrong memory.")
    print(f"Python {platform.python_version()}, {' '.join(platform.libc_ver())}, qemu {qemu[0]}.{qemu[1]}", flush=True)
    with contextlib.ExitStack() as stack:
        workers = {cpu: stack.enter_context(worker_on(cpu)) for cpu in (NATIVE, *options.cpus)}
        for cpu, worker in workers.items():
            print(f"{cpu}: {worker.submit(processor).result()}", flush=True)
        # A seed each, since variants with one seed share much of their work.
        verdicts = [
            compare_episodes(workers, variant, options.small, options.large, options.seed + ours.index(variant))
            for variant in options.variants or ours
        ]
        used = list(workers[NATIVE].submit(files_in_use).result())
    if options.kernels:
        verdicts.append(compare_kernels(used, options.cpus, options.kernels))
    print(f"{'All equal' if all(verdicts) else 'NOT EQUAL'}, in {sum(os.times()[:4]):.0f} s of CPU time.")
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    from benchmarks import emulated  # workers find functions by their module's name

    emulated.main()
