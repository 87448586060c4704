"""The device, the precision of its products, and torch's own threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from relatum.runtime.errors import InputError, choose

CPU = torch.device("cpu")


def find_device(name: str) -> torch.device:
    name = choose("--device", name, ("auto", "cpu", "cuda"))
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda needs an NVIDIA GPU and a CUDA build of torch. Use --device cpu.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def training_precision(device: torch.device) -> torch.dtype:
    """Multiply in bfloat16 where the hardware does, which is twice as fast. Emulated, it would be slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


@contextmanager
def serial_torch() -> Iterator[None]:
    """Keep torch to the thread that calls it (see `runtime.threads`), and restore the caller's setting after."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
