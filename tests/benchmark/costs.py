"""The sections on what training costs besides its steps: the time to compile, and memory."""

from contextlib import closing
from statistics import median

import contenders
from contenders import Peer
from engines import uncached_seconds
from jobs import TRAINING, train
from report import Row
from session import Session

MEMORY_STEPS = 5


def compilation(session: Session) -> list[Row]:
    """torch.compile takes so long that it is timed once, and by default on three workloads."""
    rows: list[Row] = []
    if "torch.compile" not in session.options.peers:
        return rows
    for job in session.chosen(TRAINING if session.options.workloads else [train("mlp"), train("cnn"), train("llama")]):
        ours = median(uncached_seconds(session, job, "native") for _ in range(min(3, session.options.rounds)))
        with closing(Peer("torch.compile", 1, TORCHINDUCTOR_CACHE_DIR=str(session.empty_folder()))) as peer:
            theirs = peer.work("first_step", job, session.fixture(job))
        rows.append({"job": job.label, "ours": ours, "against": "torch.compile", "theirs": theirs})
    return rows


def memory(session: Session) -> list[Row]:
    rows, note = [], session.scratch / "resident"
    for job in session.chosen(TRAINING):
        folder = session.fixture(job)
        ours = contenders.peak_mib(contenders.ingot_on_fixture(job, folder, "native", 1, MEMORY_STEPS), note)
        with closing(Peer("PyTorch", 1, contenders.watched(note))) as peer:
            peer.work("steps", job, folder, count=MEMORY_STEPS)
        rows.append({"job": job.label, "ours": ours, "against": "PyTorch", "theirs": int(note.read_text()) / 1024})
    return rows
