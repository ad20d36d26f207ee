"""Times Ingot beside its peers. Run it through scripts/bench."""

import argparse
import json
import platform
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

import contenders
import numpy as np
import published
import report
from contenders import BUILD, CORES, PEERS, BenchmarkError, Peer
from jobs import PREDICTION, STREAM_STEPS, SWEEP, TRAINING, WORKLOADS, Job, predict, train
from report import Row

SECTIONS = {
    "main": "training and one-row prediction on one thread",
    "threads": "training on two threads",
    "jit": "the JIT against the native engine",
    "startup": "a whole one-row `ingot run`, by JIT and by an uncached native build",
    "compile": "time to the first step, uncached, against torch.compile and at ten times the depth",
    "memory": "peak resident size of training",
    "tables": "time and memory to read a CSV, up to ten million cells",
    "stream": "an LSTM fed 64 samples a call, against ONNX Runtime with explicit state, and on silence",
    "weights": "16-bit and 8-bit weights against float32, on one row of a model larger than the caches",
    "epoch": "an epoch of `ingot train` on Fashion-MNIST, against its bare train steps",
    "imported": "ONNX exports against the same scripts, and MobileNetV2 and MiniLM against ONNX Runtime",
    "published": "SmolLM2 and ResNet-18 against llama.cpp, PyTorch and ONNX Runtime, on one and two threads",
    "published_memory": "peak resident size of training SmolLM2, and of loading it",
    "published_compile": "time to their first step, uncached, against torch.compile; only on request",
    "sweep": "other sizes, GRUs, and strided and depthwise convolutions",
}
USUAL_SECTIONS = [name for name in SECTIONS if name != "published_compile"]
MEMORY_STEPS = 5
TABLE_COLUMNS = 20
TABLE_CELLS = [100_000, 1_000_000, 10_000_000]
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


