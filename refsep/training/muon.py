"""The Muon optimiser (Jordan et al. 2024), for convolutions as well as matrices."""

import math
from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM, WEIGHT_DECAY = 0.95, 0.1


def orthogonalise_matrices(matrices: Tensor) -> Tensor:
    """Move the singular values of each matrix in a batch near 1, by Newton-Schulz iterations."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise_matrices(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    matrices = matrices.to(torch.bfloat16 if matrices.is_cuda else torch.float32)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices.float()


class Muon(torch.optim.Optimizer):
    """Updates parameters of equal shape as one batch. `torch.optim.Muon` accepts only 2-D ones."""

    def __init__(self, parameters: Iterable[Tensor], learning_rate: float) -> None:
        by_shape = defaultdict(list)
        for parameter in parameters:
            by_shape[parameter.shape].append(parameter)
        super().__init__([{"params": group} for group in by_shape.values()], {"lr": learning_rate})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            parameters = group["params"]
            gradient = torch.stack([parameter.grad for parameter in parameters]).flatten(2)
            momentum = group.setdefault("momentum", torch.zeros_like(gradient))
            momentum.lerp_(gradient, 1 - MOMENTUM)
            update = orthogonalise_matrices(gradient.lerp(momentum, MOMENTUM))
            # This scale gives updates the RMS of AdamW's, so both take similar learning rates.
            step_size = group["lr"] * 0.2 * math.sqrt(max(update.shape[1:]))
            updates = update.reshape(-1, *parameters[0].shape).unbind()
            torch._foreach_mul_(parameters, 1 - WEIGHT_DECAY * group["lr"])
            torch._foreach_add_(parameters, updates, alpha=-step_size)
