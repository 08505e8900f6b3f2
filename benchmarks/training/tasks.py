"""Four small classifiers, each with seeded data that it can learn but not perfectly."""

from __future__ import annotations

import math

import torch
from torch import nn

Task = tuple[nn.Module, torch.Tensor, torch.Tensor]
"""An untrained model, inputs and labels."""


def image(samples: int) -> Task:
    """Which of four directions do the stripes of a noisy picture have?"""
    labels = torch.randint(4, (samples,))
    angle = (labels * math.pi / 4).view(-1, 1, 1, 1)
    axis = torch.arange(16.0)
    across = angle.cos() * axis + angle.sin() * axis.view(-1, 1)
    stripes = torch.sin(1.5 * across + 2 * math.pi * torch.rand(samples, 1, 1, 1))
    model = nn.Sequential(
        nn.Conv2d(1, 8, kernel_size=5),
        nn.ReLU(),
        nn.Conv2d(8, 16, kernel_size=3, stride=2),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, 4),
    )
    return model, stripes + 2 * torch.randn_like(stripes), labels


def audio(samples: int) -> Task:
    """Which of four tones is in a noisy recording?"""
    labels = torch.randint(4, (samples,))
    frequency = 0.4 * (labels + 1).view(-1, 1, 1)
    tones = torch.sin(frequency * torch.arange(256.0) + 2 * math.pi * torch.rand(samples, 1, 1))
    model = nn.Sequential(
        nn.Conv1d(1, 16, kernel_size=32, stride=4),
        nn.ReLU(),
        nn.AdaptiveAvgPool1d(1),
        nn.Flatten(),
        nn.Linear(16, 4),
    )
    return model, tones + 2 * torch.randn_like(tones), labels


class LastState(nn.GRU):
    def forward(self, sequences: torch.Tensor) -> torch.Tensor:
        return super().forward(sequences)[1][-1]


def text(samples: int) -> Task:
    """Which of four topics, each with its own word frequencies, is a sentence about?"""
    labels = torch.randint(4, (samples,))
    topics = torch.randn(4, 100).softmax(dim=1)
    model = nn.Sequential(
        nn.Embedding(100, 16), LastState(16, 32, batch_first=True), nn.Linear(32, 4)
    )
    return model, torch.multinomial(topics[labels], 12, replacement=True), labels


def clicks(samples: int) -> Task:
    """Will a visitor click, given eight categorical fields of 20 values each?"""
    fields = torch.randint(20, (samples, 8)) + 20 * torch.arange(8)
    chance = torch.randn(160)[fields].sum(dim=1).sigmoid()
    model = nn.Sequential(
        nn.Embedding(160, 8), nn.Flatten(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 2)
    )
    return model, fields, torch.bernoulli(chance).long()


TASKS = {"image": image, "audio": audio, "text": text, "clicks": clicks}
