"""The refiner, which runs once per octave above the working size."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from refsep.training.photos.filters import blur_box

WIDTHS = (32, 48, 80)


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(width, width, 3, padding=1)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1)
        nn.init.zeros_(self.conv2.weight)

    def forward(self, features: Tensor) -> Tensor:
        return features + 0.5 * self.conv2(functional.relu(self.conv1(features)))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.downsamplers = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(WIDTHS))
        self.upsamplers = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(WIDTHS))
        self.down_stages, self.up_stages = (
            nn.ModuleList(
                nn.Sequential(*(ResidualBlock(WIDTHS[level]) for _ in range(count)))
                for level, count in enumerate(counts)
            )
            for counts in ((1, 1, 2), (1, 1))
        )

    def forward(self, features: Tensor) -> Tensor:
        skips = [self.down_stages[0](features)]
        for index, downsample in enumerate(self.downsamplers):
            skips.append(self.down_stages[index + 1](downsample(skips[-1])))
        features = skips.pop()
        for level, skip in reversed(list(enumerate(skips))):
            coarse = self.upsamplers[level](features)
            with torch.autocast(coarse.device.type, enabled=False):  # Autocast would use float32.
                coarse = functional.interpolate(coarse, scale_factor=2.0, mode="bilinear")
            features = self.up_stages[level](skip + coarse)
        return features


class BasisHead(nn.Module):
    """Predicts an RGB offset, an RGB gain on an image, and a coefficient for its detail.

    Copying the photo's own edges through a coefficient is easier to learn than drawing them.
    """

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(WIDTHS[0], 28, 1)
        for parameter in self.conv.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor, image: Tensor, detail: Tensor) -> Tensor:
        outputs = functional.pixel_shuffle(self.conv(features), 2).float()
        offset, gain, coefficient = outputs.split([3, 3, 1], 1)
        return 0.05 * (offset + gain * image) + 0.2 * coefficient * detail


class Refiner(nn.Module):
    """Adds one octave of detail to an upsampled reflection. Sides are multiples of 8.

    Values are square roots of linear light, which resemble sRGB values and are faster to compute.
    `difference` is the photo minus the transmission, and `mask` marks reflection strokes.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(13, WIDTHS[0], 2, 2)
        self.unet = UNet()
        self.head = BasisHead()

    def forward(self, image: Tensor, difference: Tensor, mask: Tensor) -> Tensor:
        """Return the refined difference."""
        transmission = (image - difference).clamp(min=0).minimum(image)
        difference = image - transmission
        detail = transmission - blur_box(transmission, 5)
        linear = difference * (image + transmission)
        maps = [4 * image - 2, 8 * difference, 16 * detail, 4 * linear, 2 * mask]
        inputs = torch.cat(maps, 1).contiguous(memory_format=torch.channels_last)
        return difference + self.head(self.unet(self.stem(inputs)), transmission, detail)
