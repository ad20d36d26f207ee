"""The benchmark's sections on SmolLM2-135M, GPT-2 and ResNet-18, with their published weights."""

import json
import os
from contextlib import ExitStack, closing
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import Any

import contenders
import numpy as np
from contenders import CORES, BenchmarkError, Peer
from hub import CACHE, MODELS
from report import Row
from session import Session, Timer, announce, require_same

PROMPT, TOKENS = "Gravity is", 32
ROUNDS = 3  # at most: a turn here takes seconds
THREADS = [1, 2] if len(CORES) > 1 else [1]
LLAMA_CPP = Path(os.environ.get("LLAMA_CPP") or CACHE / "llama" / "bin")

type Timers = dict[str, Timer]


def ingot(verb: str, name: str, threads: int, *options: str | Path) -> list[str]:
    MODELS[name].download()
    return [*contenders.ingot(verb, MODELS[name].arguments, "native", threads), *map(str, options)]


def take_turns(timers: Timers, rounds: int) -> dict[str, float]:
    samples: dict[str, list[float]] = {name: [] for name in timers}
    for turn in range(min(rounds, ROUNDS)):
        for name in list(timers)[:: -1 if turn % 2 else 1]:
            samples[name].append(timers[name]())
    return {name: median(values) for name, values in samples.items()}


def comparison(job: str, threads: int, ours: float, against: str, theirs: float) -> Row:
    announce(f"{job}, {threads} thread(s), against {against}")
    return {"job": job, "threads": threads, "ours": ours, "against": against, "theirs": theirs}


def ingot_generates(weight_type: str, threads: int) -> dict[str, Any]:
    narrow = [] if weight_type == "f32" else ["--weight-type", weight_type]
    options = ["--prompt", PROMPT, "--tokens", str(TOKENS + 1), "--ignore-eos", "--json", *narrow]
    return json.loads(contenders.run(ingot("generate", "smollm2", threads, *options), threads))


def gguf_file(weight_type: str) -> Path:
    """A new file is kept only if llama.cpp continues the prompt as Ingot does."""
    path = MODELS["smollm2"].folder / f"{weight_type}.gguf"
    if not path.exists():
        import llama_gguf

        ours = ingot_generates("f32", 1)["text"]
        llama_gguf.write(MODELS["smollm2"].folder, weight_type, path)
        options = ["-m", str(path), "-p", PROMPT, "-n", "4", "--temp", "0", "-t", "1", "-c", "64", "-no-cnv"]
        theirs = contenders.run([str(LLAMA_CPP / "llama-completion"), *options]).strip()
        if theirs == PROMPT or not (PROMPT + ours).startswith(theirs):
            path.unlink()
            raise BenchmarkError(f"Ingot gives '{PROMPT}{ours}' but llama.cpp gives '{theirs}'")
    return path


def llama_cpp_us(path: Path, threads: int) -> float:
    options = ["-m", str(path), "-p", "0", "-n", str(TOKENS), "-t", str(threads), "-r", "1", "-o", "json"]
    return 1e6 / json.loads(contenders.run([str(LLAMA_CPP / "llama-bench"), *options], threads))[0]["avg_ts"]


def generation(threads: int, rounds: int) -> list[Row]:
    def ingot_us(weight_type: str) -> float:
        return 1e6 / ingot_generates(weight_type, threads)["tokens_per_second"]

    timers: Timers = {}
    for weight_type in ("f32", "bf16", "f16"):
        timers[weight_type] = partial(ingot_us, weight_type)
        timers[f"llama.cpp {weight_type}"] = partial(llama_cpp_us, gguf_file(weight_type), threads)
    ours = ingot_generates("f32", threads)
    with closing(Peer("PyTorch", threads)) as peer:
        generate = partial(peer.ask, "generate", prompt=ours["prompt_ids"], count=TOKENS + 1)
        require_same("generation", ours["ids"], "PyTorch", generate()[0], 0, 0)
        times = take_turns(timers | {"PyTorch": lambda: generate()[1]}, rounds)
    rows = [
        comparison(f"SmolLM2 token, {kind}", threads, times[kind], "llama.cpp", times[f"llama.cpp {kind}"])
        for kind in ("f32", "bf16", "f16")
    ]
    return [*rows, comparison("SmolLM2 token, f32", threads, times["f32"], "PyTorch", times["PyTorch"])]


def bench_us(name: str, threads: int, *options: str) -> float:
    return json.loads(contenders.run(ingot("bench", name, threads, "--json", *options), threads))["median_us"]


