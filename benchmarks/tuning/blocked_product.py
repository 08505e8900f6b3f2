"""A blocked matrix product in torch, whose best block shape depends on the machine's caches."""

from __future__ import annotations

from typing import Any

import torch


def blocked_matmul(
    left: torch.Tensor, right: torch.Tensor, rows: int, columns: int, depth: int, pack: bool
) -> torch.Tensor:
    """With `pack`, each block of `right` is first copied into contiguous memory."""
    product = left.new_zeros(left.shape[0], right.shape[1])
    for column in range(0, right.shape[1], columns):
        for inner in range(0, right.shape[0], depth):
            block = right[inner : inner + depth, column : column + columns]
            block = block.contiguous() if pack else block
            for row in range(0, left.shape[0], rows):
                target = product[row : row + rows, column : column + columns]
                target.addmm_(left[row : row + rows, inner : inner + depth], block)
    return product


def product(benchmark: Any, size: int, rows: int, columns: int, depth: int, pack: bool) -> None:
    left, right = torch.rand(2, size, size, device=benchmark.device)
    result = benchmark(blocked_matmul, left, right, rows, columns, depth, pack)
    # A configuration that is fast because it is wrong fails here, and cannot win.
    torch.testing.assert_close(result, left @ right, rtol=1e-3, atol=1e-3)
