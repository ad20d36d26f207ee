"""The peers' side of the published models' benchmark. It runs inside peer.py."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from hub import LEARNING_RATE, MODELS, next_token_loss, normalized
from jobs import Call

torch.set_flush_denormal(True)


class Classifier(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = MODELS["resnet18"].twin()

    def forward(self, pixels: Any) -> Any:
        return self.net(normalized(self.net, pixels))


def export_classifier(folder: Path) -> None:
    """Writes input.npy, and model.onnx. ONNX Runtime folds batch norm; the exporter's optimiser changes the logits."""
    pixels = 255 * torch.rand(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    np.save(folder / "input.npy", pixels.numpy())
    torch.onnx.export(
        Classifier().eval(),
        (pixels,),
        folder / "model.onnx",
        input_names=["input"],
        external_data=False,
        optimize=False,
        verbose=False,
    )


class Generator:
    """Greedy decoding with a cache, in a bare loop, which costs less than transformers' `generate`."""

    def __init__(self) -> None:
        self.model = MODELS["smollm2"].twin()

    @torch.inference_mode()
    def __call__(self, prompt: list[int], count: int) -> tuple[list[int], float]:
        """The tokens, and the microseconds that each after the first took."""
        result = self.model(torch.tensor([prompt]))
        ids, start = [int(result.logits[0, -1].argmax())], time.perf_counter()
        while len(ids) < count:
            result = self.model(torch.tensor([ids[-1:]]), past_key_values=result.past_key_values)
            ids.append(int(result.logits[0, -1].argmax()))
        return ids, 1e6 * (time.perf_counter() - start) / (count - 1)


def train_step(name: str, folder: Path, compiled: bool) -> Call:
    """One step of fused AdamW on the folder's input.npy and target.npy, which gives the loss."""
    is_text = MODELS[name].is_language_model
    model = MODELS[name].twin() if is_text else Classifier().train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE, fused=True)
    inputs, targets = (torch.from_numpy(np.load(folder / f"{role}.npy")) for role in ("input", "target"))

    def find_loss() -> Any:
        if is_text:
            return next_token_loss(model, inputs, targets)
        return torch.nn.functional.cross_entropy(model(inputs), targets)

    forward = torch.compile(find_loss) if compiled else find_loss

    def step() -> float:
        optimizer.zero_grad()
        loss = forward()
        loss.backward()
        optimizer.step()
        return loss.item()

    return step
