"""The network: from a grey sum and its annotations to a screened Poisson problem.

It predicts each forward difference and each value of the reflection, with a weight for each. The
reflection is the weighted least-squares fit, so a certain edge propagates across the whole image.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from refsep.training.gradient_layers import UNet, blur_image, compand_values, normalise_channels
from refsep.training.poisson import compute_differences
from refsep.training.trainer import use_mixed_precision

WIDTHS = (32, 48, 64, 96)
PICK_WIDTH, PICK_FEATURE_COUNT = 256, 5
HEAD_SIZES = (2, 2, 2, 2, 2, 1, 2, 1, 2, 1, 1)


class Prediction(NamedTuple):
    """The terms of the least-squares problem, and where its solution is probably wrong."""

    gradient_targets: Tensor
    gradient_weights: Tensor
    data_targets: Tensor
    data_weights: Tensor
    uncertainty: Tensor  # Its mean over a patch is the log error variance there, plus a constant.


class GatedBlock(nn.Module):
    """A residual block with a product of features. Initially it is the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.expansion = nn.Conv2d(width, 2 * width, 3, padding=1)
        self.projection = nn.Conv2d(width, width, 1, bias=False)
        nn.init.zeros_(self.projection.weight)

    def forward(self, features: Tensor) -> Tensor:
        values, gates = self.expansion(normalise_channels(features)).chunk(2, 1)
        return features + self.projection(values * functional.silu(gates))


