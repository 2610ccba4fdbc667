"""Where torch runs: on CUDA if it sees a GPU, which CUDA_VISIBLE_DEVICES controls."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from unbraid.core.errors import NoAnswerError
from unbraid.scoring.neural.queue import Limits

_LIMITS = {"cpu": Limits(budget=768, capacity=65_536), "cuda": Limits(16_384, 4_194_304)}
#: Only torch's CUDA allocator has a class of error; cuBLAS, cuDNN and the CPU's have just words.
_OUT_OF_MEMORY = re.compile("out of memory|ALLOC_FAILED|DefaultCPUAllocator")


def best_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    # cuDNN's attention plans anew for each shape of batch, and ours are seldom alike.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.device("cuda")


def best_dtype(device: torch.device) -> torch.dtype:
    """For autocast, in training and serving alike."""
    if device.type == "cpu":
        return torch.float32
    native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float16


def limits_for(device: torch.device) -> Limits:
    return _LIMITS[device.type]


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device.type, dtype, enabled=dtype is not torch.float32)


@contextmanager
def serving(device: torch.device) -> Iterator[None]:
    """No gradients, half precision on a GPU, and MemoryError when memory runs out."""
    try:
        with torch.inference_mode(), autocast(device, best_dtype(device)):
            yield
    except RuntimeError as error:
        if _OUT_OF_MEMORY.search(str(error)):
            raise MemoryError from None
        raise


def finite(scores: Tensor) -> Tensor:
    """Half precision can overflow, and a link with no confidence cannot be stored."""
    if not scores.isfinite().all():
        raise NoAnswerError("a score is not finite")
    return scores
