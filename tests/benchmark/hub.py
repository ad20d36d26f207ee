"""The published models: where they are kept, and their twins in transformers and timm."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ingot"
FILES = ["config.json", "generation_config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
LEARNING_RATE = 1e-4  # the scripts'


@dataclass(frozen=True)
class Published:
    repository: str
    script: str

    @property
    def folder(self) -> Path:
        return CACHE / "published" / self.repository.partition("/")[2]

    @property
    def arguments(self) -> list[str]:
        """The script and its weights, for the `ingot` command."""
        return [str(ROOT / "models" / self.script), "--weights", str(self.folder)]

    @property
    def is_language_model(self) -> bool:
        return not self.repository.startswith("timm/")

    def download(self) -> None:
        """Fetches what is missing. The mark says that an earlier download was whole."""
        mark = self.folder / ".complete"
        if not mark.exists():
            from huggingface_hub import snapshot_download

            snapshot_download(self.repository, allow_patterns=FILES, local_dir=self.folder)
            mark.touch()

    def twin(self, folder: Path | None = None) -> Any:
        """In float32 and without dropout. Every tensor of the model must be in the folder's weights."""
        import torch

        folder = folder or self.folder
        if not self.is_language_model:
            import timm

            return timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True
        )
        if report["missing_keys"] or (folder != self.folder and report["unexpected_keys"]):
            raise ValueError(f"{folder}: {report}")
        return model.eval()


MODELS = {
    "smollm2": Published("HuggingFaceTB/SmolLM2-135M-Instruct", "llama.lua"),
    "gpt2": Published("openai-community/gpt2", "gpt2.lua"),
    "distilgpt2": Published("distilbert/distilgpt2", "gpt2.lua"),
    "resnet18": Published("timm/resnet18.a1_in1k", "resnet18.lua"),
}


def normalized(model: Any, pixels: Any) -> Any:
    """What timm's model takes, from the pixels that the script takes."""
    mean, deviation = (pixels.new_tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    return (pixels / 255 - mean) / deviation


def next_token_loss(model: Any, inputs: Any, targets: Any) -> Any:
    import torch

    return torch.nn.functional.cross_entropy(model(inputs, use_cache=False).logits.flatten(0, 1), targets.flatten())