class PickEncoder(nn.Module):
    """Compares each 8×8 pick with the current estimate, before overlapping picks are averaged.

    A pick is chosen for its values, so it constrains low frequencies better than its averaged
    differences show.
    """

    def __init__(self) -> None:
        super().__init__()
        self.input = nn.Linear(7 * 64 + 8, PICK_WIDTH)
        self.expansion = nn.Linear(PICK_WIDTH, 2 * PICK_WIDTH)
        self.output = nn.Linear(PICK_WIDTH, (2 + PICK_FEATURE_COUNT) * 64)
        for parameter in self.output.parameters():
            parameter.data *= 0.1

    def forward(
        self, image: Tensor, estimate: Tensor, picks: Tensor, pick_indices: Tensor, is_warm: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return corrections to `estimate` (value, dy, dx) and feature maps."""
        indices = pick_indices.flatten(1)[:, None]
        planes = torch.cat([image, estimate], 1).flatten(2)
        patches = planes.gather(2, indices.expand(-1, 2, -1)).reshape(image.shape[0], 2, -1, 64)
        brightness = patches[:, 0].mean(2, keepdim=True)
        mixture, current = (patches - patches.mean(3, keepdim=True)).unbind(1)
        picks = picks.flatten(3)
        mask, transmission, reflection = picks[:, :, :3].unbind(2)
        deviations = picks[:, :, 3:].flatten(2)
        residual = (mixture + reflection - transmission) / 2 - current
        scales = [
            (values.square().mean(2, keepdim=True) + 4e-6).sqrt()
            for values in (mixture, residual, transmission, reflection)
        ]
        has_covariance = (deviations[:, :, :1] > 0).float()
        inputs = [
            mixture / scales[0],
            (reflection - transmission) / scales[0],
            residual / scales[1],
            0.3 * has_covariance * ((deviations + 1e-3) / scales[0]).log(),
            *(scale.log() + 3.5 for scale in scales),
            (scales[1] / scales[0]).log(),
            2 * brightness - 2,
            has_covariance,
            is_warm.expand_as(brightness),
        ]
        hidden = self.input(torch.cat(inputs, 2))
        values, gates = self.expansion(functional.layer_norm(hidden, [PICK_WIDTH])).chunk(2, 2)
        outputs = self.output(hidden + values * functional.silu(gates))
        outputs = outputs.reshape(image.shape[0], -1, 2 + PICK_FEATURE_COUNT, 64).transpose(1, 2)
        correction = (residual + scales[1] * outputs[:, 0]).reshape(image.shape[0], 1, -1, 8, 8)
        terms = [
            torch.ones_like(mask)[:, None],
            torch.cat([correction, compute_differences(correction)], 1).flatten(3),
            residual[:, None],
            outputs[:, 2:],
        ]
        weights = mask * (3 * outputs[:, 1].tanh()).exp()
        weighted = (torch.cat(terms, 1) * weights[:, None]).flatten(2)
        indices = indices.expand(-1, 5 + PICK_FEATURE_COUNT, -1)
        sums = torch.zeros_like(planes[:, :1]).repeat(1, 5 + PICK_FEATURE_COUNT, 1)
        sums = sums.scatter_add(2, indices, weighted)
        sums = sums.reshape(image.shape[0], 5 + PICK_FEATURE_COUNT, image.shape[2], image.shape[3])
        total = sums[:, :1]
        means = sums[:, 1:] / (total + 1e-3)
        features = [(1 + total).log(), compand_values(means[:, :4]), means[:, 4:]]
        return means[:, :3], torch.cat(features, 1)


class SumsNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.pick_encoder = PickEncoder()
        self.unet = UNet(27 + PICK_FEATURE_COUNT, sum(HEAD_SIZES), WIDTHS)
        # Depth is added at the coarse levels, where it costs least.
        for level in (1, 2, 3):
            down, up = self.unet.get_stages(level)
            if level > 1:
                down.append(GatedBlock(WIDTHS[level]))
            up.append(GatedBlock(WIDTHS[level]))

    def forward(
        self,
        image: Tensor,
        guidance: Tensor,
        picks: Tensor,
        pick_indices: Tensor,
        previous: Tensor,
        is_warm: Tensor,
    ) -> Prediction:
        """Run one pass.

        `image` and `previous`, the last pass's reflection, have shape `(n, 1, rows, cols)`.
        `is_warm` is 1 if there was such a pass; otherwise it and `previous` are 0. `guidance` holds
        the 12 rasterised maps. `picks` has shape `(n, pick_count, 7, 8, 8)`: a mask that is 0 for
        padding, both layers, and two deviation maps for each layer's component (0 if unknown).
        `pick_indices` holds each of their pixels' index in the flattened image.
        """
        cover, transmission, reflection, contrasts, octaves, labels, _ = guidance.split(
            [2, 2, 2, 2, 1, 2, 1], 1
        )
        estimate = previous + (1 - is_warm) * image / 2
        corrections, pick_features = self.pick_encoder(
            image, estimate, picks, pick_indices, is_warm
        )
        blurred = blur_image(image)
        edges, smooth_edges, previous_edges = map(compute_differences, (image, blurred, previous))
        magnitude = edges.square().mean(1, keepdim=True).sqrt()
        brightness = image.clamp(min=0) + 0.01
        fraction = (previous / brightness).clamp(0.005, 0.98)
        signed_features = [
            edges,
            previous_edges,
            image - blur_image(blurred),
            magnitude,
            transmission,
            reflection,
            (edges - previous_edges) * is_warm,
            contrasts[:, 1:],
        ]
        features = [
            2 * brightness.sqrt() - 1.5,
            2 * fraction,
            compand_values(torch.cat(signed_features, 1)),
            cover.clamp(max=3).sqrt(),
            2 * (contrasts[:, 1:] - contrasts[:, :1]) / (contrasts.sum(1, keepdim=True) + 1e-4),
            octaves / 2,
            1.5 * labels,
            is_warm.expand_as(image),
            pick_features,
        ]
        inputs = torch.cat(features, 1).contiguous(memory_format=torch.channels_last)
        with use_mixed_precision(inputs.device):
            outputs = self.unet(inputs)
        (
            detail_logits,
            smooth_logits,
            pick_gains,
            previous_logits,
            offsets,
            data_logits,
            gradient_confidence,
            data_confidence,
            gradient_gains,
            data_gains,
            uncertainty,
        ) = outputs.contiguous().float().split(HEAD_SIZES, 1)

        # Masks that saturate can give a layer exactly nothing, which is often the ground truth.
        detail_mask, smooth_mask = (4 * detail_logits).sigmoid(), (4 * smooth_logits).sigmoid()
        mask = (detail_mask + smooth_mask) / 2
        ambiguity = 2 * (mask * (1 - mask) + 1e-4).sqrt()
        targets = detail_mask * (edges - smooth_edges) + smooth_mask * smooth_edges
        targets = targets + (reflection - mask * (reflection + transmission)) * (pick_gains + 0.5)
        targets = targets + offsets * ambiguity * (blur_image(magnitude) + 0.002)
        targets = targets + (previous_edges - targets) * (2 * previous_logits).sigmoid() * is_warm
        data_logits = 2 * data_logits + is_warm * (fraction / (1 - fraction)).log()
        expected_error = (100 * ambiguity * edges.abs() + 0.1).log()
        # The weights' range is limited so that an iterative solver converges in a few steps.
        return Prediction(
            targets + gradient_gains * corrections[:, 1:],
            (4.5 * (gradient_confidence - 0.2 * expected_error).tanh()).exp(),
            image * data_logits.sigmoid() + 2 * data_gains * corrections[:, :1],
            (5 * data_confidence.tanh() - 6).exp(),
            4 * uncertainty,
        )
