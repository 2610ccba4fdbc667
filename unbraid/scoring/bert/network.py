"""The cross-encoder, and its folder: `model.json` and a peft adapter over a base from the hub."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import torch
from peft import LoraConfig, PeftModel, get_peft_model, get_peft_model_state_dict
from safetensors.torch import save as to_bytes
from torch import Tensor, nn
from torch.nn import functional

from unbraid.scoring.bert.pairs import Role
from unbraid.scoring.folder import write_description
from unbraid.scoring.neural.encoder import PairEncoder, Tokens

KIND, FORMAT = "reviewer", 1
#: Only these keys are saved. The others keep their defaults, and an older peft would warn of them.
_ADAPTER_KEYS = ("peft_type", "r", "lora_alpha", "target_modules", "modules_to_save")
#: This is added to the attention logits between one message of a pair and the other.
_DAMPING = -3.0
_HIDDEN = 64


class CrossEncoder(nn.Module):
    """Predicts how much a pair's words raise or lower the link's log-odds, for each `Role`.

    The base model was trained on single sentences, and does worse if it reads two as one. So each
    message keeps its own [CLS] and positions, and attention between them is damped. Untrained, the
    score is the cosine of two sentence vectors. Training adds attention across where that helps.
    """

    def __init__(self, base: str, max_tokens: int) -> None:
        super().__init__()
        self.encoder = PairEncoder(base, max_tokens)
        self.head = _Head(self.encoder.width)
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0.0  # Examples seldom repeat, so it cannot overfit, and dropout is slow.

    def tokenise(self, pairs: Sequence[tuple[str, str]]) -> list[Tokens]:
        return self.encoder.tokenise_apart(pairs)

    def forward(self, batch: Sequence[Tokens]) -> Tensor:
        ids, sides, present = self.encoder.pad(batch)
        first, second = present & (sides == 0), sides == 1
        positions = torch.where(second, second.cumsum(dim=1), first.cumsum(dim=1)) - 1
        across = sides[:, :, None] != sides[:, None, :]
        bias = (_DAMPING * across).masked_fill(~present[:, None, :], -torch.inf)
        vectors = self.encoder.transformer(
            ids, attention_mask=bias[:, None], position_ids=positions
        ).last_hidden_state
        scores: Tensor = self.head(_direction(vectors, first), _direction(vectors, second))
        return scores.float()


class _Head(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(len(Role)))
        self.hidden = nn.Linear(3 * width, _HIDDEN)
        self.output = nn.Linear(_HIDDEN, len(Role))
        for parameter in self.output.parameters():
            nn.init.zeros_(parameter)

    def forward(self, parent: Tensor, child: Tensor) -> Tensor:
        product = parent * child
        # These factors bring each part to a size at which one learning rate suits all.
        parts = torch.cat([parent, child, product * product.shape[1] ** 0.5], dim=1)
        rest: Tensor = self.output(functional.gelu(self.hidden(4 * parts)))
        return 2 * self.scale * product.sum(dim=1, keepdim=True) + rest


def with_adapter(network: CrossEncoder, rank: int) -> PeftModel:
    """Freeze all but the head and a low-rank update of each of the encoder's linear layers."""
    layers = [
        name
        for name, module in network.named_modules()
        if isinstance(module, nn.Linear) and name.startswith("encoder.") and "pooler" not in name
    ]
    config = LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules=layers, modules_to_save=["head"]
    )
    return cast("PeftModel", get_peft_model(cast("Any", network), config))


def save(adapted: PeftModel, folder: Path, description: dict[str, Any]) -> None:
    tensors = {name: each.half() for name, each in get_peft_model_state_dict(adapted).items()}
    (folder / "adapter_model.safetensors").write_bytes(to_bytes(tensors))
    whole = adapted.peft_config["default"].to_dict()
    config = {key: whole[key] for key in _ADAPTER_KEYS}
    (folder / "adapter_config.json").write_text(json.dumps(config, indent=1, default=sorted) + "\n")
    write_description(folder, KIND, FORMAT, description)


def load(folder: Path, description: dict[str, Any]) -> CrossEncoder:
    for name in ("adapter_config.json", "adapter_model.safetensors"):
        if not (folder / name).is_file():  # peft would go on to look for a pickle, or on the hub
            raise ValueError(f"it lacks {name}")
    network = CrossEncoder(description["base"], description["max_tokens"])
    merged: CrossEncoder = PeftModel.from_pretrained(network, str(folder)).merge_and_unload()
    return merged.eval()


def _direction(vectors: Tensor, mask: Tensor) -> Tensor:
    """Return the mean of the masked tokens' vectors, as a unit vector."""
    return functional.normalize((vectors * mask[..., None]).sum(dim=1))
