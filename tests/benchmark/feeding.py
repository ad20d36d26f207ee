"""The sections on getting data to a model: an epoch of images, and reading a CSV."""

from functools import partial
from pathlib import Path
from statistics import median

import contenders
import numpy as np
from contenders import INGOT
from jobs import HERE, train
from report import Row
from session import Session, Timer, announce

TABLE_COLUMNS = 20
TABLE_CELLS = [100_000, 1_000_000, 10_000_000]
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def epoch(session: Session) -> list[Row]:
    """An epoch counts shuffling, gathering and progress, but not starting up and unpacking the files."""
    rows: list[Row] = []
    if not FASHION_MNIST.is_dir():
        announce(f"skipped: {FASHION_MNIST} is missing; install dataset-fashion-mnist")
        return rows
    for job in session.chosen([train("mlp")]):
        timers: dict[str, Timer] = {
            "ingot train": partial(contenders.ingot_epoch_step, job, session.options.engine, FASHION_MNIST),
            "bare": session.ingot_timer(job.arguments, job.mode),
        }
        rows.append(session.alternate(timers) | {"job": job.label})
    return rows


def tables(session: Session) -> list[Row]:
    """The whole of a command that reads the file, fits its statistics and takes one step."""
    rows, note, path = [], session.scratch / "resident", session.scratch / "table.csv"
    header = ",".join(f"c{index}" for index in range(TABLE_COLUMNS))
    command = [*contenders.watched(note), INGOT, "train", str(HERE / "columns.lua")]
    command += ["-D", f"columns={TABLE_COLUMNS - 1}", "--input", str(path), "--target", "c0", "--steps", "1"]
    for cells in TABLE_CELLS:
        values = np.random.default_rng(0).normal(size=(cells // TABLE_COLUMNS, TABLE_COLUMNS))
        np.savetxt(path, values, "%.5f", ",", header=header, comments="")
        seconds = median(contenders.wall_seconds(command) for _ in range(session.options.rounds))
        resident = 1024 * int(note.read_text())
        rows.append({"cells": cells, "file": path.stat().st_size, "seconds": seconds, "resident": resident})
    return rows
