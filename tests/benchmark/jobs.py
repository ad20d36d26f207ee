"""What is timed: the workloads and their sizes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CHECKED_STEPS = 3
STREAM_STEPS = 64

type Sizes = dict[str, Any]

# One train step, which gives its loss, or one prediction, which gives its output.
type Call = Callable[[], Any]


@dataclass(frozen=True)
class Workload:
    """A script's defaults, for its twins. If the two drift apart, the check of their losses fails."""

    batch: int
    loss: str
    optimizer: str
    rate: float
    sizes: Sizes


WORKLOADS = {
    "mlp": Workload(100, "cross_entropy", "sgd", 0.1, dict(inputs=784, hidden=128, classes=10)),
    "policy": Workload(64, "mse", "adam", 1e-3, dict(inputs=17, hidden=64, outputs=6)),
    "cnn": Workload(64, "cross_entropy", "adam", 1e-3, dict(channels=1, side=28, first=16, second=32, classes=10)),
    "rnn": Workload(32, "mse", "adam", 1e-3, dict(cell="lstm", steps=128, inputs=1, hidden=32, outputs=1)),
    "llama": Workload(
        4, "cross_entropy", "adamw", 1e-3, dict(tokens=16, vocab=65, depth=2, width=32, heads=4, kv_heads=2, hidden=64)
    ),
    "block": Workload(8, "mse", "adamw", 1e-3, dict(tokens=64, width=576, heads=9, kv_heads=3, hidden=1536)),
    "attention": Workload(1, "mse", "adam", 1e-3, dict(tokens=2048, width=256, heads=4)),
    "table": Workload(256, "mse", "sgd", 0.1, dict(rows=1_000_000, width=16, picks=8)),
    "residual": Workload(8, "cross_entropy", "adam", 1e-3, dict(channels=64, side=32)),
    "mobile": Workload(4, "mse", "adam", 1e-3, dict(channels=24, side=96)),
    "amp": Workload(16, "mse", "adam", 1e-3, dict(cell="lstm", steps=2048, hidden=16, layers=1)),
    "convs": Workload(
        32, "cross_entropy", "adam", 1e-3, dict(channels=3, side=32, width=32, kernel=3, stride=1, groups=1, classes=10)
    ),
}
IMAGE_WORKLOADS = ["cnn", "convs", "residual", "mobile"]


@dataclass(frozen=True)
class Job:
    mode: str
    name: str
    batch: int
    defines: Sizes = field(default_factory=dict)

    @property
    def workload(self) -> Workload:
        return WORKLOADS[self.name]

    @property
    def sizes(self) -> Sizes:
        return self.workload.sizes | self.defines

    @property
    def label(self) -> str:
        batch = [] if self.mode == "train" and self.batch == self.workload.batch else [f"batch={self.batch}"]
        return " ".join([self.mode, self.name, *batch, *(f"{key}={value}" for key, value in self.defines.items())])

    @property
    def arguments(self) -> list[str]:
        """The script and its sizes, for the `ingot` command."""
        script = (HERE if self.name == "convs" else HERE.parent / "workloads") / f"{self.name}.lua"
        script = HERE / "stream.lua" if self.mode == "stream" else script
        defines = [word for key, value in self.defines.items() for word in ("-D", f"{key}={value}")]
        return [str(script), "--batch", str(self.batch), *defines]


def train(name: str, batch: int = 0, **defines: Any) -> Job:
    return Job("train", name, batch or WORKLOADS[name].batch, defines)


def predict(name: str, batch: int = 1, **defines: Any) -> Job:
    return Job("predict", name, batch, defines)


EXPORTED = [train(name) for name in ("mlp", "policy", "cnn", "rnn", "llama", "block")]
TRAINING = [*EXPORTED, *(train(name) for name in ("attention", "table", "residual", "mobile"))]
THREADED = [*TRAINING, train("amp")]
PREDICTION = [predict(name) for name in ("mlp", "policy", "cnn", "rnn", "attention", "residual", "mobile")]
SWEEP = [
    train("mlp", 37, inputs=501, hidden=97, classes=13),
    train("mlp", 512, hidden=300),
    train("policy", 250, inputs=11, hidden=50, outputs=3),
    train("cnn", 17, channels=3, side=30, first=13, second=27),
    train("rnn", cell="gru"),
    train("rnn", 7, steps=50, inputs=5, hidden=45, outputs=3),
    train("llama", 3, tokens=37, vocab=101, width=60, heads=6, kv_heads=3, hidden=150),
    train("convs", stride=2),
    train("convs", groups=32),
    train("convs", 9, side=45, width=24, kernel=5, stride=2, groups=24),
    train("attention", 3, tokens=333, width=120, heads=5),
    train("attention", tokens=1501, width=150, heads=3),
    train("table", 101, rows=300_007, width=37, picks=5),
    train("residual", 5, channels=37, side=27),
    train("residual", 3, channels=100, side=13),
    train("mobile", 3, channels=13, side=70),
    train("amp", 5, hidden=21, layers=2),
    predict("mlp", 7, inputs=501, hidden=97),
    predict("rnn", cell="gru"),
    predict("convs", stride=2, groups=32),
    predict("attention", tokens=777, width=168, heads=7),
    predict("residual", channels=37, side=45),
    predict("residual", channels=100, side=13),
    predict("mobile", channels=13, side=150),
    predict("mobile", channels=40, side=54),
]
