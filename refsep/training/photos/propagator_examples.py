"""The propagator's training examples, each with its automatic result."""

from typing import NamedTuple

import numpy as np
import torch

from refsep.guided.annotations.grid import Grid
from refsep.guided.learned.photos.pyramid import from_network_output
from refsep.guided.learned.photos.refinement import compute_difference, compute_reflection
from refsep.guided.learned.photos.semantic import Analysis, analyse_image
from refsep.training.photos.filters import Sampler, decode_srgb
from refsep.training.photos.mixtures import Batch


class Example(NamedTuple):
    pair: Batch  # A batch of one.
    analysis: Analysis


def analyse_pair(pair: Batch) -> Example:
    image = from_network_output(decode_srgb(pair.image).cpu().numpy())
    return Example(pair, analyse_image(image, Grid.from_factor(image.shape)))


def reorient_example(example: Example) -> Example:
    """Return a square example with a random one of its eight symmetries."""
    *flips, is_transposed = (torch.rand(3) < 0.5).tolist()
    axes = [axis for axis, is_flipped in enumerate(flips) if is_flipped]
    layers = [layer.flip([2 + axis for axis in axes]) for layer in example.pair]
    grid, *maps = example.analysis
    maps = [np.flip(x, tuple(axes)) for x in maps]
    if is_transposed:
        layers, maps = [layer.mT for layer in layers], [x.swapaxes(0, 1) for x in maps]
    return Example(Batch(*layers), Analysis(grid, *maps))


def perturb_example(example: Example) -> Example:
    """Scale the automatic reflection by a smooth random field, and add some of the scene to it.

    On real photos it is often too weak or too strong by a factor that simulated ones seldom show,
    and the network would learn to trust it over the marks.
    """
    pair, analysis = example
    sampler, size = Sampler(1, torch.device("cpu")), len(analysis.image)
    log_gains = (
        sampler.normal(0.55) - 0.35 + sampler.uniform(0, 0.7) * sampler.smooth_noise(4, size)
    )
    log_gains = log_gains - 1.3 * sampler.bernoulli(0.15)
    excess = sampler.bernoulli(0.2) * (0.7 * sampler.smooth_noise(3, size)).exp()
    gains, veil, fraction = (
        from_network_output(x.numpy())
        for x in (
            log_gains.exp().clamp(max=2),
            *(excess * sampler.uniform(0, x) for x in (0.03, 0.06)),
        )
    )
    difference = gains * compute_difference(analysis.image, analysis.reflection)
    difference += veil + fraction * np.sqrt(analysis.image - analysis.reflection)
    return Example(
        pair, analysis._replace(reflection=compute_reflection(analysis.image, difference))
    )
