"""The sections in which a workload's script races its twins."""

from functools import partial

import contenders
from contenders import CORES, PREDICTORS
from jobs import PREDICTION, STREAM_STEPS, SWEEP, THREADED, TRAINING, Job, predict
from report import Row
from session import Session, require_same


def race(session: Session, job: Job, threads: int) -> Row:
    folder = session.fixture(job)
    ours = contenders.ingot_result(job, folder, session.options.engine, threads)
    row: Row = {"job": job.label, "threads": threads}
    timers = {"Ingot": session.ingot_timer(job.arguments, job.mode, row, threads=threads)}
    if threads > 1:
        timers["Ingot, 1 thread"] = session.ingot_timer(job.arguments, job.mode)
    for name in session.options.peers:
        if name in PREDICTORS and job.mode == "train":
            continue
        peer = session.peer(name, threads)
        for theirs in peer.work("prepare", job, folder):
            require_same(job.label, ours, name, theirs)
            timers[name] = partial(peer.measure, session.options.seconds)
    session.sample_peak()
    return session.alternate(timers) | row


def one_thread(session: Session) -> list[Row]:
    return [race(session, job, 1) for job in session.chosen(TRAINING + PREDICTION)]


def two_threads(session: Session) -> list[Row]:
    return [race(session, job, 2) for job in session.chosen(THREADED if len(CORES) > 1 else [])]


def sweep(session: Session) -> list[Row]:
    return [race(session, job, 1) for job in session.chosen(SWEEP)]


def stream(session: Session) -> list[Row]:
    """ONNX Runtime's calls, one after another, must give what Ingot gives for the whole sequence."""
    rows = []
    for job in session.chosen([Job("stream", "rnn", 1)]):
        folder, arguments = session.fixture(predict(job.name)), [*job.arguments, "--steps", str(STREAM_STEPS)]
        timers = {
            "Ingot": session.ingot_timer(arguments, "stream"),
            "Ingot, on silence": session.ingot_timer([*arguments, "--silence"], "stream"),
        }
        if "ONNX Runtime" in session.options.peers:
            peer, ours = session.peer("ONNX Runtime"), contenders.ingot_result(job, folder, session.options.engine, 1)
            require_same(job.label, ours, peer.name, peer.work("prepare_stream", job, folder))
            timers[peer.name] = partial(peer.measure, session.options.seconds)
        rows.append(session.alternate(timers) | {"job": job.label})
    return rows
