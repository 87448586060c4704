"""The processes that train one embedding together, as `torchrun` starts them. One alone is a cluster too."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.rendezvous import rendezvous

from relatum.runtime.errors import InputError, RelatumError

Arrival = Callable[[], Tensor]  # waits for it
_PATIENCE = timedelta(hours=1)  # for a process that is still reading
_FOR_EVER = timedelta(days=365)
_FINISHED = "finished"


@dataclass(frozen=True)
class Cluster:
    """Every process must make the same calls in the same order. Row r of a sharded table is held by rank r % size."""

    rank: int = 0
    size: int = 1
    restarted: bool = False  # by torchrun, after a failure
    store: Any = None

    def held(self, rows: int) -> int:
        return len(range(self.rank, rows, self.size))

    def summing(self, tensor: Tensor) -> Arrival:
        """Start to add up all the processes' tensors, in place."""
        if self.size == 1:
            return lambda: tensor
        with _as_one():
            return partial(_arrived, dist.all_reduce(tensor, async_op=True), tensor)

    def exchanging(self, rows: Tensor, sent: Sequence[int], received: Sequence[int]) -> Arrival:
        """Start to send each process its run of the rows. Their runs arrive in the order of their ranks."""
        arriving = rows.new_empty(sum(received), rows.shape[1])
        as_bytes = arriving.view(torch.uint8), rows.view(torch.uint8)
        with _as_one():
            return partial(_arrived, dist.all_to_all_single(*as_bytes, [*received], [*sent], async_op=True), arriving)

    def gathered(self, value: Any) -> list[Any]:
        values = [value] * self.size
        if self.size > 1:
            with _as_one():
                dist.all_gather_object(values, value)
        return values

    def finish(self) -> None:
        """The others wait here while the first works on alone."""
        if self.size > 1 and self.rank == 0:
            self.store.set(_FINISHED, "")
        elif self.size > 1:
            with _as_one():
                self.store.wait([_FINISHED], _FOR_EVER)
        self.gathered(None)


ALONE = Cluster()


@contextmanager
def joined(device: torch.device) -> Iterator[tuple[Cluster, torch.device]]:
    """Meet the other processes, by gloo on processors or NCCL on GPUs. Each takes the GPU of its local rank."""
    if "WORLD_SIZE" not in os.environ:
        raise InputError("Distributed training needs processes that torchrun has started. See docs/scale.md.")
    if device.type == "cuda":
        if (local := int(os.environ.get("LOCAL_RANK", 0))) >= torch.cuda.device_count():
            raise InputError(f"This machine has {torch.cuda.device_count()} GPUs. Lower --nproc-per-node to that.")
        torch.cuda.set_device(device := torch.device("cuda", local))
    restarts = int(os.environ.get("TORCHELASTIC_RESTART_COUNT", 0))
    with _as_one():
        store, rank, size = next(rendezvous("env://", timeout=_PATIENCE))
        # The store outlives a restart, and still has the addresses of the processes that died.
        calls = store.add(f"relatum/{restarts}/calls/{rank}", 1)
        store = dist.PrefixStore(f"relatum/{restarts}/{calls}", store)  # type: ignore[attr-defined]
        backend = "nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(backend, store=store, rank=rank, world_size=size, timeout=_PATIENCE)
    try:
        yield Cluster(rank, size, restarts > 0, store), device
    finally:
        dist.destroy_process_group()


def _arrived(work: Any, tensor: Tensor) -> Tensor:
    with _as_one():
        work.wait()
    return tensor


@contextmanager
def _as_one() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise RelatumError(
            f"Lost touch with another process: {str(error).splitlines()[0]}\n"
            "Repeat the command with --resume, or let torchrun do so with --max-restarts."
        ) from None
