import numpy as np

from refsep import Pick, Stroke
from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.rasteriser import rasterise_annotations
from refsep.guided.annotations.transforms import (
    rotate_guidance,
    rotate_planes,
    swap_guidance_layers,
)

SHAPE = 20, 30
TRANSMISSION, REFLECTION = (x - x.mean() for x in np.random.default_rng(0).normal(size=(2, 8, 8)))


def make_guidance_planes(shape, row, col, transmission, reflection, point, layer):
    pick = Pick(
        row=row, col=col, size=8, weight=1.0, transmission=transmission, reflection=reflection
    )
    return rasterise_annotations(
        [pick, Stroke([point], layer, 2)], Grid.from_factor(shape)
    ).stack_planes()


def test_rotated_guidance_is_that_of_the_rotated_annotations():
    upright = make_guidance_planes(SHAPE, 5, 9, TRANSMISSION, REFLECTION, (15, 25), "reflection")
    rotated = make_guidance_planes(
        SHAPE[::-1],
        19,
        5,
        rotate_planes(TRANSMISSION),
        rotate_planes(REFLECTION),
        (4, 15),
        "reflection",
    )
    np.testing.assert_allclose(rotate_guidance(upright), rotated, atol=1e-6)


def test_swapped_guidance_is_that_of_the_swapped_annotations():
    one = make_guidance_planes(SHAPE, 5, 9, TRANSMISSION, REFLECTION, (15, 25), "reflection")
    other = make_guidance_planes(SHAPE, 5, 9, REFLECTION, TRANSMISSION, (15, 25), "transmission")
    np.testing.assert_array_equal(swap_guidance_layers(one), other)
