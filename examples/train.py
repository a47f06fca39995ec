"""Train a small in-context classifier on a release. Stop it at any time: the same command goes on.

python examples/train.py releases/first
torchrun --nproc-per-node 2 examples/train.py releases/first
"""

import argparse
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor, nn

from loaders import Batch, EpisodeLoader
from manifests import ReleaseError


class NeighbourVote(nn.Module):
    """Each query row takes a vote among the support rows, under a distance that is learned."""

    def __init__(self, width: int = 8) -> None:
        super().__init__()
        self.cell = nn.Sequential(nn.Linear(1, width), nn.Tanh(), nn.Linear(width, width))

    def forward(self, batch: Batch) -> Tensor:
        if batch.y.is_floating_point():
            sys.exit("Error: this example needs a classification release")
        support = batch.x[:, : batch.split]
        x = (batch.x - support.mean(1, keepdim=True)) / (support.std(1, keepdim=True) + 1e-6)
        rows = self.cell(x[..., None]).flatten(2)  # [B, rows, features * width]
        votes = (-torch.cdist(rows[:, batch.split :], rows[:, : batch.split])).softmax(-1)
        labels = nn.functional.one_hot(batch.y[:, : batch.split], int(batch.n_classes.max()))
        return (votes @ labels.float() + 1e-6).log()  # [B, queries, classes]


def train(release: str, checkpoint: Path, epochs: int, batch_size: int, device: str) -> None:
    loader = EpisodeLoader(release, batch_size, device=device)
    model = NeighbourVote().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    parts = {"loader": loader, "model": model, "optimizer": optimizer}
    if checkpoint.exists():
        for name, state in torch.load(checkpoint, map_location="cpu", weights_only=True).items():
            parts[name].load_state_dict(state)
    forward = nn.parallel.DistributedDataParallel(model) if dist.is_initialized() else model

    for epoch in range(loader.epoch, epochs):
        for step, batch in enumerate(loader, loader.state_dict()["step"] + 1):
            loss = nn.functional.nll_loss(forward(batch).flatten(0, 1), batch.y[:, batch.split :].flatten())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if (step % 20 == 0 or step == len(loader)) and not (dist.is_initialized() and dist.get_rank()):
                checkpoint.parent.mkdir(parents=True, exist_ok=True)
                torch.save({name: part.state_dict() for name, part in parts.items()}, checkpoint.with_suffix(".tmp"))
                checkpoint.with_suffix(".tmp").replace(checkpoint)
                print(f"epoch {epoch} step {step} loss {loss.item():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("release", help="a classification release")
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoints/example.pt"))
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--batch-size", type=int, default=4)
    options = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if "LOCAL_RANK" in os.environ:  # set by torchrun
        if device == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        dist.init_process_group("nccl" if device == "cuda" else "gloo")
    try:
        train(**vars(options), device=device)
    except ReleaseError as error:
        sys.exit(f"Error: {error}")
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
