"""Starts Ingot and the peers, pinned to the same cores, and asks them for results and times."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jobs import CHECKED_STEPS, HERE, Job

BUILD = HERE.parents[1] / "build"
INGOT = str(BUILD / "ingot")
PREDICTORS = ["ONNX Runtime", "ncnn", "OpenVINO"]  # the peers that do not train
PEERS = ["PyTorch", "torch.compile", "JAX", *PREDICTORS]
CORES = sorted(os.sched_getaffinity(0))

# Not -march=native, which ignores INGOT_ARCH, and under which clang splits a 512-bit vector in two.
PEAK_FLAGS = {"avx512": ["-mavx512f", "-mfma"], "avx2": ["-mavx2", "-mfma"]}


class BenchmarkError(Exception):
    pass


def pinned(threads: int) -> list[str]:
    """The start of a command that runs on this many cores. The first core is left for last: it takes the interrupts."""
    return ["taskset", "--cpu-list", ",".join(map(str, CORES[-threads:]))]


def watched(report: Path) -> list[str]:
    """The start of a command whose peak resident size, in KiB, goes to a file."""
    return ["time", "--format=%M", f"--output={report}"]


def run(command: list[str], threads: int = 1, **environment: str) -> str:
    done = subprocess.run([*pinned(threads), *command], env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(f"{' '.join(command)}: status {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def wall_seconds(command: list[str], threads: int = 1, **environment: str) -> float:
    start = time.perf_counter()
    run(command, threads, **environment)
    return time.perf_counter() - start


def uncached_seconds(command: list[str], empty_folder: Path, threads: int = 1) -> float:
    return wall_seconds(command, threads, XDG_CACHE_HOME=str(empty_folder), CCACHE_DISABLE="1")


def peak_mib(command: list[str], note: Path) -> float:
    """The command runs once beforehand to fill the cache, or the peak would be the C compiler's."""
    run(command)
    run(watched(note) + command)
    return int(note.read_text()) / 1024


def compile_c(program: Path, sources: list[Path], flags: list[str]) -> None:
    run([*shlex.split(os.environ.get("CC") or "cc"), "-O2", *map(str, sources), *flags, "-o", str(program)])


@cache
def architecture() -> str:
    """The one that Ingot's engines use here. `ingot check` starts with "NAME: batch N, ARCHITECTURE, N kernels"."""
    arch = os.environ.get("INGOT_ARCH") or "native"
    return run([INGOT, "check", str(HERE / "columns.lua"), "--arch", arch]).split(", ")[1]


@cache
def peak_program() -> Path:
    program = BUILD / "benchmark" / f"peak-{architecture()}"
    program.parent.mkdir(exist_ok=True)
    compile_c(program, [HERE / "peak.c"], ["-ffp-contract=fast", *PEAK_FLAGS.get(architecture().partition("-")[0], [])])
    return program


def fma_peak() -> float:
    """One core's, in GFLOP/s, with the vectors of Ingot's architecture."""
    return float(run([str(peak_program())]))


def ingot(verb: str, arguments: Sequence[str], engine: str, threads: int) -> list[str]:
    return [INGOT, verb, *arguments, "--engine", engine, "--threads", str(threads)]


def ingot_on_fixture(job: Job, folder: Path, engine: str, threads: int, steps: int = 1) -> list[str]:
    files = ["--weights", f"{folder}/weights.safetensors", "--input", f"{folder}/input.npy"]
    if job.mode != "train":
        return [*ingot("run", job.arguments, engine, threads), *files, "--output", f"{folder}/output.npy"]
    options = [
        "--target",
        f"{folder}/target.npy",
        "--steps",
        str(steps),
        "--no-shuffle",
        "--log",
        f"{folder}/log.jsonl",
    ]
    return [*ingot("train", job.arguments, engine, threads), *files, *options]


def ingot_result(job: Job, folder: Path, engine: str, threads: int) -> list[float]:
    """The first losses, or the output."""
    (folder / "log.jsonl").unlink(missing_ok=True)
    run(ingot_on_fixture(job, folder, engine, threads, CHECKED_STEPS), threads)
    if job.mode != "train":
        return list(np.load(folder / "output.npy").ravel())
    lines = map(json.loads, (folder / "log.jsonl").read_text().splitlines())
    return list({line["step"]: line["loss"] for line in lines if "step" in line and "loss" in line}.values())


def ingot_bench(arguments: Sequence[str], mode: str, engine: str, threads: int, seconds: float) -> dict[str, float]:
    options = ["--mode", mode, "--json", "--seconds", str(seconds)]
    return json.loads(run([*ingot("bench", arguments, engine, threads), *options], threads))


def ingot_epoch_step(job: Job, engine: str, data: Path) -> float:
    """The mean µs of a step in one epoch, by the command's own clock. The rate suits pixels from 0 to 255."""
    files = ["--input", f"{data}/train-images-idx3-ubyte.gz", "--target", f"{data}/train-labels-idx1-ubyte.gz"]
    summary = run([*ingot("train", job.arguments, engine, 1), *files, "--epochs", "1", "--lr", "1e-4"])
    found = re.match(r"trained (\d+) steps in (\S+) s", summary)
    if not found:
        raise BenchmarkError(f"{job.label}: no time in {summary!r}")
    return 1e6 * float(found[2]) / int(found[1])


class Peer:
    """A running peer.py. It stays alive from round to round, so it compiles each job once."""

    def __init__(self, name: str, threads: int, wrapper: list[str] | None = None, **environment: str) -> None:
        self.name, self.threads = name, threads
        settings = {"OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads), "JAX_PLATFORMS": "cpu"}
        # Without these, glibc gives large tensors back to the kernel after every step.
        settings |= {} if wrapper else {"MALLOC_TRIM_THRESHOLD_": str(1 << 32), "MALLOC_MMAP_THRESHOLD_": str(1 << 25)}
        self.process = subprocess.Popen(
            [*pinned(threads), *(wrapper or []), sys.executable, str(HERE / "peer.py"), name, str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **settings, **environment},
        )

    def ask(self, do: str, **arguments: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps({"do": do, **arguments}), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise BenchmarkError(f"{self.name} stopped during '{do}'")
        return json.loads(answer)

    def work(self, do: str, job: Job, folder: Path, **arguments: Any) -> Any:
        return self.ask(do, job=asdict(job), folder=str(folder), **arguments)

    def measure(self, seconds: float) -> float:
        median = self.ask("measure", seconds=seconds)
        if self.threads > 1:
            time.sleep(0.25)  # its idle workers spin for up to 0.2 s, on the next contender's cores
        return median

    def close(self) -> None:
        self.process.communicate()
