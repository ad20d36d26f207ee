"""The sections on architectures: a build for any CPU against one for this, and vectors of four against plain C."""

from functools import partial
from pathlib import Path

import contenders
from contenders import INGOT
from jobs import HERE
from report import Row
from session import Session, Timer, announce, require_same

ENTRIES = {"train": "train_step", "predict": "predict", "stream": "stream"}
STREAMS = [("wavenet", "stream"), ("amp", "stream")]
JOBS = [*((name, mode) for name in ("mlp", "policy", "cnn", "block") for mode in ("train", "predict")), *STREAMS]
NODE = ["node", "--no-warnings", str(HERE.parent / "generated" / "programs" / "wasi.js")]
WASM = ["clang", "--target=wasm32-wasi", "-O2"]


def build(name: str, mode: str, arch: str, is_wasm: bool, folder: Path) -> list[str]:
    """Returns the command that times it. The compiler is told nothing of the CPU."""
    script, program = HERE.parent / "workloads" / f"{name}.lua", folder / "program"
    options = ["--name", "model", "--entries", ENTRIES[mode], "--arch", arch, "-o", str(folder)]
    contenders.run([INGOT, "build", str(script), *options])
    sources, flags = [HERE / "variants.c", *folder.glob("*.c")], [f"-D{mode.upper()}", "-I", str(folder), "-lm"]
    if not is_wasm:
        contenders.compile_c(program, sources, [*flags, "-lpthread"])
        return [str(program)]
    contenders.run([*WASM, *["-msimd128"] * (arch != "portable"), *map(str, sources), *flags, "-o", str(program)])
    return [*NODE, str(program)]


def measure(command: list[str], field: int) -> float:
    return float(contenders.run(command).split()[field])


def race(session: Session, name: str, mode: str, arches: dict[str, str], is_wasm: bool = False) -> Row:
    label = f"{name}, {mode}"
    announce(label)
    commands = {key: build(name, mode, arch, is_wasm, session.empty_folder()) for key, arch in arches.items()}
    first, second = (measure(command, 1) for command in commands.values())
    require_same(label, first, "the other build", second)
    timers: dict[str, Timer] = {key: partial(measure, command, 0) for key, command in commands.items()}
    return session.alternate(timers) | {"job": label}


def any_cpu(session: Session) -> list[Row]:
    return [race(session, name, mode, {"auto": "auto", "native": "native"}) for name, mode in JOBS]


def four_lanes(session: Session) -> list[Row]:
    return [
        race(session, name, mode, {"portable": "portable", "vectors": arch}, arch == "wasm")
        | {"job": f"{name}, {arch}"}
        for arch in ("sse2", "wasm")
        for name, mode in STREAMS
    ]
