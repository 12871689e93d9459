"""The annotation protocol of Springer and Weiss's section 7, batched on the training device."""

import torch
from torch import Tensor
from torch.nn import functional

from refsep.guided.learned.sum_inputs import compute_deviation_maps
from refsep.prior.mixture import Prior
from refsep.prior.patches import BASIS
from refsep.training.candidates import CandidateSelector
from refsep.training.poisson import compute_differences

CANNY_SIGMA, CANNY_QUANTILES, HYSTERESIS_ITERATIONS = 2**0.5, (0.4, 0.7), 6


def detect_edges(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return Canny edges and the smoothed gradient magnitude of `(n, 1, rows, cols)` images."""
    kernel = (-0.5 * (torch.arange(-5, 6, device=images.device) / CANNY_SIGMA) ** 2).exp()
    smooth = functional.pad(images, (6, 6, 6, 6), mode="replicate")
    for axis in (2, 3):
        smooth = (smooth.unfold(axis, len(kernel), 1) * kernel / kernel.sum()).sum(4)
    dy, dx = compute_differences(smooth).split(1, 1)
    dy, dx = ((d + d.roll(1, axis))[..., 1:-1, 1:-1] for d, axis in ((dy, 2), (dx, 3)))
    magnitude = torch.hypot(dy, dx)
    direction = (torch.atan2(dy, dx) * 4 / torch.pi).round() % 4
    is_ridge = torch.zeros_like(magnitude, dtype=torch.bool)
    for index, (row_offset, col_offset) in enumerate([(0, 1), (1, 1), (1, 0), (1, -1)]):
        neighbours = [magnitude.roll((s * row_offset, s * col_offset), (2, 3)) for s in (-1, 1)]
        is_ridge |= (direction == index) & (magnitude >= torch.maximum(*neighbours))
    ridges = functional.pad((is_ridge * magnitude)[..., 1:-1, 1:-1], (1, 1, 1, 1))
    ordered = magnitude.flatten(1).sort().values
    weak, edges = (
        (ridges > ordered[:, int(quantile * ordered.shape[1]), None, None, None]).float()
        for quantile in CANNY_QUANTILES
    )
    for _ in range(HYSTERESIS_ITERATIONS):
        edges = weak * functional.max_pool2d(edges, 3, 1, 1)
    return edges, magnitude


class PickSimulator:
    """Chooses among the candidates of the pair posterior, knowing the true layers."""

    def __init__(self, prior: Prior, device: torch.device) -> None:
        self.selector = CandidateSelector(
            prior.weights, BASIS.T @ prior.covariances @ BASIS, device
        )
        self.deviation_maps = torch.tensor(compute_deviation_maps(prior), device=device)

    def choose_picks(self, layers: Tensor, ranks: Tensor) -> Tensor:
        """For `(n, 2, 8, 8)` true layers, return the candidate with each rank by distance.

        The result has shape `(n, 6, 8, 8)`: both layers, then their components' deviation maps.
        """
        patches = layers.flatten(2)
        patches = patches - patches.mean(2, keepdim=True)
        means, pairs = self.selector.select_candidates(patches, ranks)
        picked = torch.stack([means, patches.sum(1) - means], 1).view(-1, 2, 8, 8)
        return torch.cat([picked, self.deviation_maps[pairs].flatten(1, 2)], 1)
