"""The image formation model of a set of captures."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from refsep.polarized.warping import scale_homography


@dataclass(frozen=True, eq=False)
class CaptureModel:
    """Warped captures to the power `gamma` are `channel_gains * (mixing @ layers)`."""

    mixing_polynomials: np.ndarray  # (captures, 2, TERM_COUNT)
    gamma: float
    homographies: np.ndarray  # (captures, 3, 3)
    channel_gains: np.ndarray  # (captures, channels): changes of white balance
    saturation_levels: np.ndarray  # (captures,): the lowest value that counts as clipped
    outlier_level: float  # values above it affect only their own pixels
    uses_priors: bool  # False for the published methods, whose layers are the plain inverse
    is_fallback: bool = False  # whether the transmission is a capture, unchanged
    note: str | None = None

    @property
    def mixing(self) -> np.ndarray:
        """The `(captures, 2)` mixing matrix, averaged over the frame."""
        return self.mixing_polynomials[..., 0]

    @property
    def min_reflection_index(self) -> int:
        """The index of the capture with the least reflection relative to its transmission."""
        transmitted, reflected = self.mixing.T
        indices = np.flatnonzero(transmitted > 0.05 * transmitted.max())
        return int(indices[np.argmin(reflected[indices] / transmitted[indices])])

    def normalise(self) -> Self:
        """Scale the transmission to the least reflective capture, the reflection to the most.

        Both layers get the white balance of the least reflective capture.
        """
        index = self.min_reflection_index
        scales = np.array([self.mixing[index, 0], self.mixing[:, 1].max()])
        return replace(
            self,
            mixing_polynomials=self.mixing_polynomials / scales[:, None],
            channel_gains=self.channel_gains / self.channel_gains[index],
        )

    def swap_layers(self) -> Self:
        """Return the model with the transmission and the reflection exchanged."""
        return self._replace_mixing(self.mixing_polynomials[:, ::-1]).normalise()

    def correct_crosstalk(self, transmission: float, reflection: float) -> Self:
        """Subtract these multiples of the other layer from each layer."""
        if transmission == reflection == 0:
            return self
        change = np.array([[1, transmission], [reflection, 1]])
        return self._replace_mixing(np.einsum("clt,lk->ckt", self.mixing_polynomials, change))

    def downsample(self, factor: int) -> Self:
        """Return the model for captures that were downsampled by `factor`."""
        return replace(self, homographies=scale_homography(self.homographies, 1 / factor))

    def _replace_mixing(self, polynomials: np.ndarray) -> Self:
        return replace(self, mixing_polynomials=polynomials, is_fallback=False, note=None)
