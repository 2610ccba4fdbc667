"""Chooses where torch runs: on a GPU if it sees one, which CUDA_VISIBLE_DEVICES controls."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from unbraid.core.errors import NoAnswerError
from unbraid.scoring.neural.queue import Limits

LIMITS = {"cpu": Limits(budget=768, capacity=65_536), "cuda": Limits(16_384, 4_194_304)}
#: Only torch's CUDA allocator has an error class for this. The others must be matched by text.
_OUT_OF_MEMORY = re.compile("out of memory|ALLOC_FAILED|DefaultCPUAllocator")


def best_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    # cuDNN's attention makes a new plan for each batch shape, and our shapes seldom repeat.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.device("cuda")


def best_dtype(device: torch.device) -> torch.dtype:
    """Return the type that autocast uses, both in training and in serving."""
    if device.type == "cpu":
        return torch.float32
    native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float16


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device.type, dtype, enabled=dtype is not torch.float32)


@contextmanager
def serving(device: torch.device) -> Iterator[None]:
    """Run without gradients, in half precision on a GPU. Raise MemoryError if memory runs out."""
    try:
        with torch.inference_mode(), autocast(device, best_dtype(device)):
            yield
    except RuntimeError as error:
        if _OUT_OF_MEMORY.search(str(error)):
            raise MemoryError from None
        raise


def finite(scores: Tensor) -> Tensor:
    """Reject scores that overflowed, as they can in half precision: a link needs a confidence."""
    if not scores.isfinite().all():
        raise NoAnswerError("a score is not finite")
    return scores
