"""Compares imported models with ONNX Runtime, and their fine-tuning with PyTorch. Run it through scripts/check-onnx."""

import argparse
import json
import logging
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import exports
import graphs
import numpy as np
import onnxruntime
import operators
import roles
import torch
import wheels
from safetensors.numpy import load_file
from torch import nn

BUILD = Path(__file__).resolve().parents[2] / "build"
FOLDER = BUILD / "onnx"
NAMES = [
    *exports.MAKERS,
    "minilm",
    "tuning",
    "roles",
    "operators",
    "graphs",
    "wheels",
    "converted",
    "optimized",
    "folder",
]
STEPS, BATCH = 5, 8

TUNING_SCRIPT = """local nn = require "ingot.nn"
return nn.model {
  batch = %d,
  input = nn.float { 3, 12, 12 },
  net = nn.onnx "%s",
  loss = nn.cross_entropy(),
  optimizer = nn.sgd { lr = 0.05, momentum = 0.9 },
}
"""


def ingot(*arguments: Any) -> None:
    subprocess.run([BUILD / "ingot", *map(str, arguments)], check=True, capture_output=True, text=True)


def share(actual: Any, expected: Any, absolute: float, relative: float) -> float:
    """The largest error, as a share of the tolerance."""
    if np.shape(actual) != np.shape(expected) or not np.isfinite(actual).all():
        return np.inf
    return float(np.max(np.abs(np.subtract(actual, expected)) / (absolute + relative * np.abs(expected))))


def prediction(model: exports.Export, engine: str) -> float:
    expected = onnxruntime.InferenceSession(model.path).run(None, model.inputs)[0]
    output = FOLDER / "output.npy"
    ingot("run", *model.arguments, *exports.input_options(model, FOLDER), "--output", output, "--engine", engine)
    return share(np.load(output), expected, 1e-4, 1e-3)


def as_array(result: Any) -> Any:
    """A list of maps from labels to scores stands for the scores."""
    return np.array([list(row.values()) for row in result], np.float32) if isinstance(result, list) else result


def whole_file(model: wheels.Published, engine: str) -> float:
    """With no other options than the two .npz files. Every output must have its name, shape and type."""
    session = onnxruntime.InferenceSession(model.path)
    ingot("run", model.path, "--input", model.save(FOLDER), "--output", FOLDER / "out.npz", "--engine", engine)
    ours, errors = np.load(FOLDER / "out.npz"), []
    for port, expected in zip(session.get_outputs(), map(as_array, session.run(None, model.inputs)), strict=True):
        actual = ours[port.name]
        errors.append(share(actual * 1.0, expected * 1.0, 1e-4, 1e-3) if actual.dtype == expected.dtype else np.inf)
    return max(errors)


def each_graph(engine: str) -> float:
    errors = {text: cell(partial(whole_file, graphs.make(text, FOLDER)), engine) for text in graphs.GRAPHS}
    for text, (report, fits) in errors.items():
        if not fits:
            print(f"{report}: {text}", file=sys.stderr)
    return max(float(report) if fits else np.inf for report, fits in errors.values())


def optimized_minilm() -> wheels.Published:
    """As ONNX Runtime saves it, with its own fused operators."""
    model, options = exports.minilm(), onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(FOLDER / "minilm_optimized.onnx")
    onnxruntime.InferenceSession(model.path, options)
    return wheels.Published(FOLDER / "minilm_optimized.onnx", model.inputs)


def files(name: str, folder: Path | None) -> list[wheels.Published]:
    if name == "wheels":
        return [wheels.fetch(file) for file in wheels.FILES]
    if name == "converted":
        script, python = Path(__file__).with_name("converted.py"), wheels.CACHE.with_name("converters") / "bin/python"
        subprocess.run([python, script, FOLDER / "converted"], check=True, capture_output=True)
        return wheels.in_folder(FOLDER / "converted", 3)
    return [optimized_minilm()] if name == "optimized" else wheels.in_folder(folder)


