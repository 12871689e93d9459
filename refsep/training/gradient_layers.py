"""Layers shared by the networks that predict a screened Poisson problem."""

import itertools
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional


def normalise_channels(features: Tensor) -> Tensor:
    # Autocast would convert to float32, which doubles the memory traffic.
    with torch.autocast(features.device.type, enabled=False):
        channels_last = features.permute(0, 2, 3, 1)
        return functional.layer_norm(channels_last, [int(features.shape[1])]).permute(0, 3, 1, 2)


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)
        self.second.weight.data *= 0.3

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(functional.silu(normalise_channels(self.first(features))))


class UNet(nn.Module):
    """A U-Net for images of any size, whose coarsest level also receives the global mean."""

    def __init__(
        self,
        input_count: int,
        output_count: int,
        widths: Sequence[int],
        upsampling: str = "nearest",
    ) -> None:
        super().__init__()
        self.upsampling = upsampling
        finest, coarsest = widths[0], widths[-1]
        self.stem = nn.Sequential(
            nn.Conv2d(input_count, 2 * finest, 1), nn.SiLU(), nn.Conv2d(2 * finest, finest, 1)
        )
        down = [
            nn.Sequential(nn.Conv2d(fine, coarse, 4, 2, 1), ResidualBlock(coarse))
            for fine, coarse in itertools.pairwise(widths)
        ]
        merge = [nn.Sequential(ResidualBlock(width)) for width in widths]
        self.down, self.merge = nn.ModuleList(down), nn.ModuleList(merge)
        self.global_context = nn.Sequential(
            nn.Conv2d(coarsest, coarsest, 1), nn.SiLU(), nn.Conv2d(coarsest, coarsest, 1)
        )
        self.up = nn.ModuleList(
            nn.Conv2d(coarse, fine, 1) for fine, coarse in itertools.pairwise(widths)
        )
        self.head = nn.Conv2d(finest, output_count, 1)
        for parameter in self.head.parameters():
            parameter.data *= 0.05

    def get_stages(self, level: int) -> tuple[nn.Sequential, nn.Sequential]:
        """Return the way down to `level`, at least 1, and the way up, for adding blocks to them."""
        return cast("nn.Sequential", self.down[level - 1]), cast("nn.Sequential", self.merge[level])

    def forward(self, inputs: Tensor) -> Tensor:
        return self.decode_pyramid(self.encode_pyramid(inputs))

    def encode_pyramid(self, inputs: Tensor) -> list[Tensor]:
        pyramid = [self.stem(inputs)]
        for down in self.down:
            pyramid.append(down(functional.pad(pyramid[-1], (0, 1, 0, 1))))
        return pyramid

    def decode_pyramid(self, pyramid: Sequence[Tensor]) -> Tensor:
        *skips, features = pyramid
        features = features + self.global_context(features.mean((2, 3), keepdim=True))
        features = self.merge[-1](features)
        for level, skip in reversed(list(enumerate(skips))):
            coarse = functional.interpolate(
                self.up[level](features), scale_factor=2.0, mode=self.upsampling
            )
            features = self.merge[level](skip + coarse[:, :, : skip.shape[2], : skip.shape[3]])
        return self.head(features)


def compand_values(values: Tensor) -> Tensor:
    """A signed square root, linear near 0, which gives weak and strong edges similar scales."""
    return 5 * values * (values.abs() + 0.003).rsqrt()


def blur_image(image: Tensor) -> Tensor:
    return functional.avg_pool2d(functional.pad(image, (1, 1, 1, 1), mode="replicate"), 3, 1)
