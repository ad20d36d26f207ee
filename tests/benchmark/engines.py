"""The sections that compare Ingot's ways to run one script: its engines, and its types of weights."""

from functools import partial

import contenders
from jobs import TRAINING, Job, predict
from report import Row
from session import Session

ENGINES = ["native", "jit"]


def jit(session: Session) -> list[Row]:
    return [
        {"job": job.label}
        | session.alternate({engine: session.ingot_timer(job.arguments, job.mode, engine=engine) for engine in ENGINES})
        for job in session.chosen(TRAINING)
    ]


def uncached_seconds(session: Session, job: Job, engine: str) -> float:
    command = contenders.ingot_on_fixture(job, session.fixture(job), engine, 1)
    return contenders.uncached_seconds(command, session.empty_folder())


def startup(session: Session) -> list[Row]:
    return [
        {"job": job.label}
        | session.alternate({engine: partial(uncached_seconds, session, job, engine) for engine in ENGINES})
        for job in session.chosen([predict("mlp"), predict("policy")])
    ]


def weights(session: Session) -> list[Row]:
    rows: list[Row] = []
    for job in session.chosen([predict("mlp", inputs=6000, hidden=12000)]):
        kinds = {"float32": [], "bf16": ["--weight-type", "bf16"], "int8": ["--weight-type", "int8"]}
        timers = {kind: session.ingot_timer([*job.arguments, *options], job.mode) for kind, options in kinds.items()}
        times = session.alternate(timers)["times"]
        for kind in ("bf16", "int8"):
            rows.append({"job": f"{job.label}, {kind}", "times": {"float32": times["float32"], "small": times[kind]}})
    return rows
