"""Which share of each global batch is this process's. A framework is asked only if the program has imported it."""

import os
import sys

from loaders.errors import LoaderError, whole_number


def checked_rank(rank: object, world_size: object) -> tuple[int, int]:
    if rank is None or world_size is None:
        raise LoaderError("give both rank and world_size, or neither")
    rank, world_size = whole_number("rank", rank, 0), whole_number("world_size", world_size, 1)
    if rank >= world_size:
        raise LoaderError(f"rank {rank} does not exist in a world of size {world_size}")
    return rank, world_size


def detected_rank() -> tuple[int, int]:
    """The rank and world size of PyTorch's process group, or else JAX's, or else those that `torchrun` sets."""
    dist, jax = sys.modules.get("torch.distributed"), sys.modules.get("jax")
    if dist and dist.is_available() and dist.is_initialized():
        return dist.get_rank(), dist.get_world_size()
    if jax and jax.distributed.is_initialized():
        return jax.process_index(), jax.process_count()
    if os.environ.get("RANK") and os.environ.get("WORLD_SIZE"):
        values = os.environ["RANK"], os.environ["WORLD_SIZE"]
        if not all(map(str.isdecimal, values)):
            raise LoaderError(f"the environment's RANK and WORLD_SIZE must be whole numbers, not {values}")
        return checked_rank(*map(int, values))
    return 0, 1


def refuse_dataloader_worker() -> None:
    data = sys.modules.get("torch.utils.data")
    if data and data.get_worker_info():
        raise LoaderError(
            "a DataLoader's workers each get a copy of the loader, which would repeat episodes and epochs and could "
            "not be resumed: loop over the loader itself, which reads ahead and has its own num_workers"
        )
