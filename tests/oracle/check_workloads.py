"""Checks the command against PyTorch on the workloads at their default sizes. It is not part of scripts/test.

For each workload and engine, `ingot train` takes five steps from PyTorch's initial weights. The file that it saves
must load strictly, and the first output, the losses and the final weights must match PyTorch in float64.

Adam magnifies a gradient near zero, so float32 PyTorch's own misses are shown beside Ingot's, to judge a failure by.

    python tests/oracle/check_workloads.py build/ingot --engines jit native --workloads mlp cnn
"""

import argparse
import copy
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy
import torch
import twins
from case import STEPS, fit
from safetensors.torch import load_file, save_file
from torch import Tensor

SCRIPTS = Path(__file__).resolve().parent.parent / "workloads"
# Each name's script, batch and -D options.
RUNS: dict[str, tuple[str, int, dict[str, str]]] = {
    "mlp": ("mlp", 100, {}),
    "policy": ("policy", 64, {}),
    "cnn": ("cnn", 64, {}),
    "rnn": ("rnn", 32, {}),
    "gru": ("rnn", 32, {"cell": "gru"}),
    "llama": ("llama", 4, {}),
    "block": ("block", 8, {}),
    "attention": ("attention", 1, {}),
    "residual": ("residual", 8, {}),
    "mobile": ("mobile", 4, {}),
}
# Among their millions of ReLU inputs, float32 rounds some to the other side of zero. They run only when named.
UNSTABLE = ("residual", "mobile")


def misses(values: Tensor, expected: Tensor) -> int:
    return int((~torch.isclose(values.double(), expected.double(), rtol=1e-4, atol=1e-5)).sum())


def check(ingot: str, name: str, engines: list[str], folder: Path) -> bool:
    script, batch, defines = RUNS[name]
    torch.manual_seed(0)
    twin = twins.WORKLOADS[script](**defines)
    inputs, targets = twin.data(STEPS, batch)
    save_file(twin.net.state_dict(), folder / "start.safetensors")
    for file, values in ("x", inputs.flatten(0, 1)), ("y", targets.flatten(0, 1)), ("first", inputs[0]):
        numpy.save(folder / f"{file}.npy", values.numpy())

    def train(dtype: torch.dtype) -> dict[str, Tensor]:
        net = copy.deepcopy(twin.net).to(dtype)
        x, y = (values.to(dtype) if values.is_floating_point() else values for values in (inputs, targets))
        return fit(net, twin.loss, twin.optimizer(net.parameters()), x, y)

    exact, single = train(torch.float64), train(torch.float32)
    keys = list(twin.net.state_dict())
    count = sum(exact[f"final/{key}"].numel() for key in keys)
    own = sum(misses(single[f"final/{key}"], exact[f"final/{key}"]) for key in keys)

    passed = True
    for engine in engines:
        common = [str(SCRIPTS / f"{script}.lua"), "--engine", engine, "--weights", "start.safetensors"]
        common += [f"-D{key}={value}" for key, value in defines.items()]
        training = (
            f"--input x.npy --target y.npy --steps {STEPS} --no-shuffle --save end.safetensors --log {engine}.jsonl"
        )
        for command, options in ("run", "--input first.npy --output output.npy"), ("train", training):
            subprocess.run(
                [ingot, command, *common, *options.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL
            )
        trained = copy.deepcopy(twin.net)
        trained.load_state_dict(load_file(folder / "end.safetensors"), strict=True)
        records = map(json.loads, (folder / f"{engine}.jsonl").read_text().splitlines())
        losses = torch.tensor([record["loss"] for record in records if "step" in record])
        wrong_outputs = misses(torch.from_numpy(numpy.load(folder / "output.npy")), exact["output"])
        wrong_losses = misses(losses, exact["losses"])
        wrong_weights = sum(misses(value, exact[f"final/{key}"]) for key, value in trained.state_dict().items())
        good = not wrong_outputs and not wrong_losses and not wrong_weights
        print(
            f"{'ok  ' if good else 'FAIL'} {name} on {engine}: {wrong_outputs} outputs, {wrong_losses} losses and "
            f"{wrong_weights} of {count} weights differ ({own} in float32 PyTorch)",
            flush=True,
        )
        passed &= good
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ingot", type=Path, help="the command")
    parser.add_argument("--engines", nargs="+", default=["reference", "jit", "native"])
    parser.add_argument("--workloads", nargs="+", choices=list(RUNS), default=[n for n in RUNS if n not in UNSTABLE])
    arguments = parser.parse_args()
    results = []
    for name in arguments.workloads:
        with tempfile.TemporaryDirectory() as folder:
            results.append(check(str(arguments.ingot.resolve()), name, arguments.engines, Path(folder)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
