"""Any Hugging Face encoder, reading two messages as `[CLS] u_i [SEP] u_c [SEP]` (DiHRL, Eq. 4)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from unbraid.core.errors import InputError
from unbraid.scoring.hub import REVISIONS
from unbraid.scoring.neural.device import LIMITS
from unbraid.scoring.neural.queue import batches

#: A token is taken to cover at most this many characters, so a long paste is cut before tokenising.
_CHARACTERS_A_TOKEN = 16


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: list[int]
    #: For each token, the encoder's number for the message that the token is in.
    types: list[int]

    def __len__(self) -> int:
        return len(self.ids)


class PairEncoder(nn.Module):
    """`name` is a model on the hub, or a folder. Its weights must be safetensors."""

    def __init__(self, name: str | Path, max_tokens: int) -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        source = {"revision": REVISIONS.get(str(name), "main"), "trust_remote_code": False}
        try:
            # If chat contains "[SEP]", it must be read as ordinary text.
            self.tokeniser: Any = transformers.AutoTokenizer.from_pretrained(
                name, split_special_tokens=True, **source
            )
            self.transformer = transformers.AutoModel.from_pretrained(
                name, use_safetensors=True, dtype=torch.float32, **source
            )
        except (OSError, ValueError) as error:
            reason = str(error).splitlines()[0]
            raise InputError(f"cannot load the encoder '{name}': {reason}") from None
        self.width: int = self.transformer.config.hidden_size
        self._max_tokens = min(max_tokens, self.tokeniser.model_max_length)

    def save(self, folder: Path) -> None:
        self.tokeniser.save_pretrained(folder)
        self.transformer.save_pretrained(folder)

    def tokenise(self, pairs: Sequence[tuple[str, str]]) -> list[Tokens]:
        """Cut the longer message to fit, or both to half if both are long, as in §6.2."""
        if not pairs:
            return []
        firsts, seconds = (self._readable(side) for side in zip(*pairs, strict=True))
        cut = self.tokeniser(
            firsts, seconds, truncation="longest_first", max_length=self._max_tokens
        )
        return [Tokens(each.ids, each.type_ids) for each in cut.encodings]

    def tokenise_apart(self, pairs: Sequence[tuple[str, str]]) -> list[Tokens]:
        """Tokenise as `[CLS] u_i [SEP] [CLS] u_c [SEP]`, with each message cut to half."""
        texts = self._readable([text for pair in pairs for text in pair])
        ids = self.tokeniser(texts, truncation=True, max_length=self._max_tokens // 2).input_ids
        return [
            Tokens(first + second, [0] * len(first) + [1] * len(second))
            for first, second in zip(ids[::2], ids[1::2], strict=True)
        ]

    def pad(self, batch: Sequence[Tokens]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the padded ids and types, and a mask that is True where there is a token."""
        longest = max(map(len, batch))

        def padded(rows: list[list[int]], filler: int = 0) -> Tensor:
            full = [row + [filler] * (longest - len(row)) for row in rows]
            return torch.tensor(full, device=self.transformer.device)

        return (
            padded([each.ids for each in batch], self.tokeniser.pad_token_id or 0),
            padded([each.types for each in batch]),
            padded([[1] * len(each) for each in batch]).bool(),
        )

    def forward(self, batch: Sequence[Tokens]) -> Tensor:
        """Return the last layer's vector for each token (Eq. 5 and 6)."""
        ids, types, present = self.pad(batch)
        typed = "token_type_ids" in self.tokeniser.model_input_names
        extra = {"token_type_ids": types} if typed else {}
        vectors: Tensor = self.transformer(ids, attention_mask=present, **extra).last_hidden_state
        return vectors

    def _readable(self, texts: Sequence[str]) -> list[str]:
        most = self._max_tokens * _CHARACTERS_A_TOKEN
        return [text[:most].encode(errors="replace").decode() for text in texts]


def by_length(
    encode: Callable[[list[Tokens]], Tensor], pairs: Sequence[Tokens], device: torch.device
) -> Tensor:
    """Encode training pairs in batches of similar length, and return the results in order."""
    groups = list(batches(pairs, LIMITS[device.type].budget))
    results = torch.cat([encode([pairs[index] for index in group]) for group in groups])
    return results[torch.tensor([index for group in groups for index in group]).argsort()]
