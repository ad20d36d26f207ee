"""The sections on ONNX files."""

from functools import partial

import contenders
import numpy as np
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
