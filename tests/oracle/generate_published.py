"""Writes published/: tiny models stored as real ones are, and what transformers, timm and tokenizers make of them."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from safetensors.torch import save_file
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

FOLDER = Path(__file__).resolve().parent / "published"
STORY = (
    "the cat sat on the mat, and the 12 cats   ate a café's 345 crêpes.\n\n"
    "then the cats sat and sang 🙂🙂 at the moon\n"
)
TEXTS = [
    STORY,
    "it's  the\tcat'S \n \n   end  ",
    "a<|endoftext|>b <|end<|endoftext|><|end|>",
    "1234567 ½Ⅷ x2 \u180e\u180e\u00a0 日本語 👍🏽",
    "aaaaaaa at at atatat",
]
PATTERN_TEXT = "It's 1234567 big\r\n\n  WORDs, (中文。测试) नमस्ते x²+$\u180e \u017fß\tend.  \n"
PATTERNS = [
    r"(?i:'s|'t|'re)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    r"[\p{Lu}\p{Lo}\p{M}]*[\p{Ll}\p{Lo}\p{M}]+|[\p{Lu}\p{Lo}\p{M}]+",
    " ?[^(\\s|[.,!?…。\uff0c、।\u06d4،])]+",
    r"[\p{L}&&[^\p{Han}]]+",
    r"\p{N}{1,3}+",
    r"\p{Han}+",
    r"[\u4e00-\u9fff]+",
    r"\w+",
    r"\h+",
    r"[[:punct:]]+",
    r"[[:^punct:]]+",
    r"\s+$",
    r"(?m:g.+W)",
    r"(?i)ss",
    r"(?=(\d{3})+(?!\d))",
    r"\b",
    r"\d*",
    r"|big",
    r"^",
    r"",
]
# Edits of a stored config.json, where None removes a key.
LINEAR_ROPE = {"rope_type": "linear", "factor": 4.0}
EDITS: list[tuple[str, dict[str, Any]]] = [
    ("llama", {"rope_scaling": {}, "rope_parameters": {"rope_type": "default", "rope_theta": 3.0}}),
    ("llama", {"rope_scaling": {"type": "default"}, "rope_parameters": LINEAR_ROPE, "rope_theta": 7}),
    ("llama", {"rope_theta": None, "max_position_embeddings": None, "hidden_act": "swish", "rms_norm_eps": 0.5}),
    ("llama", {"sliding_window": 32, "layer_types": ["full_attention"] * 2, "is_causal": True, "pruned_heads": {}}),
    ("gpt2", {"num_attention_heads": 2}),
    ("gpt2", {"n_embd": None, "hidden_size": 12, "n_layer": None, "num_hidden_layers": 2, "n_head": None}),
    ("gpt2", {"activation_function": "gelu_pytorch_tanh", "scale_attn_weights": False}),
    ("gpt2", {"activation_function": "gelu", "scale_attn_by_inverse_layer_idx": True}),
]
PROMPT, VOCABULARY, WINDOW = "the cat sat on the mat, and then", 320, 4


def train_tokenizer() -> Any:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=VOCABULARY - 2, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([STORY, *TEXTS], trainer)
    tokenizer.add_special_tokens(["<|endoftext|>"])
    tokenizer.add_tokens([AddedToken("<|end", normalized=True)])
    return tokenizer


def tokenizer_cases(base: Any) -> list[dict[str, Any]]:
    """Each replaces the pre-tokenizer and the post-processor."""
    words, spaced = (pre_tokenizers.ByteLevel(add_prefix_space=space) for space in (False, True))
    whole = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    steps = [
        [words],
        [spaced],
        [pre_tokenizers.Digits(individual_digits=True), words],
        [pre_tokenizers.Digits(), spaced],
        [pre_tokenizers.Split(Regex(r"(?i:'s)|\p{N}{1,3}| ?\p{L}+|\s+(?!\S)"), "isolated"), whole],
        [pre_tokenizers.Split(Regex(r"\S+"), "removed", invert=True), pre_tokenizers.Split(".", "removed"), whole],
    ]
    cases = []
    for index, sequence in enumerate(steps):
        tokenizer = Tokenizer.from_str(base.to_str())
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(sequence)
        if index == 4:
            end = "<|endoftext|>"
            tokenizer.post_processor = processors.TemplateProcessing(
                f"{end} $A", special_tokens=[(end, base.token_to_id(end))]
            )
        parts = {key: json.loads(tokenizer.to_str())[key] for key in ("pre_tokenizer", "post_processor")}
        cases.append({"parts": parts, "ids": [tokenizer.encode(text).ids for text in TEXTS]})
    return cases


def pattern_cases() -> list[dict[str, Any]]:
    """The pieces that each pattern cuts the text into."""
    splits = {pattern: pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in PATTERNS}
    return [
        {"pattern": pattern, "pieces": [piece for piece, _ in split.pre_tokenize_str(PATTERN_TEXT)]}
        for pattern, split in splits.items()
    ]


def scramble(model: Any) -> None:
    """Gives every tensor telling values, which bf16 holds exactly."""
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            is_scale = tensor.dim() == 1 and name.endswith(("weight", "running_var"))
            spread = 0.5 if tensor.dim() < 4 else tensor[0].numel() ** -0.5
            tensor.copy_((0.5 + torch.rand_like(tensor) if is_scale else spread * torch.randn_like(tensor)).bfloat16())


def losses(model: Any, loss_at: Callable[[int], Any]) -> list[float]:
    optimizer, found = torch.optim.AdamW(model.parameters(), lr=1e-2), []
    for step in range(3):
        optimizer.zero_grad()
        loss = loss_at(step)
        loss.backward()
        optimizer.step()
        found.append(loss.item())
    return found


def language_results(model: Any, tokenizer: Any) -> dict[str, Any]:
    ids = tokenizer.encode(PROMPT).ids
    for _ in range(8):
        ids.append(int(model(torch.tensor([ids])).logits[0, -1].argmax()))
    story = torch.tensor(tokenizer.encode(STORY).ids[: 6 * WINDOW + 1])
    inputs, targets = story[:-1].view(3, 2, WINDOW), story[1:].view(3, 2 * WINDOW)
    loss = torch.nn.functional.cross_entropy
    return {
        "ids": ids[-8:],
        "text": tokenizer.decode(ids[-8:], False),
        "losses": losses(model, lambda step: loss(model(inputs[step]).logits.flatten(0, 1), targets[step])),
    }


def store(name: str, config: dict[str, Any], shards: dict[str, dict[str, Any]]) -> None:
    (FOLDER / name).mkdir(parents=True, exist_ok=True)
    (FOLDER / name / "config.json").write_text(json.dumps(config) + "\n")
    for file, tensors in shards.items():
        narrow = {key: value.bfloat16() if value.is_floating_point() else value for key, value in tensors.items()}
        save_file(narrow, FOLDER / name / file, {"format": "pt"})
    if len(shards) > 1:
        index = {"metadata": {"total_size": 0}, "weight_map": {key: file for file in shards for key in shards[file]}}
        (FOLDER / name / "model.safetensors.index.json").write_text(json.dumps(index, indent=1) + "\n")


def llama(tokenizer: Any) -> dict[str, Any]:
    config = dict(vocab_size=VOCABULARY, hidden_size=16, intermediate_size=24, num_hidden_layers=2, rope_theta=500.0)
    config |= dict(num_attention_heads=4, num_key_value_heads=2, max_position_embeddings=32, tie_word_embeddings=True)
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**config)).eval()
    scramble(model)
    tensors = model.state_dict() | {"model.layers.0.self_attn.rotary_emb.inv_freq": torch.ones(2)}
    del tensors["lm_head.weight"]
    items = list(tensors.items())
    store("llama", config, {f"model-{i + 1}-of-2.safetensors": dict(items[i::2]) for i in range(2)})
    (FOLDER / "llama" / "tokenizer.json").write_text(tokenizer.to_str() + "\n")
    return language_results(model, tokenizer)


def gpt2(tokenizer: Any) -> dict[str, Any]:
    config = dict(vocab_size=VOCABULARY, n_positions=32, n_embd=12, n_layer=2, n_head=3)
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**config)).eval()
    scramble(model)
    store("gpt2", config, {"model.safetensors": model.transformer.state_dict() | {"h.0.attn.bias": torch.ones(1, 2)}})
    return language_results(model, tokenizer)


def edited_case(name: str, edits: dict[str, Any]) -> dict[str, Any]:
    """The logits of the ids 1 to 4 under another configuration, or rather the first few at the last position."""
    config = json.loads((FOLDER / name / "config.json").read_text()) | edits
    config = {key: value for key, value in config.items() if value is not None}
    kind = transformers.LlamaForCausalLM if name == "llama" else transformers.GPT2LMHeadModel
    settings = kind.config_class.from_dict(json.loads(json.dumps(config)))
    model = kind.from_pretrained(FOLDER / name, config=settings, dtype=torch.float32).eval()
    return {"model": name, "config": config, "logits": model(torch.tensor([[1, 2, 3, 4]])).logits[0, -1, :8].tolist()}


def resnet18() -> dict[str, Any]:
    """timm's, but two channels wide."""
    model = timm.create_model("resnet18", num_classes=5, channels=(2, 4, 8, 16))
    model.conv1, model.bn1 = torch.nn.Conv2d(3, 2, 7, 2, 3, bias=False), torch.nn.BatchNorm2d(2)
    model.layer1 = torch.nn.Sequential(*(timm.models.resnet.BasicBlock(2, 2) for _ in range(2)))
    scramble(model)
    data = {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.25]}
    store("resnet18", {"num_classes": 5, "pretrained_cfg": data}, {"model.safetensors": model.state_dict()})
    pixels = torch.randint(256, (1, 3, 40, 40), dtype=torch.uint8)
    np.save(FOLDER / "resnet18" / "pixels.npy", pixels.numpy())
    mean, deviation = (torch.tensor(values).view(3, 1, 1) for values in data.values())
    return {"logits": model.eval()((pixels / 255 - mean) / deviation)[0].tolist()}


def main() -> None:
    torch.manual_seed(0)
    tokenizer = train_tokenizer()
    expected: dict[str, Any] = {"prompt": PROMPT, "texts": TEXTS, "tokenizers": tokenizer_cases(tokenizer)}
    expected |= {"llama": llama(tokenizer), "gpt2": gpt2(tokenizer), "resnet18": resnet18()}
    (FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")
    (FOLDER / "patterns.json").write_text(json.dumps({"text": PATTERN_TEXT, "cases": pattern_cases()}) + "\n")
    (FOLDER / "configs.json").write_text(json.dumps([edited_case(*case) for case in EDITS]) + "\n")
    (FOLDER / "story.txt").write_text(STORY)


if __name__ == "__main__":
    main()
