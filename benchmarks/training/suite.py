"""Data-parallel training: the ranks share each batch and add up their gradients.

The batches are the same for any number of ranks, so the losses are too, up to rounding.
"""

from __future__ import annotations

import copy

import torch
from mpi4py import MPI
from tasks import TASKS
from torch import nn
from torch.nn.functional import cross_entropy

VALIDATION_SAMPLES = 1024


def fit(
    untrained: nn.Module, inputs: torch.Tensor, labels: torch.Tensor, batch: int, comm: MPI.Comm
) -> nn.Module:
    """One epoch, on a copy, so that every round does the same work."""
    model = copy.deepcopy(untrained).to(inputs.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    own = slice(comm.rank, None, comm.size)
    for some_inputs, some_labels in zip(inputs.split(batch), labels.split(batch)):
        optimizer.zero_grad()
        loss = cross_entropy(model(some_inputs[own]), some_labels[own], reduction="sum")
        (loss / len(some_labels)).backward()
        add_up_gradients(model, comm)
        optimizer.step()
    return model


def add_up_gradients(model: nn.Module, comm: MPI.Comm) -> None:
    """In one message, through host memory, so that any MPI will do."""
    gradients = [parameter.grad for parameter in model.parameters()]
    total = torch.cat([gradient.flatten() for gradient in gradients]).cpu()
    comm.Allreduce(MPI.IN_PLACE, total.numpy())
    for gradient, part in zip(gradients, total.split([each.numel() for each in gradients])):
        gradient.copy_(part.view_as(gradient))


def train(benchmark, model: str, samples: int, batch: int) -> None:
    torch.manual_seed(0)
    untrained, inputs, labels = TASKS[model](samples + VALIDATION_SAMPLES)
    inputs, held_out = inputs.to(benchmark.device).tensor_split([samples])
    labels, answers = labels.to(benchmark.device).tensor_split([samples])

    trained = benchmark(fit, untrained, inputs, labels, batch, benchmark.comm)

    with torch.no_grad():
        training_loss = cross_entropy(trained(inputs), labels)
        scores = trained(held_out)
    accuracy = (scores.argmax(dim=1) == answers).float().mean()
    benchmark.record("training_loss", training_loss.item(), better="lower")
    benchmark.record("validation_loss", cross_entropy(scores, answers).item(), better="lower")
    benchmark.record("accuracy", accuracy.item(), better="higher")
