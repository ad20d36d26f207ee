"""Checks the scripts of the published models against transformers and timm. Run it through scripts/check-published."""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import timm
import tokenizers
import torch
from hub import LEARNING_RATE, MODELS, ROOT, Published, next_token_loss, normalized
from PIL import Image

LOGIT_TOLERANCE, LOSS_TOLERANCE = 1e-3, 1e-4
GREEDY_TOKENS, STEPS, WINDOW = 50, 3, 32
PHOTOGRAPHS = [
    Path("/usr/share/backgrounds/mate/nature") / f"{name}.jpg"
    for name in ("LadyBird", "Dune", "YellowFlower", "TwoWings", "Garden", "RainDrops")
]
PROMPTS = [
    "Gravity is",
    "The capital of France is Paris, and the capital of",
    "def fibonacci(n):\n    ",
    "Il était une fois, dans un café près de l'église,",
    "<|im_start|>user\nExplain in a few sentences why the sky is blue during the day but turns red and orange at"
    " sunset, and whether the same happens on Mars.<|im_end|>\n<|im_start|>assistant\n",
]
TEXTS = [
    *PROMPTS,
    "naïve façade, Ångström, Straße, e\u0301 and é; Ελληνικά, русский, العربية, हिन्दी, 日本語のテキスト、한국어",
    "👍🏽 👨\u200d👩\u200d👧 🇳🇴 ❤\ufe0f ok🙂🙂!",
    "for (int i = 0; i < n; i++) {\n\tsum += x[i] * 0x1F;\r\n}\n\n\n",
    "  two   three    four \n \n\t\t end     ",
    "it's we're they've I'm you'll he'd don't IT'S ''s",
    "3.14159 1,000,000 x2 ½ ² Ⅷ ٣٤٥ 12th",
    "a<|endoftext|>b <|endoftext|><|endoftext|> <|endoftext <|im_start|>",
    "no\u00a0break\u2003em\u180emongolian \u180e\u180e\u0085next\u2028line\u3000\u200b\x01\x04\x1c\x7f",
    "a" * 50_000 + " " * 50_000 + "1" * 1000,
]

# What was checked, what was found, and whether that is good enough.
type Finding = tuple[str, str, bool]


def random_text() -> str:
    dice = random.Random(0)
    alphabet = "".join(TEXTS[:-1])
    return "".join(dice.choice(alphabet) * dice.choice([1, 1, 1, 2, 5]) for _ in range(20_000))


@torch.no_grad()
def logit_finding(what: str, ours: Any, model: Any, inputs: Any, against_float64: bool = False) -> Finding:
    """GPT-2's logits pass 100, where two float32 results can each be in tolerance of float64 yet further apart than
    that. So both distances are shown."""
    errors = []
    for dtype in (torch.float64, torch.float32):
        result = model.to(dtype)(inputs.to(dtype) if inputs.is_floating_point() else inputs)
        errors.append(float(np.abs(ours - getattr(result, "logits", result).numpy()).max()))
    text = f"within {errors[1]:.1e} of float32 and {errors[0]:.1e} of float64"
    return what, text, errors[0 if against_float64 else 1] <= LOGIT_TOLERANCE


def count_finding(what: str, agreements: list[bool]) -> Finding:
    return what, f"{sum(agreements)} of {len(agreements)} the same", all(agreements)