def tuning(exporter: str, engine: str) -> float:
    """Five steps of a classifier whose batch norm keeps its statistics. Compares the losses and every tensor."""
    torch.manual_seed(0)
    norm = nn.BatchNorm2d(8)
    norm.running_mean.normal_(0, 0.2)
    norm.running_var.uniform_(0.5, 2)
    model = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), norm, nn.MaxPool2d(2), nn.Conv2d(8, 8, 3, groups=2), nn.ReLU6()),
        *(nn.Flatten(), nn.Linear(128, 16), nn.GELU(), nn.Linear(16, 5)),
    )
    x, labels = torch.randn(STEPS * BATCH, 3, 12, 12), torch.randint(5, (STEPS * BATCH,))
    path = exports.export(model, x[:BATCH], FOLDER / f"tuning_{exporter}.onnx", exporter).path
    script, log, weights = (FOLDER / name for name in ("tuning.lua", "tuning.jsonl", "tuning.safetensors"))
    script.write_text(TUNING_SCRIPT % (BATCH, path.name))
    np.save(FOLDER / "x.npy", x.numpy())
    np.save(FOLDER / "labels.npy", labels.numpy())
    data = ["--input", FOLDER / "x.npy", "--target", FOLDER / "labels.npy", "--no-shuffle", "--steps", STEPS]
    ingot("train", script, *data, "--log", log, "--save", weights, "--engine", engine)

    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9), []
    for rows, targets in zip(x.split(BATCH), labels.split(BATCH), strict=True):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(rows), targets)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    saved = load_file(weights)
    pairs = [(saved[name], value.numpy()) for name, value in model.state_dict().items() if value.is_floating_point()]
    ours = [line["loss"] for line in map(json.loads, log.read_text().splitlines()) if "step" in line]
    return max(share(actual, expected, 1e-5, 1e-4) for actual, expected in [(ours, losses), *pairs])


def tuning_by_role(name: str, exporter: str, engine: str) -> float:
    """Five steps on one batch. Compares the predictions after them, since exporters rename tensors."""
    torch.manual_seed(0)
    model, x, targets = roles.MAKERS[name](), torch.rand(BATCH, roles.WIDTH), torch.randn(BATCH, roles.WIDTH)
    export = exports.export(model, x, FOLDER / f"{name}_{exporter}.onnx", exporter)
    target, weights, output = (FOLDER / file for file in ("targets.npy", "tuning.safetensors", "output.npy"))
    np.save(target, targets.numpy())
    common = [*export.arguments, *exports.input_options(export, FOLDER), "--engine", engine]
    answers = roles.ANSWERS.get(name, []) if exporter == "torchscript" else []
    settings = ["-D", "loss=mse", "-D", "optimizer=sgd", "--lr", 0.1, "--steps", STEPS, *answers]
    ingot("train", *common, *settings, "--target", target, "--save", weights)
    ingot("run", *common, "--weights", weights, "--output", output)

    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(STEPS):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), targets).backward()
        optimizer.step()
    return share(np.load(output), model(x).detach().numpy(), 1e-5, 1e-4)


def each_operator(engine: str) -> float:
    errors = {text: prediction(operators.make(text, FOLDER), engine) for text in operators.GRAPHS}
    for text, error in errors.items():
        if error > 1:
            print(f"{error:.3g} times the tolerance: {text}", file=sys.stderr)
    return max(errors.values())


def measures(name: str, folder: Path | None) -> Iterator[tuple[str, Callable[[str], float]]]:
    """Where each file comes from, and its error on an engine."""
    if name == "operators":
        yield "onnx.parser", each_operator
    elif name == "graphs":
        yield "onnx.parser", each_graph
    elif name in ("wheels", "converted", "optimized", "folder"):
        for file in files(name, folder):
            yield file.path.name, partial(whole_file, file)
    elif name == "minilm":
        yield "published", partial(prediction, exports.minilm())
    else:
        for exporter in exports.EXPORTERS:
            if name == "tuning":
                yield exporter, partial(tuning, exporter)
            elif name == "roles":
                for model in roles.MAKERS:
                    yield f"{exporter}, {model}", partial(tuning_by_role, model, exporter)
            else:
                yield exporter, partial(prediction, exports.make(name, exporter, FOLDER))


def cell(measure: Callable[[str], float], engine: str) -> tuple[str, bool]:
    try:
        error = measure(engine)
    except subprocess.CalledProcessError as failure:
        return f"FAILED with status {failure.returncode}: {failure.stderr.strip()}", False
    return f"{error:.3f}" + ("" if error <= 1 else " FAILED"), error <= 1


def main() -> None:
    parser = argparse.ArgumentParser("scripts/check-onnx", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=NAMES, default=NAMES, metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--engines", nargs="+", choices=["jit", "native", "reference"], default=["jit", "native"])
    parser.add_argument("--folder", type=Path, help="more .onnx files to compare, on random arrays")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    FOLDER.mkdir(exist_ok=True)
    print("The largest error, as a share of the tolerance:\n")
    print("| Model | Source |", " | ".join(options.engines), "|\n|---|---|" + "---:|" * len(options.engines))
    passed = True
    for name in options.models:
        for exporter, measure in measures(name, options.folder):
            cells = [cell(measure, engine) for engine in options.engines]
            passed &= all(fits for _, fits in cells)
            print(f"| {name} | {exporter} |", " | ".join(text for text, _ in cells), "|", flush=True)
    sys.exit(0 if passed else "scripts/check-onnx: some models do not match")


if __name__ == "__main__":
    main()
