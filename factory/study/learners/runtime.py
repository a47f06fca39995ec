"""Where a learner runs, and in which precision."""

import torch
from numba.core import config

from factory.errors import FactoryError
from factory.study.learners.vectors import LANES, Cells

_KERNEL_TYPES = torch.float32, torch.bfloat16


def prepare(device: str | None = None, threads: int = 1) -> torch.device:
    """Set this process up for a learner, and return its device."""
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # sharp attention makes many, and each costs as much as a hundred products
    return choose_device(device)


def choose_device(device: str | None) -> torch.device:
    """The one named, else CUDA where present."""
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        raise FactoryError("the device is cuda, but PyTorch finds no CUDA device")
    return torch.device(device)


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it, and float32 elsewhere: emulation is slower than either."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16 if native else None, enabled=native)


def suits_kernels(tensor: torch.Tensor) -> bool:
    """Whether our kernels can stand in for PyTorch's. They run on one thread of a CPU, and on whole vectors."""
    on_one_thread = tensor.device.type == "cpu" and torch.get_num_threads() == 1
    compiled = not config.DISABLE_JIT  # type: ignore[attr-defined]  # their vectors do not exist in plain Python
    return on_one_thread and compiled and tensor.dtype in _KERNEL_TYPES and tensor.shape[-1] % LANES == 0


def as_cells(tensor: torch.Tensor) -> Cells:
    """A contiguous tensor's memory, as a kernel takes it. A kernel would read and write past any other's end."""
    if tensor.dtype not in _KERNEL_TYPES or not tensor.is_contiguous():
        raise ValueError(f"a kernel cannot take {tensor.dtype} with the strides {tensor.stride()}")
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor.detach()).numpy()