class Check:
    def __init__(self, published: Published, options: argparse.Namespace, scratch: Path) -> None:
        self.published, self.options, self.scratch = published, options, scratch
        self.model = published.twin()
        self.saved = scratch / "saved"
        self.saved.mkdir()
        shutil.copy(published.folder / "config.json", self.saved)

    def ingot(self, verb: str, *options: str | Path) -> str:
        command = [self.options.ingot, verb, *self.published.arguments, "--engine", self.options.engine, *options]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"ingot {verb}: status {done.returncode}: {done.stderr.strip()}")
        return done.stdout

    def array(self, name: str, values: Any) -> Path:
        np.save(self.scratch / f"{name}.npy", np.asarray(values))
        return self.scratch / f"{name}.npy"

    def predict(self, inputs: Any, *options: str | Path) -> Any:
        self.ingot("run", "--input", self.array("input", inputs), "--output", self.scratch / "output.npy", *options)
        return np.load(self.scratch / "output.npy")

    def train(self, loss_at: Callable[[int], Any], *options: str | Path) -> Finding:
        """Trains both, and saves Ingot's weights."""
        log, weights = self.scratch / "log.jsonl", self.saved / "model.safetensors"
        self.ingot("train", "--steps", str(STEPS), "--no-shuffle", "--log", log, "--save", weights, *options)
        ours = [line["loss"] for line in map(json.loads, log.read_text().splitlines()) if "loss" in line]
        optimizer, errors = torch.optim.AdamW(self.model.parameters(), lr=LEARNING_RATE), []
        for step in range(STEPS):
            optimizer.zero_grad()
            loss = loss_at(step)
            loss.backward()
            optimizer.step()
            errors.append(abs(ours[step] / loss.item() - 1))
        return f"losses of {STEPS} AdamW steps", f"within {max(errors):.1e}, relative", max(errors) <= LOSS_TOLERANCE

    def generate(self, prompt: str, count: int) -> dict[str, Any]:
        return json.loads(self.ingot("generate", f"--prompt={prompt}", f"--tokens={count}", "--ignore-eos", "--json"))

    def greedy(self, ids: list[int]) -> list[int]:
        chosen, result = [], self.model(torch.tensor([ids]))
        for _ in range(GREEDY_TOKENS):
            chosen.append(int(result.logits[0, -1].argmax()))
            result = self.model(torch.tensor([chosen[-1:]]), past_key_values=result.past_key_values)
        return chosen

    def token_ids(self, text: str) -> list[int]:
        """Through a model that has no limit on its context."""
        script = ROOT / "tests" / "benchmark" / "any_prompt.lua"
        command = [self.options.ingot, "generate", script, *self.published.arguments[1:], f"--prompt={text}"]
        return json.loads(subprocess.check_output([*command, "--tokens=0", "--json"]))["prompt_ids"]

    def language_model(self) -> Iterator[Finding]:
        tokenizer = tokenizers.Tokenizer.from_file(str(self.published.folder / "tokenizer.json"))
        text = ROOT / "docs" / "scripts.md"
        texts = [*TEXTS, random_text(), text.read_text()]
        yield count_finding(
            "token ids of texts", [self.token_ids(each) == tokenizer.encode(each).ids for each in texts]
        )

        ids = torch.tensor(tokenizer.encode(text.read_text()).ids[: 2 * STEPS * WINDOW + 1])
        inputs, targets = ids[:-1].view(STEPS, 2, WINDOW), ids[1:].view(STEPS, 2, WINDOW)
        sizes = ["-D", f"tokens={WINDOW}", *(["-D", "dropout=false"] if self.published.script == "gpt2.lua" else [])]
        with torch.no_grad():
            yield logit_finding("logits", self.predict(inputs[0], *sizes), self.model, inputs[0])
            agreements = []
            for prompt in PROMPTS:
                ours, theirs = self.generate(prompt, GREEDY_TOKENS), self.greedy(tokenizer.encode(prompt).ids)
                agreements.append(ours["ids"] == theirs and ours["text"] == tokenizer.decode(theirs, False))
            yield count_finding(f"{GREEDY_TOKENS} greedy tokens", agreements)

        yield self.train(lambda step: next_token_loss(self.model, inputs[step], targets[step]), "--input", text, *sizes)
        ours = self.predict(inputs[0], *sizes, "--weights", self.saved)
        yield logit_finding(
            "saved weights, loaded there", ours, self.published.twin(self.saved), inputs[0], against_float64=True
        )

        adapted = [
            "--input",
            str(text),
            "--steps",
            "2",
            "--lr",
            "1e-3",
            "-D",
            "lora=4",
            "-D",
            "checkpoint=true",
            *sizes,
        ]
        checkpoint = self.scratch / "checkpoint.safetensors"
        self.ingot("train", *adapted, "--save", self.saved / "model.safetensors", "--checkpoint", checkpoint)
        ours = self.predict(inputs[0], *sizes, "-D", "lora=4", "--weights", checkpoint, "--config", self.saved)
        yield logit_finding("merged LoRA, loaded there", ours, self.published.twin(self.saved), inputs[0])

    def classifier(self) -> Iterator[Finding]:
        settings = timm.data.resolve_model_data_config(self.model) | {"mean": (0, 0, 0), "std": (1, 1, 1)}
        transform = timm.data.create_transform(**settings)
        pixels = torch.stack([255 * transform(Image.open(path).convert("RGB")) for path in PHOTOGRAPHS])
        logits = self.model(normalized(self.model, pixels))
        yield logit_finding("logits", self.predict(pixels), self.model, normalized(self.model, pixels))
        agreements = []
        for path, theirs in zip(PHOTOGRAPHS, logits.topk(5).indices.tolist(), strict=True):
            self.ingot("run", "--input", path, "--output", self.scratch / "output.npy")
            agreements.append(np.argsort(-np.load(self.scratch / "output.npy")[0])[:5].tolist() == theirs)
        yield count_finding("top five classes of JPEGs", agreements)

        labels = logits.argmin(1)
        self.model.train()
        yield self.train(
            lambda _: torch.nn.functional.cross_entropy(self.model(normalized(self.model, pixels)), labels),
            f"--input={self.array('pixels', pixels)}",
            f"--target={self.array('labels', labels)}",
        )
        ours, saved = self.predict(pixels, "--weights", self.saved), self.published.twin(self.saved)
        yield logit_finding("saved weights, loaded there", ours, saved, normalized(saved, pixels), against_float64=True)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/check-published", description="Compares with transformers and timm.")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--engine", choices=["native", "jit"], default="native")
    parser.add_argument("--ingot", type=Path, default=ROOT / "build" / "ingot", help="the command to check")
    options, failures = parser.parse_args(), 0
    for name in options.models:
        MODELS[name].download()
        with tempfile.TemporaryDirectory() as scratch:
            check = Check(MODELS[name], options, Path(scratch))
            for what, found, passed in check.language_model() if MODELS[name].is_language_model else check.classifier():
                print(f"{name:11}{what:29}{found:54}{'ok' if passed else 'FAILED'}", flush=True)
                failures += not passed
    sys.exit(f"{failures} checks failed" if failures else 0)


if __name__ == "__main__":
    main()
