"""The sections on the MLPerf Tiny models, whose folder --tflite-folder names. Each first checks Ingot's results against
LiteRT's reference kernels."""

import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import contenders
import numpy as np
from contenders import INGOT, BenchmarkError
from jobs import HERE
from report import Line, Row, figure
from session import Session, announce, require_same

sys.path.append(str(HERE.parent / "tflite"))

# The int8 file and the float one.
MODELS = {
    "Keywords": ("kws_ref_model", "kws_ref_model_float32"),
    "Wake words": ("vww_96_int8", "vww_96_float"),
    "ResNet-8": ("pretrainedResnet_quant", "pretrainedResnet"),
    "Anomaly": ("ad01_int8", "ad01_fp32"),
}

# Ingot's architecture, the compiler's options and qemu's board.
CORES = {
    "Cortex-M4": ("cortex-m4", "-mcpu=cortex-m4 -mfloat-abi=hard", "mps2-an386"),
    "Cortex-M3": ("portable", "-mcpu=cortex-m3", "mps2-an385"),
    "Cortex-M55": ("cortex-m55", "-mcpu=cortex-m55 -mfloat-abi=hard -Wl,-Ttext-segment=0x21000000", "mps3-an547"),
}
FLAGS = "-O2 -DINGOT_NO_THREADS -DINGOT_NO_FILES -ffunction-sections -fdata-sections -Wl,--gc-sections"
STARTUP = [
    "--specs=rdimon.specs",
    "-Wl,--section-start=.vectors=0,-u,vectors",
    str(HERE.parent / "generated/programs/cortex_m.c"),
]
CHECKED_ROWS = 40


def files(session: Session) -> dict[str, tuple[Path, Path]]:
    folder = session.options.tflite_folder
    if not folder:
        announce("skipped: give --tflite-folder the folder of the MLPerf Tiny models")
        return {}
    return {name: (folder / f"{ints}.tflite", folder / f"{floats}.tflite") for name, (ints, floats) in MODELS.items()}


