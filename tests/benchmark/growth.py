"""The section on how a cost grows when one size of a model is ten times as large."""

import re
from collections.abc import Callable
from functools import partial

import contenders
from contenders import INGOT, BenchmarkError
from jobs import Job, train
from report import Row
from session import Session, announce


def training_mib(_session: Session, job: Job) -> float:
    """The weights and the trainer, which is all that a step uses. Nothing is run, so a model may be too large to."""
    summary = contenders.run([INGOT, "check", *job.arguments, "--arch", contenders.architecture()])
    sizes = re.findall(r"^\w+_(?:params|trainer) +([\d,]+) bytes", summary, re.MULTILINE)
    return sum(int(size.replace(",", "")) for size in sizes) / 2**20


def step_us(session: Session, job: Job) -> float:
    return session.ingot_timer(job.arguments, job.mode)()


def build_seconds(session: Session, job: Job) -> float:
    options = ["--arch", contenders.architecture(), "-o", str(session.empty_folder())]
    return contenders.wall_seconds([INGOT, "build", *job.arguments, *options])


def start_seconds(session: Session, job: Job) -> float:
    """With the C compiler, and the few steps that `ingot bench` always takes."""
    command = [*contenders.ingot("bench", job.arguments, "native", 1), "--mode", job.mode, "--seconds", "0"]
    return contenders.uncached_seconds(command, session.empty_folder())


COSTS: list[tuple[str, Callable[[Session, Job], float], Job]] = [
    ("memory (MiB)", training_mib, train("attention", tokens=2048)),
    ("a step (µs)", step_us, train("table", rows=100_000)),
    ("a step (µs)", step_us, train("table", rows=1_000_000)),
    ("script to C (s)", build_seconds, train("llama", depth=10)),
    ("script to C (s)", build_seconds, train("llama", depth=30)),
    ("script to first steps, uncached (s)", start_seconds, train("llama", depth=10)),
]


def tenfold(session: Session) -> list[Row]:
    """A size at which Ingot fails is a result too."""
    rows = []
    for cost, measure, listed in COSTS:
        for job in session.chosen([listed]):
            larger = train(job.name, job.batch, **{key: 10 * size for key, size in job.defines.items()})
            timers = {"size": partial(measure, session, job), "tenfold": partial(measure, session, larger)}
            row: Row = {"job": job.label, "cost": cost}
            try:
                rows.append(session.alternate(dict(timers), most_rounds=3) | row)
            except BenchmarkError as error:
                announce(str(error))
                rows.append(row | {"times": {"size": timers["size"]()}, "failure": str(error)})
    return rows
