"""The photo networks' losses and validation scores."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from refsep.training.photos.filters import compute_gradients
from refsep.training.photos.mixtures import Batch

SCENE_STROKE_WEIGHT = 0.3
SCENE_STROKE_MARGIN = 2  # At half resolution. A thin stroke names the object that it touches.


def compute_separation_loss(error: Tensor) -> Tensor:
    """The loss of `error`, the predicted transmission minus the true one, in display values.

    Per-image logarithms weigh faint and strong reflections alike, as mean PSNR does. Gradients at
    five scales penalise the ghosts that a squared error alone would leave.
    """
    loss = 0.5 * (error.square().mean((1, 2, 3)) + 4e-5).log()
    edge_error = 1.5 * compute_gradients(error).abs().mean((1, 2, 3))
    for level in range(4):
        error = functional.avg_pool2d(error, 2)
        gradients = compute_gradients(error)
        edge_error = edge_error + gradients.abs().mean((1, 2, 3)) * 0.75**level
        if level == 1:
            loss = loss + 0.3 * (gradients.square().mean((1, 2, 3)) + 5e-6).log()
    return (loss + 0.8 * (edge_error + 4e-3).log()).mean()


def compute_regression_loss(error: Tensor, previous_error: Tensor, mask: Tensor) -> Tensor:
    """The squared gradient error that the latest marks added to 8×8 cells outside `mask`.

    The other losses would accept damage in one region for a gain in another. `mask` has half the
    resolution of the errors.
    """
    gradients = compute_gradients(functional.avg_pool2d(torch.cat([error, previous_error]), 2))
    after, before = functional.avg_pool2d(gradients.square().mean(1, keepdim=True), 4).chunk(2)
    added = (after - before).clamp(min=0) * (1 - functional.max_pool2d(mask, 4))
    ratios = added.mean((1, 2, 3)) / (before.mean((1, 2, 3)) + 5e-6)
    return 0.5 * ((1 + ratios).sqrt() - 1).mean()


def compute_stroke_loss(error: Tensor, mask: Tensor) -> Tensor:
    """The error's edges under strokes, which are too few to count otherwise.

    `mask` has half the resolution of `error`.
    """
    edges = functional.avg_pool2d(compute_gradients(error).abs().mean(1, keepdim=True), 2)
    return 0.5 * ((edges * mask).sum((1, 2, 3)) / (mask.sum((1, 2, 3)) + 25) + 2e-3).log().mean()


def compute_correction_loss(error: Tensor, previous_error: Tensor, masks: Tensor) -> Tensor:
    """The propagator's loss. `masks` are the reflection and transmission strokes, at half size."""
    margin = SCENE_STROKE_MARGIN
    scene_mask = functional.max_pool2d(masks[:, 1:2], 2 * margin + 1, 1, margin)
    return (
        compute_separation_loss(error)
        + compute_regression_loss(error, previous_error, masks[:, :1])
        + compute_stroke_loss(error, masks[:, :1])
        + SCENE_STROKE_WEIGHT * compute_stroke_loss(error, scene_mask)
    )


def compute_detail_loss(error: Tensor) -> Tensor:
    """The refiner's loss. A logarithm would favour the many examples that need no change."""
    rms = (error.square().mean((1, 2, 3)) + 1e-6).sqrt().mean()
    # The RMS alone rewards a small offset under every stroke, which shows as its outline.
    return 100 * (0.5 * rms + error.abs().mean() + compute_gradients(error).abs().mean())


def compute_mean_gains(pairs: Sequence[Batch], results: Sequence[Tensor]) -> dict[str, float]:
    """Return the results' mean gains over their photos, in dB, for values and for gradients."""
    gains = []
    for (image, transmission), result in zip(pairs, results, strict=True):
        errors = torch.cat([image, result.clamp(min=0).minimum(image)]) - transmission
        gradients = compute_gradients(functional.avg_pool2d(errors, 4))
        squares = torch.stack([x.square().mean((1, 2, 3)) for x in (errors, gradients)], 1)
        gains.append(10 * (squares[0] / squares[1]).log10())
    names = "PSNR gain on real pairs", "Gradient gain on real pairs"
    return dict(zip(names, torch.stack(gains).mean(0).tolist(), strict=True))
