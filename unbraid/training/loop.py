"""The training loop for DiHRL and the reviewers. It can be stopped at any step, and resumed."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from time import monotonic
from typing import Generic, Literal, TypeVar

import torch
from pydantic import Field
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from unbraid.config.table import Table
from unbraid.core.errors import InputError
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.scoring.neural.device import autocast, best_dtype
from unbraid.training.checkpoints import CHECKPOINT, fingerprint

_CHECKPOINT_EVERY = 300.0  # seconds
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

ExampleT = TypeVar("ExampleT")


class Schedule(Table):
    """AdamW, with a linear warm-up and decay. A step is `accumulate` batches."""

    epochs: int = Field(4, ge=1)
    batch_size: int = Field(2, ge=1)
    accumulate: int = Field(1, ge=1)
    learning_rate: float = Field(1e-5, gt=0, le=1)
    encoder_learning_rate: float = Field(6e-6, ge=0, le=1)
    warm_up: float = Field(0.1, ge=0, lt=1)
    weight_decay: float = Field(0.01, ge=0, le=10)
    #: "auto" is mixed precision on a GPU, and none on a CPU.
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"


@dataclass(frozen=True)
class Run:
    """The options of one training run. All but the seed may change when the run is resumed."""

    folder: Path
    seed: int = 0
    #: When to stop, by `time.monotonic`. At least one step is always taken.
    stop_at: float = math.inf
    #: Called with the number of steps done, the total number, and the last step's mean loss.
    on_step: Callable[[int, int, float], None] = lambda *_: None


class Loop(Generic[ExampleT]):
    """Seeds each step by its number, so that a resumed run ends with the same weights."""

    def __init__(
        self,
        network: nn.Module,
        examples: Sequence[ExampleT],
        loss: Callable[[list[ExampleT], Random], Tensor],
        schedule: Schedule,
        logs: Sequence[LabelledLog],
        run: Run,
    ) -> None:
        """`loss` sums over a batch. Its only sources of randomness are its argument and torch."""
        if not examples:
            raise InputError("the data has no message to learn from")
        self._network, self._examples, self._loss = network, examples, loss
        self._schedule, self._logs, self._run = schedule, logs, run
        self._step_size = schedule.batch_size * schedule.accumulate
        self._steps_an_epoch = math.ceil(len(examples) / self._step_size)
        self.step, self.steps = 0, self._steps_an_epoch * schedule.epochs

        self._learnt = {n: p for n, p in network.named_parameters() if p.requires_grad}
        self._device = next(iter(self._learnt.values())).device
        self._dtype = _DTYPES.get(schedule.precision) or best_dtype(self._device)
        self._scaler = torch.GradScaler(self._device.type, enabled=self._dtype is torch.float16)
        by_rate = defaultdict(list)
        for name, parameter in self._learnt.items():
            in_encoder = "encoder" in name.split(".")  # A pretrained encoder has its own rate.
            rate = schedule.encoder_learning_rate if in_encoder else schedule.learning_rate
            by_rate[rate].append(parameter)
        groups = [{"params": parameters, "peak": rate} for rate, parameters in by_rate.items()]
        self._optimiser = torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, fused=True)

    def train(self) -> bool:
        """Train to the end, from the folder's checkpoint if any. Return False if time ran out."""
        checkpoint = self._run.folder / CHECKPOINT
        if checkpoint.exists():
            self._resume(checkpoint)
        self._network.train()
        saved_at = monotonic()
        try:
            for examples in self._steps_left():
                loss = self._take_step(examples)
                self.step += 1
                self._run.on_step(self.step, self.steps, loss)
                out_of_time = monotonic() >= self._run.stop_at
                if out_of_time or monotonic() - saved_at >= _CHECKPOINT_EVERY:
                    self._save(checkpoint)
                    saved_at = monotonic()
                if out_of_time:
                    break
        except KeyboardInterrupt:
            self._save(checkpoint)
            raise
        self._network.eval()
        return self.step == self.steps

    def _steps_left(self) -> Iterator[list[ExampleT]]:
        first_epoch, first_step = divmod(self.step, self._steps_an_epoch)
        for epoch in range(first_epoch, self._schedule.epochs):
            order = list(self._examples)
            Random(f"{self._run.seed} epoch {epoch}").shuffle(order)
            for start in range(first_step * self._step_size, len(order), self._step_size):
                yield order[start : start + self._step_size]
            first_step = 0

    def _take_step(self, examples: list[ExampleT]) -> float:
        random = Random(f"{self._run.seed} step {self.step}")
        torch.manual_seed(random.getrandbits(63))
        done, warm_up = (self.step + 0.5) / self.steps, self._schedule.warm_up
        share = done / warm_up if done < warm_up else (1 - done) / (1 - warm_up)
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak"] * share

        total, size = 0.0, self._schedule.batch_size
        for start in range(0, len(examples), size):
            with autocast(self._device, self._dtype):
                loss = self._loss(examples[start : start + size], random) / len(examples)
            torch.autograd.backward(self._scaler.scale(loss))
            total += loss.item()
        if not math.isfinite(total):
            step = self.step + 1
            raise InputError(f"the loss is {total} at step {step}: lower the learning rate")
        self._scaler.unscale_(self._optimiser)
        nn.utils.clip_grad_norm_(self._learnt.values(), 1.0)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._optimiser.zero_grad()
        return total

    def _identity(self) -> str:
        """Describe the seed, data and settings, which a checkpoint must match."""
        data = fingerprint(self._logs)
        return json.dumps({"seed": self._run.seed, "data": data} | self._schedule.model_dump())

    def _save(self, path: Path) -> None:
        tensors: dict[str, Tensor] = {}
        for name, parameter in self._learnt.items():
            state = {"value": parameter.detach()} | self._optimiser.state.get(parameter, {})
            tensors |= {f"{name}:{part}": tensor.cpu() for part, tensor in state.items()}
        scaler = json.dumps(self._scaler.state_dict())
        partial = path.with_suffix(".partial")
        metadata = {"step": str(self.step), "identity": self._identity(), "scaler": scaler}
        save_file(tensors, partial, metadata)
        partial.replace(path)

    def _resume(self, path: Path) -> None:
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata()
            tensors = load_file(path, str(self._device))
        except SafetensorError as error:
            raise InputError(f"{path}: cannot resume: {error}") from None
        if metadata.get("identity") != self._identity():
            raise InputError(f"{path}: cannot resume: the data, seed or settings have changed")
        for key, tensor in tensors.items():
            name, part = key.split(":")
            if part == "value":
                self._learnt[name].data.copy_(tensor)
            else:
                self._optimiser.state[self._learnt[name]][part] = tensor.clone()
        if scaler := json.loads(metadata["scaler"]):
            self._scaler.load_state_dict(scaler)
        self.step = int(metadata["step"])
