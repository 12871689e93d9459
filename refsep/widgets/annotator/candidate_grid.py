"""The candidates for one patch: which are shown, and in what order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from refsep.guided.annotations import LAYERS, Layer, PatchLocation, Pick
from refsep.guided.annotations.footprint import compute_reflection_energy_fraction
from refsep.guided.candidates import candidates, make_single_layer_pick

MIN_ENERGY_FRACTION = 0.002
"""A candidate whose weaker layer has less of the energy counts as a single-layer pick."""


class CandidateGrid(NamedTuple):
    """`picks` starts with "all scene" and "all reflection". `groups` indexes the others."""

    picks: list[Pick]
    groups: list[list[int]]


def build_candidate_grid(
    image: np.ndarray, location: PatchLocation, *, linear: bool
) -> CandidateGrid:
    row, col, size = location
    picks = [make_single_layer_pick(image, row, col, size, layer) for layer in LAYERS]
    options = candidates(image, row, col, size=size, brighten=not linear)
    splits = [pick for pick in options if get_dominant_layer(pick) is None]
    groups = []
    for mirrors in _sort_by_similarity(_group_mirrors(splits)):
        groups.append(list(range(len(picks), len(picks) + len(mirrors))))
        picks += mirrors
    return CandidateGrid(picks, groups)


def get_dominant_layer(pick: Pick) -> Layer | None:
    """Return the layer that has nearly all of the patch's energy, if one does."""
    fraction = compute_reflection_energy_fraction(pick)
    if min(fraction, 1 - fraction) >= MIN_ENERGY_FRACTION:
        return None
    return "reflection" if fraction > 0.5 else "transmission"


def _group_mirrors(picks: Sequence[Pick]) -> list[list[Pick]]:
    """Group each split with its mirror image; the one with the weaker reflection comes first."""
    groups: dict[frozenset[int], list[Pick]] = {}
    for pick in sorted(picks, key=compute_reflection_energy_fraction):
        groups.setdefault(frozenset(pick.components or ()), []).append(pick)
    return list(groups.values())


def _sort_by_similarity(groups: list[list[Pick]]) -> list[list[Pick]]:
    """Chain nearest neighbours, so that a user can skip whole runs of similar candidates.

    The chain starts at the most one-sided split and is then reversed, so even splits lead.
    """
    reflections = np.array([group[0].reflection.ravel() for group in groups])
    remaining, order = list(range(len(groups))), [0]
    while remaining:
        distances = np.sum((reflections[remaining] - reflections[order[-1]]) ** 2, axis=1)
        order.append(remaining.pop(int(distances.argmin())))
    return [groups[index] for index in reversed(order[1:])]
