"""Data-parallel training of a small network, as a benchmark and as an ordinary torchrun script."""

import argparse
import os
import time
from collections.abc import Callable

import torch
import torch.distributed as dist
from torch import nn

WIDTH = 512
STEPS = 50


def training_step(batch: int, device: torch.device) -> Callable[[], float]:
    """Joins the other ranks, and returns a function that trains on one batch."""
    dist.init_process_group("gloo" if device.type == "cpu" else "nccl")
    layers = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1)).to(device)
    model = nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    inputs = torch.randn(batch, WIDTH, device=device)
    targets = inputs.mean(dim=1, keepdim=True)

    def train() -> float:
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), targets)
        loss.backward()
        optimizer.step()
        return loss.item()

    return train


def step(benchmark: Callable[..., object], batch: int) -> None:
    benchmark(training_step(batch, torch.device(benchmark.device)))
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--batch", type=int, required=True, help="samples of each rank")
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    if given.device != "cpu":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    train = training_step(given.batch, torch.device("cpu" if given.device == "cpu" else "cuda"))
    train()
    began = time.perf_counter()
    for _ in range(STEPS):
        train()
    seconds = time.perf_counter() - began
    if dist.get_rank() == 0:
        print(f"world: {dist.get_world_size()}")
        print(f"samples/s: {STEPS * given.batch * dist.get_world_size() / seconds:.1f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
