"""The sections on sound: streams in generated C, beside those of the last release, and the STFT loss."""

import json
from functools import partial
from pathlib import Path
from statistics import median

import contenders
import numpy as np
from contenders import BUILD, INGOT
from jobs import HERE
from report import Line, Row, figure
from session import Session, Timer, announce, require_same

RELEASE = "1.0.0"
COMMANDS = {"Ingot": INGOT, RELEASE: str(BUILD / "release" / "build" / "ingot")}  # scripts/bench builds the second
SIZES = range(16, 129)
SHOWN = (16, 31, 64, 128)
STFT_SHAPE = (8, 16384)  # as in stft_loss.lua


def build_program(command: str, script: Path, weights: Path, folder: Path) -> Path:
    arch = contenders.architecture().partition("-")[0]
    contenders.run([command, "build", str(script), "--inference", "--name", "sound", "--arch", arch, "-o", str(folder)])
    sources = [HERE / "audio.c", *folder.glob("*.c")]
    contenders.compile_c(folder / "audio", sources, ["-march=native", "-I", str(folder), "-lm", "-lpthread"])
    (folder / "weights").symlink_to(weights)
    return folder


def time_sizes(folder: Path) -> list[list[float]]:
    """The median and the slowest call of each size."""
    command = [str(folder / name) for name in ("audio", "weights", "output")]
    return [
        [float(word) for word in line.split()] for line in contenders.run([*command, *map(str, SIZES)]).splitlines()
    ]


def streams(session: Session) -> list[Row]:
    rows = []
    for name in ("wavenet", "amp"):
        announce(name)
        script, weights = HERE.parent / "workloads" / f"{name}.lua", session.empty_folder() / "weights.safetensors"
        contenders.run([INGOT, "build", str(script), "--seed", "1", "--save", str(weights), "-o", str(weights.parent)])
        folders = {
            key: build_program(command, script, weights, session.empty_folder()) for key, command in COMMANDS.items()
        }
        rounds = [{key: time_sizes(folder) for key, folder in folders.items()} for _ in range(session.options.rounds)]
        ours, theirs = (np.fromfile(folder / "output", np.float32) for folder in folders.values())
        require_same(name, ours, RELEASE, theirs)
        for index, steps in enumerate(SIZES):
            times = {key: median(turn[key][index][0] for turn in rounds) for key in COMMANDS}
            slowest = median(turn["Ingot"][index][1] / turn["Ingot"][index][0] for turn in rounds)
            rows.append({"job": name, "steps": steps, "times": times, "slowest": slowest})
    return rows


def stream_table(rows: list[Row], _peak: float) -> list[Line]:
    """Shows some usual sizes, and those with the dearest step and the slowest call."""

    def step(row: Row) -> float:
        return row["times"]["Ingot"] / row["steps"]

    lines = []
    for name in dict.fromkeys(row["job"] for row in rows):
        own = [row for row in rows if row["job"] == name]
        worst = [max(own, key=step), max(own, key=lambda row: row["slowest"])]
        for row in (row for row in own if row["steps"] in SHOWN or row in worst):
            times = row["times"]
            line = {"Job": f"{name}, {row['steps']} steps"} | {key: figure(time) for key, time in times.items()}
            line["Times as fast"] = f"{times[RELEASE] / times['Ingot']:.2f}"
            line[f"A step, over one at {SIZES[-1]}"] = f"{step(row) / step(own[-1]):.2f}"
            lines.append(line | {"Slowest call, over the median": f"{row['slowest']:.2f}"})
    return lines


def stft_loss(session: Session) -> list[Row]:
    label, folder, script = "8 rows of 16,384 samples", session.empty_folder(), str(HERE / "stft_loss.lua")
    announce(label)
    for seed, name in enumerate(("input", "target")):
        np.save(folder / name, np.random.default_rng(seed).uniform(-1, 1, STFT_SHAPE).astype(np.float32))
    files = ["--input", f"{folder}/input.npy", "--target", f"{folder}/target.npy", "--seed", "0", "--json"]
    ours = json.loads(contenders.run([*contenders.ingot("eval", [script], session.options.engine, 1), *files]))["loss"]
    peer = session.peer("PyTorch")
    require_same(label, ours, peer.name, peer.ask("prepare_stft_loss", folder=str(folder)))
    timers: dict[str, Timer] = {
        "Ingot": session.ingot_timer([script], "train"),
        peer.name: partial(peer.measure, session.options.seconds),
    }
    return [session.alternate(timers) | {"job": label}]
