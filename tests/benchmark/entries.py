"""The sections on entries other than `predict` and `train_step`: a script's own training step, and Jacobians."""

from functools import partial
from pathlib import Path

import contenders
import numpy as np
from contenders import INGOT
from jobs import HERE
from report import Row
from session import Session, Timer, announce, require_same

SAC_SIZES = {
    "update sac": [],
    "update sac batch=256 hidden=256 observations=17 actions=6": [
        *("-D", "hidden=256", "-D", "observations=17", "-D", "actions=6", "--batch", "256")
    ],
}
JACOBIAN_ROWS, JACOBIAN_INPUTS = 20, 17  # as in jacobians.lua
JACOBIAN_WAYS = {"NAME_jacobians": "batch", "NAME_jacobian on each row": "row", "stacked F.grad": "stacked"}


def sac(session: Session) -> list[Row]:
    rows = []
    for label, sizes in SAC_SIZES.items():
        announce(label)
        row: Row = {"job": label, "threads": 1}
        timer = session.ingot_timer([str(HERE.parent / "workloads" / "sac.lua"), *sizes], "train", row)
        session.sample_peak()
        rows.append(session.alternate({"Ingot": timer}) | row)
    return rows


def build_jacobians(folder: Path) -> None:
    """Writes the program `jacobians`, and weights.safetensors."""
    build = [INGOT, "build", str(HERE / "jacobians.lua"), "-o", str(folder), "--arch", contenders.architecture()]
    contenders.run([*build, "--name", "dynamics", "--entries", "jacobian", "--save", f"{folder}/weights.safetensors"])
    contenders.run([*build, "--name", "stacked", "--entries", "gradients"])
    sources = [HERE / "jacobians.c", *folder.glob("*.c")]
    contenders.compile_c(folder / "jacobians", sources, ["-I", str(folder), "-lm", "-lpthread"])


def jacobians(session: Session) -> list[Row]:
    """Every way gives the net's values as well as their derivatives."""
    label, folder, seconds = (
        f"17-128-128-13 tanh, {JACOBIAN_ROWS} rows",
        session.empty_folder(),
        session.options.seconds,
    )
    announce(label)
    build_jacobians(folder)
    np.random.default_rng(0).standard_normal((JACOBIAN_ROWS, JACOBIAN_INPUTS), np.float32).tofile(folder / "input")

    def generated(way: str, seconds: float) -> float:
        files = [str(folder / name) for name in ("weights.safetensors", "input", way)]
        return float(contenders.run([str(folder / "jacobians"), way, str(seconds), *files]))

    timers: dict[str, Timer] = {}
    results = {}
    for name, way in JACOBIAN_WAYS.items():
        generated(way, 0)
        results[name], timers[name] = np.fromfile(folder / way, np.float32), partial(generated, way, seconds)
    if "JAX" in session.options.peers:
        results["JAX"] = session.peer("JAX").ask("prepare_jacobians", folder=str(folder))
        timers["JAX"] = partial(session.peer("JAX").measure, seconds)
    ours = results.pop("NAME_jacobians")
    for name, theirs in results.items():
        require_same(label, ours, name, theirs, atol=1e-6)
    return [session.alternate(timers) | {"job": label}]
