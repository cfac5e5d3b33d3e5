"""Where training runs: the device, its precision, and the other processes of a `torchrun`."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from secli import allocator
from secli.data.device import Device
from secli.errors import SecliError
from secli.executor import core_count
from secli.models.registry import architecture_of
from secli.training.config import TrainConfig

T = TypeVar("T")

_MOST_WORKERS = 12
# Another machine may still be decoding its copy of the corpus.
_PATIENCE = timedelta(hours=6)


class ProcessGroup:
    """This process's place among those that train one model. Alone, it is a group of one."""

    def __init__(self, config: TrainConfig) -> None:
        launched = "LOCAL_RANK" in os.environ
        self.rank = int(os.environ["RANK"]) if launched else 0
        self.size = int(os.environ["WORLD_SIZE"]) if launched else 1
        self.leads = self.rank == 0
        if config.data.batch % self.size:
            cause = f"{config.data.batch} does not divide among {self.size} processes"
            raise SecliError(f"data.batch: {cause}")
        self.device = _choose_device(config.device)
        if config.replay and (self.device.type != "cuda" or self.size > 1):
            raise SecliError("replay is for training on one GPU")
        self.precision = config.precision
        if self.precision == "auto":
            self.precision = "bfloat16" if _gains_by_bfloat16(self.device, config) else "float32"
        # On a CPU, workers would only take cores from the network.
        spare_cores = core_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1
        chosen = 0 if self.device.type == "cpu" else min(max(spare_cores, 1), _MOST_WORKERS)
        self.workers = chosen if config.workers == "auto" else config.workers

    @contextmanager
    def assembled(self) -> Iterator[None]:
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
            torch.backends.cudnn.benchmark = True
        else:
            allocator.keep_everything()
        torch.set_flush_denormal(True)
        if self.size > 1:
            backend = "nccl" if self.device.type == "cuda" else "gloo"
            distributed.init_process_group(backend, timeout=_PATIENCE)
        try:
            yield
            if self.size > 1:  # so that none closes its connections while another still uses them
                distributed.barrier()
        finally:
            torch.set_flush_denormal(False)
            if self.size > 1:
                distributed.destroy_process_group()

    def mixing_device(self) -> Device:
        if self.device.type == "cpu":
            return Device("cpu", sys.maxsize)  # it is there already
        return Device(str(self.device), torch.cuda.mem_get_info(self.device)[0] // 4)

    def autocast(self) -> torch.autocast:
        enabled = self.precision == "bfloat16"
        return torch.autocast(self.device.type, torch.bfloat16, enabled=enabled)

    def synchronised(self, model: nn.Module) -> nn.Module:
        """`model`, with its gradients averaged over the group."""
        if self.size == 1:
            return model
        # Depthwise filters set this off by the stride of an axis of length 1, which means nothing.
        warnings.filterwarnings("ignore", "Grad strides do not match bucket view strides")
        devices = [self.device] if self.device.type == "cuda" else None
        return DistributedDataParallel(model, devices)

    def mean(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values / self.size

    def gathered(self, value: T) -> list[T]:
        """Every process's `value`, the leader's first."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def share_statistics(self, model: nn.Module) -> None:
        """Give every process the leader's batch-norm statistics, which checkpoints keep."""
        for buffer in model.buffers() if self.size > 1 else ():
            shared = buffer.contiguous()
            distributed.broadcast(shared, 0)
            buffer.copy_(shared)


def _choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device(name)
    kind, _, number = name.partition(":")
    number = number or os.environ.get("LOCAL_RANK", "0")
    if kind != "cuda" or not number.isdecimal():
        raise SecliError(f"device: '{name}' is not auto, cpu, cuda or cuda:NUMBER")
    if int(number) >= torch.cuda.device_count():
        raise SecliError(f"device: no cuda:{number}; PyTorch sees {torch.cuda.device_count()} GPUs")
    return torch.device(kind, int(number))


def _gains_by_bfloat16(device: torch.device, config: TrainConfig) -> bool:
    """Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return cpu_has_bfloat16() and architecture_of(config.model).dense


def cpu_has_bfloat16() -> bool:
    return bool(torch.cpu._is_avx512_bf16_supported())  # as on every CPU with AMX