class Session:
    def __init__(self, options: argparse.Namespace, stack: ExitStack) -> None:
        self.options, self.stack = options, stack
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.running: dict[tuple[str, int], Peer] = {}
        self.peaks: list[float] = []

    def peer(self, name: str, threads: int) -> Peer:
        if (name, threads) not in self.running:
            self.running[name, threads] = self.stack.enter_context(closing(Peer(name, threads)))
        return self.running[name, threads]

    def chosen(self, jobs: list[Job]) -> Iterator[Job]:
        for job in jobs:
            if not self.options.workloads or job.name in self.options.workloads:
                print(f"  {job.label}", file=sys.stderr)
                yield job

    def fixture(self, job: Job) -> Path:
        folder = self.scratch / job.label.replace(" ", "_").replace("=", "")
        if not folder.exists():
            folder.mkdir()
            self.peer("PyTorch", 1).work("fixture", job, folder)
        return folder

    def empty_cache(self) -> str:
        return tempfile.mkdtemp(dir=self.scratch)

    def alternate(self, timers: dict[str, Callable[[], float]]) -> Row:
        """Each round starts with a different contender."""
        names = list(timers)
        samples: dict[str, list[float]] = {name: [] for name in names}
        for turn in range(self.options.rounds):
            for name in names[turn % len(names) :] + names[: turn % len(names)]:
                samples[name].append(timers[name]())
        return {"times": {name: median(values) for name, values in samples.items()}, "samples": samples}

    def ingot_timer(self, job: Job, engine: str, threads: int, row: Row) -> Callable[[], float]:
        def timer() -> float:
            result = contenders.ingot_bench(job, engine, threads, self.options.seconds)
            row["flops"] = result["flops"]
            return result["median_us"]

        return timer

    def race(self, job: Job, threads: int, target: float) -> Row:
        folder, engine = self.fixture(job), self.options.engine
        ours = contenders.ingot_result(job, folder, engine, threads)
        row: Row = {"job": job.label, "threads": threads, "target": target}
        timers = {"Ingot": self.ingot_timer(job, engine, threads, row)}
        if threads > 1:
            timers["Ingot, 1 thread"] = self.ingot_timer(job, engine, 1, row)
        for name in self.options.peers:
            if name == "ONNX Runtime" and job.mode == "train":
                continue
            peer = self.peer(name, threads)
            for theirs in peer.work("prepare", job, folder):
                if len(theirs) != len(ours) or not np.allclose(ours, theirs, rtol=1e-4, atol=1e-5):
                    raise BenchmarkError(f"{job.label}: Ingot gives {ours[:4]} but {name} gives {theirs[:4]}")
            timers[name] = partial(peer.measure, self.options.seconds)
        self.peaks.append(contenders.fma_peak())
        return self.alternate(timers) | row

    def main(self) -> list[Row]:
        return [self.race(job, 1, job.target) for job in self.chosen(TRAINING + PREDICTION)]

    def threads(self) -> list[Row]:
        return [self.race(job, 2, 1) for job in self.chosen(TRAINING if len(CORES) > 1 else [])]

    def sweep(self) -> list[Row]:
        return [self.race(job, 1, max(1, 0.75 * job.target)) for job in self.chosen(SWEEP)]

    def stream(self) -> list[Row]:
        """ONNX Runtime's calls, one after another, must give what Ingot gives for the whole sequence."""
        rows: list[Row] = []
        for job in self.chosen([Job("stream", "rnn", 1)]):
            folder, engine = self.fixture(predict(job.name)), self.options.engine

            def timer(*options: str, job: Job = job, engine: str = engine) -> float:
                arguments = ["--steps", str(STREAM_STEPS), *options]
                return contenders.ingot_bench(job, engine, 1, self.options.seconds, arguments)["median_us"]

            timers: dict[str, Callable[[], float]] = {"Ingot": timer, "on silence": partial(timer, "--silence")}
            if "ONNX Runtime" in self.options.peers:
                peer, ours = self.peer("ONNX Runtime", 1), contenders.ingot_result(job, folder, engine, 1)
                theirs = peer.work("prepare_stream", job, folder)
                if len(theirs) != len(ours) or not np.allclose(ours, theirs, rtol=1e-4, atol=1e-5):
                    raise BenchmarkError(f"{job.label}: Ingot ends {ours[-4:]} but ONNX Runtime ends {theirs[-4:]}")
                timers["ONNX Runtime"] = partial(peer.measure, self.options.seconds)
            rows.append(self.alternate(timers) | {"job": job.label, "target": job.target})
        return rows

    def weights(self) -> list[Row]:
        rows: list[Row] = []
        for job in self.chosen([predict("mlp", inputs=6000, hidden=12000)]):

            def timer(*options: str, job: Job = job) -> float:
                return contenders.ingot_bench(job, self.options.engine, 1, self.options.seconds, options)["median_us"]

            timers: dict[str, Callable[[], float]] = {"float32": timer}
            timers |= {kind: partial(timer, "--weight-type", kind) for kind in ("bf16", "int8")}
            times = self.alternate(timers)["times"]
            for kind, target in (("bf16", 1.5), ("int8", 2)):
                pair = {"float32": times["float32"], "small": times[kind]}
                rows.append({"job": f"{job.label}, {kind}", "times": pair, "target": target})
        return rows

    def epoch(self) -> list[Row]:
        """An epoch counts shuffling, gathering and progress, but not starting up and unpacking the files."""
        rows: list[Row] = []
        if not FASHION_MNIST.is_dir():
            print(f"  skipped: {FASHION_MNIST} is missing; install dataset-fashion-mnist", file=sys.stderr)
            return rows
        for job in self.chosen([train("mlp")]):
            engine = self.options.engine
            timers: dict[str, Callable[[], float]] = {
                "ingot train": partial(contenders.ingot_epoch_step, job, engine, FASHION_MNIST),
                "bare": self.ingot_timer(job, engine, 1, {}),
            }
            rows.append(self.alternate(timers) | {"job": job.label, "target": 1.15})
        return rows

    def imported(self) -> list[Row]:
        """Prediction on one thread. The exports are the ones that scripts/check-onnx compares."""
        rows: list[Row] = []
        timers: dict[str, Callable[[], float]]
        engine, seconds = self.options.engine, str(self.options.seconds)

        def ingot(verb: str, model: Row, *options: str) -> str:
            settings = ["--engine", engine, "--threads", "1"]
            return contenders.run([str(BUILD / "ingot"), verb, *model["arguments"], *settings, *options])

        def timer(model: Row) -> float:
            return json.loads(ingot("bench", model, "--mode", "predict", "--json", "--seconds", seconds))["median_us"]

        for job in self.chosen([predict(job.name, job.batch) for job in TRAINING]):
            model = self.peer("PyTorch", 1).ask("export", name=job.name, folder=str(self.scratch))
            row: Row = {"job": job.label, "target": 1.15}
            timers = {"imported": partial(timer, model), "script": self.ingot_timer(job, engine, 1, row)}
            rows.append(self.alternate(timers) | row)
        for name in ["mobilenetv2", "minilm"] * ("ONNX Runtime" in self.options.peers and not self.options.workloads):
            print(f"  {name}", file=sys.stderr)
            model = self.peer("PyTorch", 1).ask("export", name=name, folder=str(self.scratch))
            peer, output = self.peer("ONNX Runtime", 1), self.scratch / "output.npy"
            theirs = peer.ask("prepare_imported", path=model["arguments"][0], inputs=model["inputs"])
            ingot("run", model, *model["input_options"], "--output", str(output))
            if not np.allclose(np.load(output).ravel(), theirs, rtol=1e-3, atol=1e-4):
                raise BenchmarkError(f"{name}: Ingot and ONNX Runtime give different outputs")
            timers = {"imported": partial(timer, model), "ONNX Runtime": partial(peer.measure, self.options.seconds)}
            rows.append(self.alternate(timers) | {"job": f"predict {name} batch=1"})
        return rows

    def jit(self) -> list[Row]:
        rows = []
        for job in self.chosen([job for job in TRAINING if job.name != "block"]):
            row: Row = {"job": job.label, "target": 2 if job.name in ("mlp", "cnn") else 5}
            timers = {engine: self.ingot_timer(job, engine, 1, row) for engine in ("native", "jit")}
            rows.append(self.alternate(timers) | row)
        return rows

    def uncached_seconds(self, job: Job, engine: str) -> float:
        command = contenders.ingot_on_fixture(job, self.fixture(job), engine, 1)
        return contenders.wall_seconds(command, XDG_CACHE_HOME=self.empty_cache(), CCACHE_DISABLE="1")

    def startup(self) -> list[Row]:
        return [
            {"job": job.label, "target": 10}
            | self.alternate({engine: partial(self.uncached_seconds, job, engine) for engine in ("native", "jit")})
            for job in self.chosen([predict("mlp"), predict("policy")])
        ]

    def compile(self) -> list[Row]:
        """torch.compile takes so long that it is timed once, and by default on three workloads."""
        rows: list[Row] = []
        for job in self.chosen(TRAINING if self.options.workloads else [train("mlp"), train("cnn"), train("llama")]):
            ours = median(self.uncached_seconds(job, "native") for _ in range(min(3, self.options.rounds)))
            if "torch.compile" in self.options.peers:
                with closing(Peer("torch.compile", 1, TORCHINDUCTOR_CACHE_DIR=self.empty_cache())) as peer:
                    theirs = peer.work("first_step", job, self.fixture(job))
                rows.append(
                    {"job": job.label, "ours": ours, "against": "torch.compile", "theirs": theirs, "target": 0.25}
                )
            if job.name == "llama":
                deep = train("llama", depth=10 * job.sizes["depth"])
                seconds = self.uncached_seconds(deep, "native")
                rows.append({"job": deep.label, "ours": seconds, "against": job.label, "theirs": ours, "target": 3})
        return rows

    def published(self) -> list[Row]:
        return [] if self.options.workloads else published.speed(self.options, self.scratch)

    def published_memory(self) -> list[Row]:
        return [] if self.options.workloads else published.memory(self.options, self.scratch)

    def published_compile(self) -> list[Row]:
        return published.compilation(self.empty_cache, self.scratch)

    def memory(self) -> list[Row]:
        rows, note = [], self.scratch / "resident"
        for job in self.chosen(TRAINING):
            folder = self.fixture(job)
            command = contenders.ingot_on_fixture(job, folder, "native", 1, MEMORY_STEPS)
            contenders.run(command)  # fills the cache, or the peak would be the C compiler's
            contenders.run(contenders.watched(note) + command)
            ours = int(note.read_text()) / 1024
            with closing(Peer("PyTorch", 1, contenders.watched(note))) as peer:
                peer.work("steps", job, folder, count=MEMORY_STEPS)
            theirs, target = int(note.read_text()) / 1024, 0.5 if job.name == "block" else 0.1
            rows.append({"job": job.label, "ours": ours, "against": "PyTorch", "theirs": theirs, "target": target})
        return rows

    def tables(self) -> list[Row]:
        """The whole of a command that reads the file, fits its statistics and takes one step."""
        rows, note, path = [], self.scratch / "resident", self.scratch / "table.csv"
        header = ",".join(f"c{index}" for index in range(TABLE_COLUMNS))
        command = [*contenders.watched(note), str(BUILD / "ingot"), "train", str(Path(__file__).with_name("table.lua"))]
        command += ["-D", f"columns={TABLE_COLUMNS - 1}", "--input", str(path), "--target", "c0", "--steps", "1"]
        for cells in TABLE_CELLS:
            values = np.random.default_rng(0).normal(size=(cells // TABLE_COLUMNS, TABLE_COLUMNS))
            np.savetxt(path, values, "%.5f", ",", header=header, comments="")
            seconds = median(contenders.wall_seconds(command) for _ in range(self.options.rounds))
            resident = 1024 * int(note.read_text())
            rows.append({"cells": cells, "file": path.stat().st_size, "seconds": seconds, "resident": resident})
        return rows


def processor() -> str:
    names = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    return names[0].partition(":")[2].strip() if names else platform.machine()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/bench",
        description="Times Ingot beside PyTorch, torch.compile, JAX and ONNX Runtime.",
        epilog="sections:\n" + "\n".join(f"  {name:19}{text}" for name, text in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=USUAL_SECTIONS, metavar="SECTION")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, metavar="NAME", help=", ".join(WORKLOADS))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS, metavar="PEER", help=", ".join(PEERS))
    parser.add_argument("--engine", default="native", choices=["native", "jit", "reference"], help="to race the peers")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each contender (default 5)")
    parser.add_argument("--seconds", type=float, default=0.15, help="the length of a turn (default 0.15)")
    parser.add_argument("--output", type=Path, default=BUILD / "benchmark", help="for results.json, .md and .svg")
    options = parser.parse_args()
    if options.rounds < 1 or options.seconds <= 0:
        parser.error("--rounds and --seconds must be positive")
    return options


def main() -> None:
    options = parse_options()
    options.output.mkdir(parents=True, exist_ok=True)
    results: dict[str, Any] = {
        "command": shlex.join(["scripts/bench", *sys.argv[1:]]),
        "processor": processor(),
        "versions": {name: version(name) for name in ("torch", "jax", "onnxruntime")},
        "sections": {},
    }
    with ExitStack() as stack:
        session = Session(options, stack)
        for name in options.sections:
            print(f"{name}: {SECTIONS[name]}", file=sys.stderr)
            results["sections"][name] = getattr(session, name)()
            if name == "main" and "ONNX Runtime" in options.peers:
                results["onnx_overhead_us"] = session.peer("ONNX Runtime", 1).ask("overhead")
            results["peak_gflops"] = median(session.peaks or [contenders.fma_peak()])
            # Written after every section, so that a failure loses little.
            (options.output / "results.json").write_text(json.dumps(results, indent=1) + "\n")
            (options.output / "results.md").write_text(report.markdown(results))
            if name == "main":
                (options.output / "results.svg").write_text(report.chart(results))
    print(report.markdown(results), end="")


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"scripts/bench: {error}")