def classification(threads: int, rounds: int, scratch: Path) -> list[Row]:
    folder = scratch / "classification"
    if not folder.exists():
        folder.mkdir()
        MODELS["resnet18"].download()
        with closing(Peer("PyTorch", 1)) as peer:
            peer.ask("export_classifier", folder=str(folder))
    files = ["--input", str(folder / "input.npy"), "--output", str(folder / "output.npy")]
    contenders.run(ingot("run", "resnet18", threads, "--batch", "1", *files), threads)
    with closing(Peer("ONNX Runtime", threads)) as peer:
        theirs = peer.ask("prepare_files", folder=str(folder))[0]
        require_same("ResNet-18", np.load(folder / "output.npy"), peer.name, theirs, 1e-3, 1e-3)
        ours = partial(bench_us, "resnet18", threads, "--batch", "1", "--mode", "predict", "--seconds", "0.5")
        times = take_turns({"Ingot": ours, "peer": partial(peer.measure, 0.5)}, rounds)
    return [comparison("ResNet-18, batch 1", threads, times["Ingot"], "ONNX Runtime", times["peer"])]


def training_data(name: str, scratch: Path) -> Path:
    """One batch of the script's own size."""
    folder, dice = scratch / f"train-{name}", np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    is_text = MODELS[name].is_language_model
    inputs = dice.integers(1000, 9000, (2, 128)) if is_text else 255 * dice.random((8, 3, 224, 224), np.float32)
    np.save(folder / "input.npy", inputs)
    np.save(folder / "target.npy", dice.integers(1000, size=(2, 128) if is_text else 8))
    return folder


def ingot_trains(name: str, threads: int, folder: Path, steps: int) -> list[str]:
    options = ["--input", folder / "input.npy", "--target", folder / "target.npy", "--log", folder / "log.jsonl"]
    no_dropout = ["-D", "dropout=false"] if name == "gpt2" else []
    return ingot("train", name, threads, "--steps", str(steps), "--no-shuffle", *map(str, options), *no_dropout)


def training(threads: int, rounds: int, scratch: Path, peers: list[str]) -> list[Row]:
    folder = training_data("smollm2", scratch)
    contenders.run(ingot_trains("smollm2", threads, folder, 1), threads)
    loss = json.loads((folder / "log.jsonl").read_text().splitlines()[0])["loss"]
    # `ingot bench` takes several samples of its own, so it has one turn.
    timers: Timers = {"Ingot": cache(partial(bench_us, "smollm2", threads, "--mode", "train", "--seconds", "0"))}
    with ExitStack() as stack:
        for name in peers:
            peer = stack.enter_context(closing(Peer(name, threads)))
            theirs = peer.ask("prepare_training", name="smollm2", folder=str(folder))[0]
            require_same("training", loss, name, theirs, 1e-4, 1e-4)
            timers[name] = partial(peer.ask, "time_once")
        times = take_turns(timers, rounds)
    return [comparison("SmolLM2 AdamW step, 2x128", threads, times["Ingot"], name, times[name]) for name in peers]


def torch_peers(options: Any) -> list[str]:
    return [name for name in ("PyTorch", "torch.compile") if name in options.peers]


def speed(session: Session) -> list[Row]:
    options, scratch, rows = session.options, session.scratch, []
    for threads in [] if options.workloads else THREADS:
        rows += generation(threads, options.rounds) + classification(threads, options.rounds, scratch)
        rows += training(threads, options.rounds, scratch, torch_peers(options))
    return rows


def memory(session: Session) -> list[Row]:
    """Each command runs once beforehand, or the peak could be the C compiler's."""
    options, scratch = session.options, session.scratch
    if options.workloads:
        return []
    note, threads, folder = scratch / "resident", THREADS[-1], training_data("smollm2", scratch)

    def peak(command: list[str], warm_up: list[str]) -> float:
        contenders.run(warm_up, threads)
        contenders.run(contenders.watched(note) + command, threads)
        return int(note.read_text()) / 1024

    ours, rows = peak(*(ingot_trains("smollm2", threads, folder, steps) for steps in (2, 1))), []
    for name in torch_peers(options):
        with closing(Peer(name, threads, contenders.watched(note))) as peer:
            peer.ask("prepare_training", name="smollm2", folder=str(folder))
            peer.ask("time_once")
        rows.append(comparison("SmolLM2 AdamW step, 2x128", threads, ours, name, int(note.read_text()) / 1024))
    command = ingot("generate", "smollm2", threads, "--prompt", PROMPT, "--tokens", "2", "-D", "context=256")
    weights = 2 * (MODELS["smollm2"].folder / "model.safetensors").stat().st_size / 2**20
    return [*rows, comparison("SmolLM2 generation", threads, peak(command, command), "its weights in f32", weights)]


def compilation(session: Session) -> list[Row]:
    """Both times run from loading the weights to the end of the first train step."""
    rows, threads = [], THREADS[-1]
    for name in ("smollm2", "gpt2", "resnet18"):
        folder = training_data(name, session.scratch)
        command = ingot_trains(name, threads, folder, 1)
        ours = contenders.uncached_seconds(command, session.empty_folder(), threads)
        with closing(Peer("torch.compile", threads, TORCHINDUCTOR_CACHE_DIR=str(session.empty_folder()))) as peer:
            theirs = peer.ask("prepare_training", name=name, folder=str(folder))[1]
        rows.append(comparison(f"train {name}", threads, ours, "torch.compile", theirs))
    return rows
