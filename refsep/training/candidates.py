"""The candidates of the patch prior's pair posterior, batched on the training device."""

import numpy as np
import torch
from torch import Tensor

CANDIDATE_COUNT = 100
CHUNK_SIZE = 1024  # Bounds the gathered gain matrices to 1 GB.


class CandidateSelector:
    """Chooses among a patch's candidates, knowing the true layers."""

    def __init__(
        self, prior_weights: np.ndarray, pixel_covariances: np.ndarray, device: torch.device
    ) -> None:
        weights, covariances = (
            torch.tensor(x, device=device).double() for x in (prior_weights, pixel_covariances)
        )
        self.pairs = torch.triu_indices(len(weights), len(weights), device=device).T
        self.rows, self.cols = torch.tril_indices(64, 64, device=device)
        identity = torch.eye(64, dtype=torch.float64, device=device)
        forms, gains, log_peaks = [], [], []
        for pairs in self.pairs.split(CHUNK_SIZE):
            # The constant gives the patch mean, which is always 0, a variance of 1.
            factors = torch.linalg.cholesky(covariances[pairs].sum(1) + 1 / 64)
            whiteners = torch.linalg.solve_triangular(
                factors, identity.expand_as(factors), upper=False
            )
            precisions = whiteners.mT @ whiteners
            forms.append((precisions * (identity / 2 - 1))[:, self.rows, self.cols])
            gains.append((covariances[pairs[:, 0]] @ precisions).float())
            log_peaks.append(weights[pairs].log().sum(1) - factors.diagonal(0, 1, 2).log().sum(1))
        self.forms, self.gains, self.log_peaks = map(torch.cat, (forms, gains, log_peaks))

    def select_candidates(self, layers: Tensor, ranks: Tensor) -> tuple[Tensor, Tensor]:
        """For `(n, 2, 64)` zero-mean true layers, choose the candidate with each rank by distance.

        Returns its first layer, `(n, 64)`, and its pair of components, `(n, 2)`.
        """
        chunks = zip(layers.split(CHUNK_SIZE), ranks.split(CHUNK_SIZE), strict=True)
        means, pairs = zip(*(self._select_in_chunk(*chunk) for chunk in chunks), strict=True)
        return torch.cat(means), torch.cat(pairs)

    def _select_in_chunk(self, patches: Tensor, ranks: Tensor) -> tuple[Tensor, Tensor]:
        mixtures = patches.sum(1)
        # The quadratic forms cancel heavily, so a GPU's reduced precision would misrank pairs.
        products = mixtures.double()[:, self.rows] * mixtures.double()[:, self.cols]
        scores = torch.addmm(self.log_peaks, products, self.forms.T).float()
        best = scores.topk(CANDIDATE_COUNT // 2, sorted=False).indices
        means = (self.gains[best].flatten(1, 2) @ mixtures[..., None]).view(*best.shape, 64)
        # A pair and its mirror image have equal weight, and exchange the layers.
        means = torch.cat([means, mixtures[:, None] - means], 1)
        pairs = torch.cat([self.pairs[best], self.pairs[best].flip(2)], 1)
        errors = (means - patches[:, :1]).square().sum(2)
        errors[:, best.shape[1] :].masked_fill_(self.pairs[best].diff()[..., 0] == 0, torch.inf)
        rows = torch.arange(len(patches), device=patches.device)
        chosen = rows, errors.argsort(1)[rows, ranks]
        return means[chosen], pairs[chosen]
