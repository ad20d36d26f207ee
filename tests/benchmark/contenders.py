"""Starts Ingot and the peers, pinned to the same cores, and asks them for results and times."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from jobs import CHECKED_STEPS, HERE, Job

BUILD = HERE.parents[1] / "build"
PEERS = ["PyTorch", "torch.compile", "JAX", "ONNX Runtime"]
CORES = sorted(os.sched_getaffinity(0))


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


def fma_peak() -> float:
    return float(run([str(BUILD / "benchmark" / "peak")]))


def ingot(verb: str, job: Job, engine: str, threads: int) -> list[str]:
    return [str(BUILD / "ingot"), verb, *job.arguments, "--engine", engine, "--threads", str(threads)]


def ingot_on_fixture(job: Job, folder: Path, engine: str, threads: int, steps: int = 1) -> list[str]:
    files = ["--weights", f"{folder}/weights.safetensors", "--input", f"{folder}/input.npy"]
    if job.mode != "train":
        return [*ingot("run", job, engine, threads), *files, "--output", f"{folder}/output.npy"]
    options = [
        "--target",
        f"{folder}/target.npy",
        "--steps",
        str(steps),
        "--no-shuffle",
        "--log",
        f"{folder}/log.jsonl",
    ]
    return [*ingot("train", job, engine, threads), *files, *options]


def ingot_result(job: Job, folder: Path, engine: str, threads: int) -> list[float]:
    """The first losses, or the output."""
    (folder / "log.jsonl").unlink(missing_ok=True)
    run(ingot_on_fixture(job, folder, engine, threads, CHECKED_STEPS), threads)
    if job.mode != "train":
        return list(np.load(folder / "output.npy").ravel())
    lines = map(json.loads, (folder / "log.jsonl").read_text().splitlines())
    return list({line["step"]: line["loss"] for line in lines if "step" in line and "loss" in line}.values())


def ingot_bench(job: Job, engine: str, threads: int, seconds: float, options: Sequence[str] = ()) -> dict[str, float]:
    command = [*ingot("bench", job, engine, threads), "--mode", job.mode, "--json", "--seconds", str(seconds)]
    return json.loads(run([*command, *options], threads))


def ingot_epoch_step(job: Job, engine: str, data: Path) -> float:
    """The mean µs of a step in one epoch, by the command's own clock. The rate suits pixels from 0 to 255."""
    files = ["--input", f"{data}/train-images-idx3-ubyte.gz", "--target", f"{data}/train-labels-idx1-ubyte.gz"]
    summary = run([*ingot("train", job, engine, 1), *files, "--epochs", "1", "--lr", "1e-4"])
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
