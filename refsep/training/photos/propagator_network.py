"""The propagator: from a photo, its automatic reflection and marks, to a screened Poisson problem.

Images are linear light, shaped `(batch, 3, rows, cols)`. Differences have twice the channels.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from refsep.training.gradient_layers import UNet, blur_image, compand_values
from refsep.training.photos.filters import compute_luminance
from refsep.training.photos.semantic_network import BACKBONE_WIDTHS
from refsep.training.poisson import compute_differences
from refsep.training.trainer import use_mixed_precision

WIDTHS = (24, 48, 64, 96, 112)
INPUT_COUNT, HEAD_SIZES = 42, (2, 2, 2, 2, 3, 3, 6, 3, 2, 1)
ATTENTION_LEVELS, HEAD_COUNT = (2, 3, 4), 4
SUMMARY_LEVEL, SUMMARY_WIDTH, MARK_KIND_COUNT = 2, 128, 4


class LinearAttentionBlock(nn.Module):
    """Shen et al.'s efficient attention (2021), whose cost is proportional to the area."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv, self.projection = nn.Linear(width, 3 * width), nn.Linear(width, width)
        for parameter in self.projection.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> Tensor:
        width, channels_last = self.projection.in_features, features.permute(0, 2, 3, 1)
        tokens = functional.layer_norm(channels_last.flatten(1, 2), [width])
        heads = self.qkv(tokens).reshape(features.shape[0], -1, 3 * HEAD_COUNT, width // HEAD_COUNT)
        queries, keys, values = heads.transpose(1, 2).split(HEAD_COUNT, 1)
        averages = (2 * keys).transpose(2, 3).softmax(3) @ values
        attended = ((2 * queries).softmax(3) @ averages).transpose(1, 2).flatten(2)
        return features + self.projection(attended).reshape_as(channels_last).permute(0, 3, 1, 2)


class Conditioner(nn.Module):
    """Adds the photo's descriptors to a pyramid, and modulates it by what each kind of mark covers.

    The summaries are means over the marks, so a small stroke in a large photo counts in full.
    """

    def __init__(self) -> None:
        super().__init__()
        width = MARK_KIND_COUNT * (WIDTHS[0] + WIDTHS[SUMMARY_LEVEL] + 1)
        self.hidden = nn.Linear(width, SUMMARY_WIDTH)
        self.modulation = nn.Linear(SUMMARY_WIDTH, 2 * sum(WIDTHS))
        self.projection = nn.Linear(BACKBONE_WIDTHS[-1], sum(WIDTHS[-2:]), bias=False)
        for parameter in (*self.modulation.parameters(), self.projection.weight):
            nn.init.zeros_(parameter)

    def forward(self, pyramid: list[Tensor], masks: Tensor, descriptors: Tensor) -> list[Tensor]:
        coarse_masks = functional.avg_pool2d(masks, 2**SUMMARY_LEVEL)
        means = [
            (weights / (weights.sum((2, 3), keepdim=True) + 1e-3)).flatten(2)
            @ features.permute(0, 2, 3, 1).flatten(1, 2)
            for weights, features in ((masks, pyramid[0]), (coarse_masks, pyramid[SUMMARY_LEVEL]))
        ]
        is_marked = masks.flatten(2).amax(2, keepdim=True)
        means = [functional.layer_norm(mean, [int(mean.shape[2])]) for mean in means]
        summary = torch.cat([*means, 8 * is_marked], 2).flatten(1)
        modulation = 0.5 * self.modulation(functional.silu(self.hidden(summary)))
        gains, offsets = (x.split(WIDTHS, 1) for x in modulation[..., None, None].chunk(2, 1))
        outputs = [x * (1 + a) + b for x, a, b in zip(pyramid, gains, offsets, strict=True)]
        semantics = self.projection(12 * descriptors).permute(0, 3, 1, 2).split(WIDTHS[-2:], 1)
        for index, maps in enumerate(semantics, -2):
            size = outputs[index].shape[2:]
            outputs[index] = outputs[index] + functional.interpolate(maps, size, mode="bilinear")
        return outputs


class Propagator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # Bilinear upsampling keeps the coarse cells' borders out of the result.
        self.unet = UNet(INPUT_COUNT, sum(HEAD_SIZES), WIDTHS, "bilinear")
        self.conditioner = Conditioner()
        for level in ATTENTION_LEVELS:
            down, up = self.unet.get_stages(level)
            first, second = (LinearAttentionBlock(WIDTHS[level]) for _ in range(2))
            down.append(first)
            if level == len(WIDTHS) - 1:  # Here both blocks precede the global mean.
                down.append(second)
            else:
                up.insert(0, second)

    def forward(
        self,
        image: Tensor,
        automatic: Tensor,
        guidance: Tensor,
        similarity: Tensor,
        share: Tensor,
        descriptors: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the gradient targets and weights, then the data targets and weights.

        `refsep.guided.learned.photos.propagation.make_inputs` describes the arguments.
        """
        coverage, transmission, reflection, contrasts, octaves, labels = guidance.split(
            [2, 2, 2, 2, 1, 3], 1
        )
        blurred = blur_image(image)
        edges, smooth_edges, automatic_edges = map(compute_differences, (image, blurred, automatic))
        brightness = image.clamp(min=0) + 0.01
        # Dark parts of a photo are magnified, as on a screen.
        gain = 0.5 * brightness.rsqrt()
        edge_gain, grey_gain = _repeat_directions(gain), compute_luminance(gain)
        magnitude = (edges * edge_gain).square().mean(1, keepdim=True).sqrt()
        fraction = (automatic / brightness).clamp(0.005, 0.98)
        grey_features = [transmission, reflection, _convert_edges_to_grey(edges - automatic_edges)]
        signed_features = [
            edges * edge_gain,
            automatic_edges * edge_gain,
            (image - blur_image(blurred)) * gain,
            magnitude,
            torch.cat([*grey_features, contrasts[:, 1:]], 1) * grey_gain,
        ]
        features = [
            2 * brightness.sqrt() - 1.5,
            2 * fraction,
            compand_values(torch.cat(signed_features, 1)),
            coverage.clamp(max=3).sqrt(),
            2 * (contrasts[:, 1:] - contrasts[:, :1]) / (contrasts.sum(1, keepdim=True) + 1e-4),
            octaves / 2,
            1.5 * labels,
            2 * similarity,
            share.sign().expand_as(octaves),
            2 * share.expand_as(octaves),
        ]
        inputs = torch.cat(features, 1).contiguous(memory_format=torch.channels_last)
        masks = torch.cat([labels, coverage[:, :1].sign()], 1)
        with use_mixed_precision(inputs.device):
            pyramid = self.conditioner(self.unet.encode_pyramid(inputs), masks, descriptors)
            outputs = self.unet.decode_pyramid(pyramid)
        (
            detail_logits,
            smooth_logits,
            pick_gains,
            automatic_logits,
            detail_tints,
            smooth_tints,
            offsets,
            data_logits,
            gradient_confidence,
            data_confidence,
        ) = outputs.contiguous().float().split(HEAD_SIZES, 1)

        # Masks that saturate can give a layer exactly nothing, which is often the ground truth.
        detail_mask, smooth_mask = (
            (4 * _repeat_colours(logits) + 2 * _repeat_directions(tints) - 2).sigmoid()
            for logits, tints in ((detail_logits, detail_tints), (smooth_logits, smooth_tints))
        )
        mask = (detail_mask + smooth_mask) / 2
        ambiguity = 2 * (mask * (1 - mask) + 1e-4).sqrt()
        targets = detail_mask * (edges - smooth_edges) + smooth_mask * smooth_edges
        picked = _repeat_colours(reflection) - mask * _repeat_colours(reflection + transmission)
        targets = targets + picked * _repeat_colours(pick_gains + 0.5)
        targets = targets + offsets * ambiguity * (blur_image(magnitude) + 0.002) / edge_gain
        automatic_weights = _repeat_colours((2 * automatic_logits).sigmoid())
        expected_error = _convert_edges_to_grey(100 * ambiguity * edges.abs() * edge_gain) + 0.1
        is_clear = labels[:, 2:]
        # The weights' range is limited so that the solver converges in a few steps.
        return (
            targets + (automatic_edges - targets) * automatic_weights,
            (4.5 * (gradient_confidence - 0.2 * expected_error.log()).tanh()).exp(),
            image
            * (2 * data_logits + (fraction / (1 - fraction)).log()).sigmoid()
            * (1 - is_clear),
            (5 * data_confidence.tanh() - 6).exp() + 30 * is_clear,
        )


def _repeat_directions(maps: Tensor) -> Tensor:
    return torch.cat([maps, maps], 1)


def _repeat_colours(maps: Tensor) -> Tensor:
    return torch.cat([plane for plane in maps.split(1, 1) for _ in range(3)], 1)


def _convert_edges_to_grey(edges: Tensor) -> Tensor:
    return torch.cat([compute_luminance(half) for half in edges.split(3, 1)], 1)
