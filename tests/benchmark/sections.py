"""The benchmark's sections: what each measures, and the table that shows it."""

from collections.abc import Callable
from dataclasses import dataclass

import audio
import costs
import engines
import entries
import feeding
import growth
import imported
import published
import races
import tiny
import variants
from jobs import STREAM_STEPS
from report import Row, Table, cost_table, csv_table, growth_table, race_table, ratio_table, speed_table
from session import Session


@dataclass(frozen=True)
class Section:
    summary: str
    measure: Callable[[Session], list[Row]]
    title: str
    table: Table
    on_request: bool = False


SECTIONS = {
    "main": Section("training and one-row prediction on one thread", races.one_thread, "One thread (µs)", race_table),
    "threads": Section("training on two threads", races.two_threads, "Two threads (µs)", race_table),
    "sac": Section(
        "an update of soft actor-critic, as a share of the FMA peak",
        entries.sac,
        "Soft actor-critic, one thread (µs)",
        race_table,
    ),
    "jacobians": Section(
        "Jacobians in generated C, against stacked F.grad calls and JAX's jacrev under vmap",
        entries.jacobians,
        "Values and Jacobians of a batch (µs)",
        race_table,
    ),
    "jit": Section(
        "the JIT against the native engine", engines.jit, "A train step on the JIT (µs)", ratio_table("jit", "native")
    ),
    "startup": Section(
        "a whole one-row `ingot run`, by JIT and by an uncached native build",
        engines.startup,
        "A whole one-row run, uncached (ms)",
        ratio_table("native", "jit", 1e3),
    ),
    "compile": Section(
        "time to the first step, uncached, against torch.compile",
        costs.compilation,
        "From script to first step, uncached (s)",
        cost_table,
    ),
    "memory": Section(
        "peak resident size of training", costs.memory, "Peak resident size of training (MiB)", cost_table
    ),
    "growth": Section(
        "memory, step time and compile time at ten times the tokens, the table and the depth",
        growth.tenfold,
        "At ten times the size",
        growth_table,
    ),
    "tables": Section(
        "time and memory to read a CSV, up to ten million cells", feeding.tables, "Reading a CSV", csv_table
    ),
    "audio": Section(
        f"generated streams at 16 to 128 steps a call, against those of {audio.RELEASE}",
        audio.streams,
        "A call of a stream in generated C (µs)",
        audio.stream_table,
    ),
    "any_cpu": Section(
        "the default build, for any CPU, against `--arch native`",
        variants.any_cpu,
        "A build for any CPU (µs)",
        ratio_table("auto", "native"),
    ),
    "four_lanes": Section(
        "streams for `sse2` and `wasm` against `portable` on the same target",
        variants.four_lanes,
        "A call of 64 steps, with vectors of four (µs)",
        ratio_table("portable", "vectors"),
    ),
    "stft_loss": Section(
        "the multi-resolution STFT loss and its gradient, against PyTorch",
        audio.stft_loss,
        "The STFT loss and its gradient (µs)",
        race_table,
    ),
    "stream": Section(
        f"an LSTM fed {STREAM_STEPS} samples a call, against ONNX Runtime with explicit state, and on silence",
        races.stream,
        f"A call of {STREAM_STEPS} steps of a stream (µs)",
        race_table,
    ),
    "weights": Section(
        "16-bit and 8-bit weights against float32, on one row of a model larger than the caches",
        engines.weights,
        "Small weights (µs)",
        ratio_table("float32", "small"),
    ),
    "epoch": Section(
        "an epoch of `ingot train` on Fashion-MNIST, against its bare train steps",
        feeding.epoch,
        "A step of an epoch on Fashion-MNIST (µs)",
        ratio_table("ingot train", "bare"),
    ),
    "imported": Section(
        "ONNX exports against the same scripts, and MiniLM against ONNX Runtime",
        imported.exports,
        "ONNX exports (µs)",
        race_table,
    ),
    "vision": Section(
        "ResNet-18 and MobileNetV2, from ONNX files, against ONNX Runtime, ncnn and OpenVINO",
        imported.vision,
        "One image, one thread (µs)",
        race_table,
    ),
    "onnx_files": Section(
        "published files from PyPI's wheels, and those in --onnx-folder, against ONNX Runtime",
        imported.files,
        "ONNX files, one thread (µs)",
        race_table,
    ),
    "published": Section(
        "SmolLM2 and ResNet-18 against llama.cpp, PyTorch and ONNX Runtime, on one and two threads",
        published.speed,
        "Published models (ms)",
        speed_table,
    ),
    "published_memory": Section(
        "peak resident size of training SmolLM2, and of loading it",
        published.memory,
        "Published models: peak resident size (MiB)",
        cost_table,
    ),
    "published_compile": Section(
        "time to their first step, uncached, against torch.compile; only on request",
        published.compilation,
        "Published models: from script to first step, uncached (s)",
        cost_table,
        on_request=True,
    ),
    "tiny": Section(
        "int8 models against LiteRT and ONNX Runtime", tiny.host, "MLPerf Tiny on one core (µs)", tiny.host_table
    ),
    "firmware": Section(
        "the same on microcontrollers, under qemu",
        tiny.firmware,
        "MLPerf Tiny on microcontrollers (millions of instructions)",
        tiny.firmware_table,
    ),
    "head": Section("training a head on a Cortex-M4", tiny.head, "Training on a Cortex-M4", tiny.head_table),
    "sweep": Section(
        "other sizes, GRUs, and strided and depthwise convolutions",
        races.sweep,
        "Other shapes, one thread (µs)",
        race_table,
    ),
}
