"""Compares .nam files with their expected outputs. Run it through scripts/check-nam."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

INGOT = Path(__file__).resolve().parents[2] / "build" / "ingot"


def share_of_tolerance(model: Path, engine: str) -> float:
    expected = np.load(model.with_suffix(".expected.npy")).ravel()
    with tempfile.TemporaryDirectory() as scratch:
        files = ["--input", str(model.with_name("input.wav")), "--output", f"{scratch}/output.npy"]
        subprocess.run([INGOT, "run", model, *files, "--engine", engine], check=True)
        actual = np.load(f"{scratch}/output.npy").ravel()[: len(expected)]
    return float(np.max(np.abs(actual - expected) / (2e-5 + 2e-4 * np.abs(expected))))


def main() -> None:
    shares = []
    for model in sorted(Path(sys.argv[1]).glob("*.nam")):
        for engine in ("jit", "native", "reference"):
            shares.append(share_of_tolerance(model, engine))
            print(f"{model.name}, {engine}: the largest error is {shares[-1]:.3f} of the tolerance")
    sys.exit(not shares or not all(share <= 1 for share in shares))


if __name__ == "__main__":
    main()
