"""Writes tests/oracle/fixtures/ from PyTorch. Run it after changing a case, with torch and safetensors installed.

Each group is two files. The JSON lists the cases, with the name and shape of each one's tensors; the safetensors
file holds all their elements, in that order, as one float32 array.
"""

import json
from pathlib import Path

import cases_derivatives
import cases_entries
import cases_functions
import cases_images
import cases_layers
import cases_spectra
import cases_tensors
import cases_training
import torch
from case import Case
from safetensors.torch import save_file

GROUPS = {
    "elementwise": cases_tensors.elementwise,
    "tensors": cases_tensors.structural,
    "functions": cases_functions.functions,
    "spectra": cases_spectra.spectra,
    "images": cases_images.images,
    "layers": cases_layers.feedforward,
    "sequences": cases_layers.sequences,
    "training": cases_training.training,
    "workloads": cases_training.workloads,
    "derivatives": cases_derivatives.derivatives,
    "entries": cases_entries.entries,
    "networks": cases_entries.networks,
}


def write(stem: Path, cases: list[Case]) -> None:
    lines = []
    for case in cases:
        shapes = {key: list(value.shape) for key, value in case.tensors.items()}
        lines.append(json.dumps({"name": case.name} | case.settings | {"tensors": shapes}, separators=(",", ":")))
    stem.with_suffix(".json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
    values = torch.cat([value.detach().float().flatten() for case in cases for value in case.tensors.values()])
    save_file({"values": torch.where(values.isnan(), torch.nan, values)}, stem.with_suffix(".safetensors"))


def main() -> None:
    torch.set_num_threads(1)
    for group, make in GROUPS.items():
        cases = make()
        write(Path(__file__).parent / "fixtures" / group, cases)
        print(f"{group}: {len(cases)} cases")


if __name__ == "__main__":
    main()
