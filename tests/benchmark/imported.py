"""The sections on ONNX files."""

from functools import partial
from pathlib import Path

import contenders
import numpy as np
import wheels
from contenders import PREDICTORS
from jobs import EXPORTED, predict
from report import Row
from session import Session, Timer, announce, require_same


def exports(session: Session) -> list[Row]:
    """Prediction on one thread. The exports are the ones that scripts/check-onnx compares."""
    rows: list[Row] = []
    options, folder = session.options, str(session.scratch)
    timers: dict[str, Timer]
    for job in session.chosen([predict(job.name, job.batch) for job in EXPORTED]):
        model = session.peer("PyTorch").ask("export", name=job.name, folder=folder)
        timers = {
            "Ingot": session.ingot_timer(model["arguments"], "predict"),
            "Ingot, from the script": session.ingot_timer(job.arguments, "predict"),
        }
        rows.append(session.alternate(timers) | {"job": job.label})
    if "ONNX Runtime" in options.peers and not options.workloads:
        announce(label := "predict minilm batch=1")
        model = session.peer("PyTorch").ask("export", name="minilm", folder=folder)
        peer, output = session.peer("ONNX Runtime"), session.scratch / "output.npy"
        theirs = peer.ask("prepare_imported", path=model["arguments"][0], inputs=model["inputs"])
        files = [*model["input_options"], "--output", str(output)]
        contenders.run([*contenders.ingot("run", model["arguments"], options.engine, 1), *files])
        require_same(label, np.load(output), peer.name, theirs, 1e-3, 1e-4)
        timers = {"Ingot": session.ingot_timer(model["arguments"], "predict")}
        rows.append(session.alternate(timers | {peer.name: partial(peer.measure, options.seconds)}) | {"job": label})
    return rows


def race_files(session: Session, label: str, folder: Path, peers: list[str]) -> Row:
    """Ingot imports the folder's model.onnx. Every contender predicts its input.npy, on one thread."""
    arguments = [str(folder / "model.onnx"), "--batch", str(len(np.load(folder / "input.npy")))]
    files = ["--input", str(folder / "input.npy"), "--output", str(folder / "output.npy")]
    contenders.run([*contenders.ingot("run", arguments, session.options.engine, 1), *files])
    row: Row = {"job": label, "threads": 1}
    timers = {"Ingot": session.ingot_timer(arguments, "predict", row)}
    for peer in (session.peer(name) for name in peers if name in session.options.peers):
        for theirs in peer.ask("prepare_files", folder=str(folder)):
            require_same(label, np.load(folder / "output.npy"), peer.name, theirs, 1e-3, 1e-4)
            timers[peer.name] = partial(peer.measure, session.options.seconds)
    session.sample_peak()
    return session.alternate(timers) | row


def vision(session: Session) -> list[Row]:
    rows = []
    for label, name in [] if session.options.workloads else [("ResNet-18", "resnet18"), ("MobileNetV2", "mobilenetv2")]:
        announce(label)
        folder = session.empty_folder()
        session.peer("PyTorch").ask("export_vision", name=name, folder=str(folder))
        rows.append(race_files(session, label, folder, PREDICTORS))
    return rows


def race_published(session: Session, file: wheels.Published) -> Row:
    announce(file.path.name)
    folder, peer = session.empty_folder(), session.peer("ONNX Runtime")
    arrays = ["--input", str(file.save(folder)), "--output", str(folder / "out.npz")]
    contenders.run([*contenders.ingot("run", [str(file.path)], session.options.engine, 1), *arrays])
    ours = np.load(folder / "out.npz")
    for name, theirs in peer.ask("prepare_published", path=str(file.path), arrays=arrays[1]).items():
        require_same(file.path.name, ours[name], peer.name, theirs, 1e-3, 1e-4)
    row: Row = {"job": file.path.name, "threads": 1}
    timers = {"Ingot": session.ingot_timer(file.arguments, "predict", row)}
    session.sample_peak()
    return session.alternate(timers | {peer.name: partial(peer.measure, session.options.seconds)}) | row


def files(session: Session) -> list[Row]:
    published = [] if session.options.workloads else [wheels.fetch(name) for name in wheels.FILES]
    return [race_published(session, file) for file in published + wheels.in_folder(session.options.onnx_folder)]
