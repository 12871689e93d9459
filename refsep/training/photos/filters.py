"""Batched random sampling and image filters, shared by the mixture and annotation simulators."""

import math

import torch
from torch import Tensor
from torch.nn import functional


class Sampler:
    """Draws one value per example, shaped to broadcast over `(batch, channels, rows, cols)`."""

    def __init__(self, batch_size: int, device: torch.device) -> None:
        self.batch_size, self.device = batch_size, device

    def _allocate(self, channel_count: int) -> Tensor:
        return torch.empty(self.batch_size, channel_count, 1, 1, device=self.device)

    def uniform(self, low: float, high: float, channel_count: int = 1) -> Tensor:
        return self._allocate(channel_count).uniform_(low, high)

    def log_uniform(self, low: float, high: float, channel_count: int = 1) -> Tensor:
        return self.uniform(math.log(low), math.log(high), channel_count).exp()

    def normal(self, std: float, channel_count: int = 1) -> Tensor:
        return self._allocate(channel_count).normal_(0, std)

    def bernoulli(self, probability: float, channel_count: int = 1) -> Tensor:
        return self.uniform(0, 1, channel_count) < probability

    def smooth_noise(self, grid_size: int, size: int) -> Tensor:
        noise = torch.randn(self.batch_size, 1, grid_size, grid_size, device=self.device)
        return functional.interpolate(noise, size, mode="bicubic", align_corners=True)

    def signed_distance(self, size: int, angle_std: float) -> Tensor:
        """Pixels from a line through the centre, whose angle is near a multiple of 90 degrees."""
        axis = torch.arange(size, device=self.device) - size / 2
        angle = self.uniform(0, 4).floor() * math.pi / 2 + self.normal(angle_std)
        return axis * angle.cos() + axis[:, None] * angle.sin()


def compute_luminance(image: Tensor) -> Tensor:
    return 0.2126 * image[:, :1] + 0.7152 * image[:, 1:2] + 0.0722 * image[:, 2:]


def decode_srgb(image: Tensor) -> Tensor:
    return torch.where(
        image <= 0.04045, image / 12.92, ((image.clamp(min=0) + 0.055) / 1.055) ** 2.4
    )


def encode_srgb(image: Tensor) -> Tensor:
    """Linear below the toe, so that a negative value has a steep gradient."""
    curve = 1.055 * image.clamp(min=0.0031308) ** (1 / 2.4) - 0.055
    return torch.where(image <= 0.0031308, 12.92 * image, curve)


def compute_gradients(image: Tensor) -> Tensor:
    """Forward differences, `dy` then `dx` along the channel axis, padded to the input size."""
    dy, dx = image.diff(dim=2), image.diff(dim=3)
    return torch.cat([functional.pad(dy, (0, 0, 0, 1)), functional.pad(dx, (0, 1))], 1)


def blur_box(image: Tensor, size: int) -> Tensor:
    padded = functional.pad(image, (size // 2,) * 4, "replicate").contiguous()
    channel_count = int(image.shape[1])
    # A convolution, since ONNX Runtime's average pooling is several times slower.
    kernel = torch.full((channel_count, 1, size, 1), 1 / size, device=image.device)
    with torch.autocast(image.device.type, enabled=False):
        blurred = functional.conv2d(padded, kernel, groups=channel_count)
        return functional.conv2d(blurred, kernel.mT, groups=channel_count)


def get_frequencies(image: Tensor) -> tuple[Tensor, Tensor]:
    rows, cols = image.shape[2:]
    fy = torch.fft.fftfreq(rows, device=image.device)[:, None]
    return fy, torch.fft.rfftfreq(cols, device=image.device)


def blur_gaussian(image: Tensor, sigma: Tensor | float) -> Tensor:
    """Blur with a `sigma` that may differ between batch elements."""
    padding = min(8, min(image.shape[2:]) - 1)
    padded = functional.pad(image, (padding,) * 4, "reflect")
    fy, fx = get_frequencies(padded)
    spectrum = torch.fft.rfft2(padded) * torch.exp(-2 * math.pi**2 * sigma**2 * (fy**2 + fx**2))
    return torch.fft.irfft2(spectrum, padded.shape[2:])[..., padding:-padding, padding:-padding]
