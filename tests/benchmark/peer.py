"""One peer in a process of its own: `peer.py NAME THREADS` answers each line of JSON with another.

A framework is imported only by the process that uses it, so that it has the threads and the memory to itself.
"""

import importlib
import json
import os
import statistics
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from jobs import CHECKED_STEPS, HERE, Call, Job

FILE_TWINS = {"ONNX Runtime": "onnx_twins", "ncnn": "ncnn_twins", "OpenVINO": "openvino_twins"}


def median_us(call: Call, seconds: float) -> float:
    """Times groups of calls that last about a millisecond, so that reading the clock costs nothing."""
    start = time.perf_counter()
    call()
    group = max(1, int(1e-3 / (time.perf_counter() - start)))
    samples: list[float] = []
    while len(samples) < 2 or time.perf_counter() - start < seconds:
        before = time.perf_counter()
        for _ in range(group):
            call()
        samples.append((time.perf_counter() - before) / group)
    return 1e6 * statistics.median(samples)


class Peer:
    def __init__(self, name: str, threads: int) -> None:
        self.name, self.threads = name, threads
        self.call: Call = lambda: None
        self.generator: Any = None

    @property
    def twins(self) -> Any:
        """The module of a peer that only predicts, from the files that torch_twins.write_exports leaves."""
        return importlib.import_module(FILE_TWINS[self.name])

    def variants(self, job: Job, folder: Path) -> list[Call]:
        if (self.name, job.name) == ("ncnn", "attention"):
            return []  # pnnx cannot convert causal attention
        if self.name in FILE_TWINS:
            calls = self.twins.variants(folder, self.threads)
            if job.name == "attention":
                calls.append(self.twins.fused_attention(job, folder, self.threads))
            return calls
        if self.name == "JAX":
            import jax_twins

            return jax_twins.variants(job, folder)
        import torch_twins

        return torch_twins.variants(job, folder, self.threads, self.name == "torch.compile")

    def fixture(self, job: dict[str, Any], folder: str) -> None:
        import torch_twins

        torch_twins.write_fixture(Job(**job), Path(folder))

    def keep_quickest(self, calls: list[Call], count: int) -> list[list[float]]:
        """Returns what each way gives in its first calls. A peer that has no way to do a job sits it out."""
        results = [np.ravel([np.array(call()) for _ in range(count)]).tolist() for call in calls]
        if calls:
            self.call = calls[0] if len(calls) == 1 else min(calls, key=lambda call: median_us(call, 0.3))
        return results

    def prepare(self, job: dict[str, Any], folder: str) -> list[list[float]]:
        return self.keep_quickest(
            self.variants(Job(**job), Path(folder)), CHECKED_STEPS if job["mode"] == "train" else 1
        )

    def prepare_files(self, folder: str) -> list[list[float]]:
        return self.keep_quickest(self.twins.variants(Path(folder), self.threads), 1)

    def prepare_stream(self, job: dict[str, Any], folder: str) -> list[float]:
        """Keeps ONNX Runtime's call of a stream. Returns its outputs on the fixture's sequence, fed in pieces."""
        import onnx_twins

        self.call, outputs = onnx_twins.streaming_lstm(Job(**job), Path(folder))
        return outputs

    def prepare_stft_loss(self, folder: str) -> float:
        import torch_twins

        self.call = torch_twins.stft_loss_step(Path(folder))
        return self.call()

    def prepare_jacobians(self, folder: str) -> list[float]:
        """Keeps JAX's call. Returns the rows' values and then their matrices."""
        import jax_twins

        self.call = jax_twins.jacobians(Path(folder))
        return np.concatenate([np.ravel(part) for part in self.call()]).tolist()

    def export(self, name: str, folder: str) -> dict[str, Any]:
        """Writes one of the importer's test models, and its inputs."""
        sys.path.append(str(HERE.parent / "onnx"))
        import exports

        model = exports.minilm(rows=1) if name == "minilm" else exports.make(name, "torchscript", Path(folder))
        options = exports.input_options(model, Path(folder))
        inputs = {key: f"{folder}/{key}.npy" for key in model.inputs}
        return {"arguments": model.arguments, "input_options": options, "inputs": inputs}

    def export_vision(self, name: str, folder: str) -> None:
        """Writes one of the importer's image classifiers, and one image, for the peers that only predict."""
        sys.path.append(str(HERE.parent / "onnx"))
        import exports
        import torch
        import torch_twins

        torch.manual_seed(0)
        model, x = exports.MAKERS[name]()
        torch_twins.write_exports(model, x[:1], Path(folder))

    def prepare_imported(self, path: str, inputs: dict[str, str]) -> list[float]:
        """Keeps ONNX Runtime's call of a file, which is long enough to need no binding. Returns its output."""
        import onnx_twins

        session = onnx_twins.open_session(Path(path).read_bytes(), self.threads)
        arrays = {name: np.load(file) for name, file in inputs.items()}
        self.call = lambda: session.run(None, arrays)[0]
        return self.call().ravel().tolist()

    def prepare_published(self, path: str, arrays: str) -> dict[str, list[float]]:
        """The same with every port bound, for a file whose inputs are in a .npz. Returns each output."""
        import onnx_twins

        self.call = onnx_twins.bound_file(path, dict(np.load(arrays)), self.threads)
        return {name: output.ravel().tolist() for name, output in self.call().items()}

    def first_step(self, job: dict[str, Any], folder: str) -> float:
        """Seconds from building the model to the end of its first step. Imports are not counted."""
        import torch._inductor.compile_fx  # noqa: F401

        start = time.perf_counter()
        self.variants(Job(**job), Path(folder))[0]()
        return time.perf_counter() - start

    def steps(self, job: dict[str, Any], folder: str, count: int) -> None:
        call = self.variants(Job(**job), Path(folder))[0]
        for _ in range(count):
            call()

    def generate(self, prompt: list[int], count: int) -> tuple[list[int], float]:
        import published_twins

        self.generator = self.generator or published_twins.Generator()
        return self.generator(prompt, count)

    def export_classifier(self, folder: str) -> None:
        import published_twins

        published_twins.export_classifier(Path(folder))

    def prepare_training(self, name: str, folder: str) -> tuple[float, float]:
        """Takes a published model's first step. Returns its loss, and the seconds from loading to its end."""
        import published_twins
        import torch._inductor.compile_fx  # noqa: F401

        start = time.perf_counter()
        self.call = published_twins.train_step(name, Path(folder), self.name == "torch.compile")
        return self.call(), time.perf_counter() - start

    def time_once(self) -> float:
        start = time.perf_counter()
        self.call()
        return 1e6 * (time.perf_counter() - start)

    def measure(self, seconds: float) -> float:
        return median_us(self.call, seconds)

    def overhead(self) -> float:
        return median_us(self.twins.empty_call(), 0.3)


def main() -> None:
    warnings.simplefilter("ignore")
    # Whatever a framework prints must stay out of the answers.
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)
        peer = Peer(sys.argv[1], int(sys.argv[2]))
        for line in sys.stdin:
            request = json.loads(line)
            print(json.dumps(getattr(peer, request.pop("do"))(**request)), file=answers, flush=True)


if __name__ == "__main__":
    main()
