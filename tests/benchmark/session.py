"""What the sections of one run share: its options, the running peers, the fixtures, and taking turns."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from typing import Any

import contenders
import numpy as np
from contenders import BenchmarkError, Peer
from jobs import Job
from report import Row

type Timer = Callable[[], float]


def announce(label: str) -> None:
    print(f"  {label}", file=sys.stderr)


def require_same(label: str, ours: Any, name: str, theirs: Any, rtol: float = 1e-4, atol: float = 1e-5) -> None:
    ours, theirs = np.ravel(ours), np.ravel(theirs)
    if len(ours) != len(theirs):
        raise BenchmarkError(f"{label}: Ingot gives {len(ours)} values but {name} gives {len(theirs)}")
    for index in np.flatnonzero(~np.isclose(ours, theirs, rtol=rtol, atol=atol)):
        raise BenchmarkError(f"{label}: value {index} is {ours[index]} from Ingot but {theirs[index]} from {name}")


class Session:
    def __init__(self, options: argparse.Namespace, stack: ExitStack) -> None:
        self.options, self.stack = options, stack
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.running: dict[tuple[str, int], Peer] = {}
        self.peaks: list[float] = []

    def peer(self, name: str, threads: int = 1) -> Peer:
        if (name, threads) not in self.running:
            self.running[name, threads] = self.stack.enter_context(closing(Peer(name, threads)))
        return self.running[name, threads]

    def chosen(self, jobs: list[Job]) -> Iterator[Job]:
        for job in jobs:
            if not self.options.workloads or job.name in self.options.workloads:
                announce(job.label)
                yield job

    def fixture(self, job: Job) -> Path:
        folder = self.scratch / job.label.replace(" ", "_").replace("=", "")
        if not folder.exists():
            folder.mkdir()
            self.peer("PyTorch").work("fixture", job, folder)
        return folder

    def empty_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def sample_peak(self) -> None:
        self.peaks.append(contenders.fma_peak())

    def alternate(self, timers: dict[str, Timer], most_rounds: int = sys.maxsize) -> Row:
        """Each round starts with a different contender."""
        names = list(timers)
        samples: dict[str, list[float]] = {name: [] for name in names}
        for turn in range(min(self.options.rounds, most_rounds)):
            for name in names[turn % len(names) :] + names[: turn % len(names)]:
                samples[name].append(timers[name]())
        return {"times": {name: median(values) for name, values in samples.items()}, "samples": samples}

    def ingot_timer(
        self, arguments: Sequence[str], mode: str, row: Row | None = None, engine: str = "", threads: int = 1
    ) -> Timer:
        """Gives the µs of a call by `ingot bench`, and notes the call's FLOPs in the row."""

        def timer() -> float:
            result = contenders.ingot_bench(
                arguments, mode, engine or self.options.engine, threads, self.options.seconds
            )
            if row is not None:
                row["flops"] = result["flops"]
            return result["median_us"]

        return timer
