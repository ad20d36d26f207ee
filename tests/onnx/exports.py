"""The models that the importer is compared on, as ONNX files with rows to give them."""

from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import jobs
import numpy as np
import torch
import torch_models
from torch import Tensor, nn

WORKLOADS = ["mlp", "policy", "cnn", "rnn", "llama", "block"]
EXPORTERS = ["torchscript", "dynamo"]


@dataclass
class Export:
    path: Path
    inputs: dict[str, Any]
    options: list[str] = field(default_factory=list)

    @property
    def arguments(self) -> list[str]:
        return [str(self.path), "--batch", str(len(next(iter(self.inputs.values())))), *self.options]


def workload(name: str, **sizes: Any) -> tuple[nn.Module, Tensor]:
    return torch_models.make(jobs.train(name, **sizes))


def resnet18() -> tuple[nn.Module, Tensor]:
    import timm

    return timm.create_model("resnet18.a1_in1k", pretrained=True), torch.randn(2, 3, 224, 224)


def mobilenetv2() -> tuple[nn.Module, Tensor]:
    """Random weights, with the statistics of a random batch so that every layer's values stay in a useful range."""
    import timm

    model = timm.create_model("mobilenetv2_100")
    with torch.no_grad():
        for norm in model.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.momentum = 1.0
                norm.weight.uniform_(0.5, 1.5)
                norm.bias.normal_(0, 0.3)
        model.train()(torch.randn(4, 3, 224, 224))
    return model, torch.randn(1, 3, 224, 224)


class Mixed(nn.Module):
    """The library layers that the other models leave out."""

    def __init__(self) -> None:
        super().__init__()
        self.image = nn.Sequential(
            *(nn.Conv2d(3, 8, 3, 2, 1, padding_mode="reflect"), nn.GroupNorm(2, 8), nn.PReLU(8), nn.Upsample(None, 2)),
            *(nn.ConvTranspose2d(8, 8, 3, 2, 1, 1), nn.Hardswish(), nn.AvgPool2d(3, 2, 1, True, False), nn.Mish()),
            *(nn.PixelShuffle(2), nn.Upsample((6, 16), mode="bilinear"), nn.Flatten(1, 2)),
        )
        self.encoder = nn.TransformerEncoderLayer(16, 4, 32, 0.0, "gelu", batch_first=True)
        self.lstm = nn.LSTM(16, 8, 2, batch_first=True, bidirectional=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.lstm(self.encoder(self.image(x)))[0][:, -1].log_softmax(-1)


MAKERS: dict[str, Callable[[], tuple[nn.Module, Tensor]]] = {
    **{name: partial(workload, name) for name in WORKLOADS},
    "gru": partial(workload, "rnn", cell="gru"),
    "mixed": lambda: (Mixed(), torch.randn(3, 3, 14, 18)),
    "resnet18": resnet18,
    "mobilenetv2": mobilenetv2,
}


def unbind(self: Any, dim: int = 0) -> list[Any]:
    """The newer exporter's own translation fails on an axis of one, which every recurrent layer's state has."""
    from onnxscript import opset18

    return [opset18.Gather(self, opset18.Constant(value_int=index), axis=dim) for index in range(self.shape[dim])]


def rms_norm(graph: Any, x: Any, _shape: Any, weight: Any, eps: Any) -> Any:
    """The older exporter has no translation. This is what it makes of the formula."""
    last = graph.op("Constant", value_t=torch.tensor([-1]))
    square = graph.op("ReduceMean", graph.op("Pow", x, graph.op("Constant", value_t=torch.tensor(2.0))), last)
    root = graph.op("Sqrt", graph.op("Add", square, graph.op("Cast", eps, to_i=1)))
    return graph.op("Mul", graph.op("Mul", x, graph.op("Reciprocal", root)), weight).setType(x.type())


def attend(q: Tensor, k: Tensor, v: Tensor, *rest: Any, enable_gqa: bool = False, **options: Any) -> Tensor:
    """The older exporter cannot share key heads either, so they are repeated, as the newer one does."""
    if enable_gqa:
        k, v = (x.unsqueeze(2).expand(-1, -1, q.shape[1] // x.shape[1], -1, -1).flatten(1, 2) for x in (k, v))
    return torch.ops.aten.scaled_dot_product_attention(q, k, v, *rest, **options)


def export(model: nn.Module, x: Tensor, path: Path, exporter: str, **options: Any) -> Export:
    """The older exporter is asked for a dynamic batch, which fills its graphs with shape arithmetic."""
    if exporter == "torchscript":
        torch.onnx.register_custom_op_symbolic("aten::rms_norm", rms_norm, 18)
        options |= {"dynamo": False, "dynamic_axes": {"input": {0: "batch"}}}
    else:
        options["custom_translation_table"] = {torch.ops.aten.unbind.int: unbind}
    with (
        patch("torch.nn.functional.scaled_dot_product_attention", attend)
        if exporter == "torchscript"
        else nullcontext(),
        redirect_stdout(None),
    ):
        torch.onnx.export(model.eval(), (x,), path, input_names=["input"], verbose=False, **options)
    return Export(path, {"input": x.numpy()})


def minilm(tokens: int = 128, rows: int = 2) -> Export:
    """Every row but the first ends in padding."""
    from huggingface_hub import hf_hub_download

    ids = np.random.default_rng(0).integers(1000, 30000, (rows, tokens))
    mask = (np.arange(tokens) < tokens // np.arange(1, rows + 1)[:, None]).astype(np.int64)
    inputs = {"input_ids": ids * mask, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    return Export(path, inputs, ["-D", f"sequence_length={tokens}"])


def make(name: str, exporter: str, folder: Path) -> Export:
    torch.manual_seed(0)
    return export(*MAKERS[name](), folder / f"{name}_{exporter}.onnx", exporter)


def input_options(model: Export, folder: Path) -> list[str]:
    """Saves the rows, and gives the options that name them."""
    options = []
    for name, rows in model.inputs.items():
        np.save(folder / f"{name}.npy", rows)
        options += ["--input", f"{name}=" * (len(model.inputs) > 1) + str(folder / f"{name}.npy")]
    return options
