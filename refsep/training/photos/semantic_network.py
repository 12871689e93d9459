"""The trainable part of the semantic network.

Images are sRGB values shaped `(batch, 3, rows, cols)`, with sides that are multiples of 16.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from refsep.training.photos.filters import blur_box

WIDTHS = (16, 32, 64, 128)
ATTENTION_LEVEL, HEAD_WIDTH = 3, 64  # Levels 0 to 3 have 1/2 to 1/16 of the resolution.
BACKBONE_WIDTHS = (96, 192, 1152)  # Two stages of ConvNeXt-T, then three blocks of DINOv2-S.
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class PreactivatedBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, features: Tensor) -> Tensor:
        return features + 0.5 * self.conv2(functional.silu(self.conv1(functional.silu(features))))


class TransformerBlock(nn.Module):
    """A pre-norm block with layer scale, as in DINOv2, on `(batch, tokens, width)`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        self.qkv, self.proj = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width)
        self.fc1, self.fc2 = nn.Linear(width, 3 * width), nn.Linear(3 * width, width)
        self.ls1, self.ls2 = (nn.Parameter(torch.full((width,), 0.2)) for _ in range(2))
        # Bounded logits keep attention stable under Muon.
        self.query_norm, self.key_norm = (nn.LayerNorm(HEAD_WIDTH) for _ in range(2))

    def forward(self, tokens: Tensor) -> Tensor:
        head_count = self.proj.in_features // HEAD_WIDTH
        heads = self.qkv(self.norm1(tokens)).reshape(tokens.shape[0], -1, 3, head_count, HEAD_WIDTH)
        query, key, value = heads.permute(2, 0, 3, 1, 4).unbind()
        query, key = self.query_norm(query), self.key_norm(key)
        attended = functional.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.ls1 * self.proj(attended.transpose(1, 2).flatten(2))
        return tokens + self.ls2 * self.fc2(functional.gelu(self.fc1(self.norm2(tokens))))


class AttentionBlock(nn.Module):
    """A transformer block on a feature map, with a depthwise convolution as position encoding."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.position = nn.Conv2d(width, width, 5, padding=2, groups=width)
        self.block = TransformerBlock(width)

    def forward(self, features: Tensor) -> Tensor:
        features = (features + 0.3 * self.position(features)).permute(0, 2, 3, 1)
        return self.block(features.flatten(1, 2)).reshape(features.shape).permute(0, 3, 1, 2)


def make_stages(block_counts: Sequence[int], first_level: int = 0) -> nn.ModuleList:
    def make_block(level: int) -> nn.Module:
        if level == ATTENTION_LEVEL:
            return AttentionBlock(WIDTHS[level])
        return PreactivatedBlock(WIDTHS[level])

    return nn.ModuleList(
        nn.Sequential(*(make_block(level) for _ in range(count)))
        for level, count in enumerate(block_counts, first_level)
    )


class SemanticEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(24, WIDTHS[0], 3, padding=1)
        self.norms = nn.ModuleList(nn.LayerNorm(width, 1e-6) for width in BACKBONE_WIDTHS)
        self.projections = nn.ModuleList(
            nn.Conv2d(a, b, 1) for a, b in zip(BACKBONE_WIDTHS, WIDTHS[1:], strict=True)
        )
        self.downsamplers = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(WIDTHS))
        self.stages = make_stages((1, 1, 1, 2))

    def forward(self, image: Tensor, backbone_features: Sequence[Tensor]) -> list[Tensor]:
        """`backbone_features` have their channels last."""
        mean, std = image.new_tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
        maps = torch.cat([(image - mean) / std, 12 * (image - blur_box(image, 5))], 1)
        inputs = functional.pixel_unshuffle(maps, 2).contiguous(memory_format=torch.channels_last)
        pyramid = [self.stages[0](self.stem(inputs))]
        for index, features in enumerate(backbone_features):
            semantics = self.projections[index](self.norms[index](features).permute(0, 3, 1, 2))
            pyramid.append(
                self.stages[index + 1](semantics + self.downsamplers[index](pyramid[-1]))
            )
        return pyramid


class SemanticDecoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.downsamplers = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(WIDTHS))
        self.upsamplers = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(WIDTHS))
        self.down_stages, self.up_stages = make_stages((1, 1, 4), 1), make_stages((2, 2, 2))
        self.head = nn.Conv2d(WIDTHS[0], 28, 3, padding=1)

    def forward(self, image: Tensor, pyramid: Sequence[Tensor]) -> Tensor:
        skips = [pyramid[0]]
        for index, stage in enumerate(self.down_stages):
            features = pyramid[index + 1] + self.downsamplers[index](functional.silu(skips[-1]))
            skips.append(stage(features))
        features = skips.pop()
        for index, skip in reversed(list(enumerate(skips))):
            coarse = self.upsamplers[index](features)
            upsampled = functional.interpolate(coarse, scale_factor=2.0, mode="bilinear")
            features = self.up_stages[index](skip + upsampled)
        outputs = functional.pixel_shuffle(self.head(features), 2)
        offset, gain, smoothing = outputs.split([3, 3, 1], 1)
        return 0.05 * (offset + gain * image) + 0.2 * smoothing * (image - blur_box(image, 5))


class SemanticNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.decoder = SemanticEncoder(), SemanticDecoder()

    def forward(self, image: Tensor, *backbone_features: Tensor) -> Tensor:
        """Return the photo minus its transmission."""
        return self.decoder(image, self.encoder(image, backbone_features))