def checked(session: Session, path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Some rows and their results. LiteRT quantizes the activations of the keyword model's "float32" file."""
    import litert

    rows, folder = litert.random_rows(path, CHECKED_ROWS), session.empty_folder()
    expected = litert.predict(path, rows)
    np.save(folder / "x.npy", rows)
    command = contenders.ingot("run", [str(path)], session.options.engine, 1)
    contenders.run([*command, "--input", str(folder / "x.npy"), "--output", str(folder / "y.npy")])
    tolerances = (0, 0) if rows.dtype == np.int8 else (1e-4, 0.02 if "kws" in path.name else 1e-4)
    require_same(path.name, np.load(folder / "y.npy"), "LiteRT", expected, *tolerances)
    return rows, expected


def python_timer(call: Callable[[], object], seconds: float) -> Callable[[], float]:
    def timer() -> float:
        times, end = [], time.perf_counter() + seconds
        while (start := time.perf_counter()) < end:
            call()
            times.append(time.perf_counter() - start)
        return 1e6 * median(times)

    return timer


def host(session: Session) -> list[Row]:
    import tiny_twins

    results = []
    for name, (ints, floats) in files(session).items():
        announce(name)
        rows, expected = checked(session, ints)
        checked(session, floats)
        timers = {
            "Ingot": session.ingot_timer([str(ints)], "predict"),
            "Ingot, float": session.ingot_timer([str(floats)], "predict"),
        }
        for peer, prepare in (("LiteRT", tiny_twins.xnnpack), ("ONNX Runtime", tiny_twins.onnx_runtime)):
            call, results_of = prepare(ints)
            if np.mean(np.abs(np.stack([results_of(row) for row in rows]).astype(int) - expected)) > 2:
                raise BenchmarkError(f"{name}: {peer} does not compute this model")
            timers[peer] = python_timer(call, session.options.seconds)
        results.append(session.alternate(timers) | {"job": name})
    return results


def host_table(rows: list[Row], _peak: float) -> list[Line]:
    lines = []
    for row in rows:
        times = row["times"]
        ratios = {f"Times {peer}": f"{times[peer] / times['Ingot']:.2f}" for peer in ("LiteRT", "ONNX Runtime")}
        lines.append({"Model": row["job"]} | {name: figure(value) for name, value in times.items()} | ratios)
    return lines


def run_on(core: str, folder: Path, program: Path, options: list[str]) -> list[float]:
    """Compiles the folder's generated code with a program, and gives the numbers that it prints."""
    _, flags, board = CORES[core]
    sources = [*map(str, folder.glob("*.c")), str(program), *STARTUP]
    compiler = ["arm-none-eabi-gcc", "-mthumb", *flags.split(), *FLAGS.split(), f"-I{folder}", *options]
    contenders.run([*compiler, *sources, "-lm", "-o", str(folder / "a.out")])
    contenders.run([*compiler, "-c", str(folder / "m.c"), "-o", str(folder / "m.o")])
    emulator = (
        f"qemu-system-arm -M {board} -display none -serial none -monitor none -semihosting -icount shift=0 -kernel"
    )
    return [float(word) for word in contenders.run([*emulator.split(), str(folder / "a.out")]).split()]


def firmware(session: Session) -> list[Row]:
    results = []
    for name, (path, _) in files(session).items():
        announce(name)
        rows, expected = checked(session, path)
        row: Row = {"job": name}
        for core, (architecture, _, _) in CORES.items():
            folder = session.empty_folder()
            contenders.run(
                [INGOT, "build", str(path), "--arch", architecture, "--embed", "--name", "m", "-o", str(folder)]
            )
            (folder / "input.inc").write_text(",".join(map(str, rows[0].ravel())))
            row[core], *outputs = run_on(core, folder, HERE / "firmware.c", [])
            require_same(f"{name} on the {core}", outputs, "LiteRT", expected[0], 0, 0)
            if core == "Cortex-M4":
                row["workspace"] = int(re.findall(r"WORKSPACE_BYTES (\d+)", (folder / "m.h").read_text())[0])
                row["flash"] = int(contenders.run(["arm-none-eabi-size", str(folder / "m.o")]).split()[6])
        results.append(row)
    return results


def firmware_table(rows: list[Row], _peak: float) -> list[Line]:
    lines = []
    for row in rows:
        sizes = {"Workspace (kB)": figure(row["workspace"] / 1e3), "Flash on the M4 (kB)": figure(row["flash"] / 1e3)}
        lines.append({"Model": row["job"]} | {core: figure(row[core] / 1e6) for core in CORES} | sizes)
    return lines


def head(session: Session) -> list[Row]:
    """A new head on the wake-word body takes the same steps on the Cortex-M4 as on the host."""
    if not (models := files(session)):
        return []
    tests, here, there = HERE.parent / "integer", session.empty_folder(), session.empty_folder()
    defines = [f"-Dbody={models['Wake words'][0].resolve()}", "-Dheight=96", "-Dwidth=96"]
    build = [
        INGOT,
        "build",
        str(tests / "head.lua"),
        *defines,
        "--name",
        "m",
        "--embed",
        "--seed",
        "1",
        "--entries",
        "train_step",
    ]
    contenders.run([*build, "-o", str(here)])
    contenders.run([*build, "-o", str(there), "--arch", "cortex-m4"])
    contenders.compile_c(here / "a.out", [tests / "train.c", *here.glob("*.c")], [f"-I{here}", "-lm", "-pthread"])
    expected = [float(word) for word in contenders.run([str(here / "a.out")]).split()]
    *losses, ram = run_on("Cortex-M4", there, tests / "train.c", ["-DREPORTS_RAM"])
    require_same("the head's losses", losses, "the host", expected)
    return [{"job": "Wake words, 3 classes, Adam", "ram": ram}]


def head_table(rows: list[Row], _peak: float) -> list[Line]:
    return [{"Job": row["job"], "Structs, image and stack (KiB)": figure(row["ram"] / 1024)} for row in rows]
