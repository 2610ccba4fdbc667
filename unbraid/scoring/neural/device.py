"""Where torch runs: on CUDA if it sees a GPU, which CUDA_VISIBLE_DEVICES controls."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from unbraid.scoring.neural.queue import Limits

_LIMITS = {"cpu": Limits(budget=768, capacity=65_536), "cuda": Limits(16_384, 4_194_304)}


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def limits_for(device: torch.device) -> Limits:
    return _LIMITS[device.type]


@contextmanager
def serving(device: torch.device) -> Iterator[None]:
    """No gradients, half precision on a GPU, and MemoryError when memory runs out."""
    try:
        with torch.inference_mode(), torch.autocast(device.type, enabled=device.type == "cuda"):
            yield
    except RuntimeError as error:
        # The CPU's allocator has no class of error of its own.
        if isinstance(error, torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
            raise MemoryError from None
        raise
