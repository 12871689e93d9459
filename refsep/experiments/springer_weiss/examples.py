"""Stage: the arrays that Figures 1 to 4 and 7 show, one file for each figure."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import scipy.io
import skimage.data
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from refsep.evaluation.bsds import read_photo
from refsep.evaluation.config import Config, load_config
from refsep.evaluation.metrics import compute_psnr
from refsep.evaluation.mixtures.config import ComponentCount, ProtocolConfig, count_annotations
from refsep.evaluation.pick_simulator import (
    sample_edge_locations,
    simulate_filter_labels,
    simulate_picks,
)
from refsep.evaluation.project import BUILD, DATA, write_arrays
from refsep.experiments import download
from refsep.experiments.springer_weiss import baselines, best_of_n, sparsity
from refsep.guided.annotations import PatchLocation
from refsep.prior.patches import PATCH_SIZE, to_patches
from refsep.prior.storage import load_prior
from refsep.utils.arrays import compute_luminance
from refsep.utils.errors import InputError

type Arrays = dict[str, np.ndarray]


class OverviewConfig(Config):
    shape: tuple[PositiveInt, PositiveInt]
    spacing: PositiveFloat
    layers: tuple[tuple[int, int, int], tuple[int, int, int]]  # Photo ID, top, left.


class TexturesConfig(Config):
    shape: tuple[PositiveInt, PositiveInt]
    spacing: PositiveFloat
    edge_height: float
    samples: dict[str, tuple[str, int, int]]  # A function of `skimage.data`, top, left.


class CandidatesConfig(Config):
    count: PositiveInt
    component_count: ComponentCount
    candidate_count: PositiveInt
    min_contrast: NonNegativeFloat


class ExamplesConfig(Config):
    seed: NonNegativeInt
    overview: OverviewConfig
    sparsity: dict[str, int]
    textures: TexturesConfig
    candidates: CandidatesConfig
    photos: list[Literal["construction_worker", "window_disp"]]


class Case(NamedTuple):
    image: np.ndarray
    transmission: np.ndarray
    locations: list[PatchLocation]


def main(name: str) -> None:
    if name not in EXAMPLES:
        raise InputError(f"the example must be one of {', '.join(EXAMPLES)}, got {name!r}")
    config = load_config("examples", ExamplesConfig)
    arrays = EXAMPLES[name](config, np.random.default_rng(config.seed))
    write_arrays(BUILD / "examples/springer_weiss" / f"{name}.npz", arrays)


def _make_overview(config: ExamplesConfig, rng: np.random.Generator) -> Arrays:
    first, second = (
        _crop(read_photo(DATA / f"bsds300/test/{photo_id}.jpg"), corner, config.overview.shape)
        for photo_id, *corner in config.overview.layers
    )
    return _separate_cases({"sum": _mix_layers(first, second, config.overview.spacing, rng)}, rng)


def _make_textures(config: ExamplesConfig, rng: np.random.Generator) -> Arrays:
    shape, spacing = config.textures.shape, config.textures.spacing
    edge = np.zeros(shape, np.float32)
    edge[: shape[0] // 2] = config.textures.edge_height
    cases = {}
    for name, (sample, top, left) in config.textures.samples.items():
        photo = compute_luminance(getattr(skimage.data, sample)() / np.float32(255))
        cases[name] = _mix_layers(_crop(photo, (top, left), shape), edge, spacing, rng)
    return _separate_cases(cases, rng)


def _make_photos(config: ExamplesConfig, rng: np.random.Generator) -> Arrays:
    """The authors' photos and locations. Their result is used as the ground truth."""
    if not download.is_present("springer-weiss"):
        return {}
    directory = DATA / "springer-weiss"
    cases: dict[str, Case] = {}
    for name in config.photos:
        variables = scipy.io.loadmat(directory / f"{name}_annot.mat", simplify_cells=True)
        pixels = np.argwhere(np.isfinite(variables["given_comps_im"]["X"])).tolist()
        image, result = (read_photo(directory / f"{name}{suffix}.png") for suffix in ("", "_L1"))
        cases[name] = Case(image, result, [(row, col, PATCH_SIZE) for row, col in pixels])
    return _separate_cases(cases, rng)


def _make_sparsity(config: ExamplesConfig, rng: np.random.Generator) -> Arrays:
    measurement = load_config("sparsity", sparsity.SparsityConfig)
    photos = sparsity.load_all_photos()
    histograms = {key: _make_histogram(photo, measurement.filter) for key, photo in photos.items()}
    arrays = {"histogram": np.mean(list(histograms.values()), axis=0)}
    for name, photo_id in config.sparsity.items():
        arrays[f"{name}/image"] = photos[photo_id]
        arrays[f"{name}/histogram"] = histograms[photo_id]
        arrays[f"{name}/mask"] = sparsity.find_strong_gradients(
            photos[photo_id], measurement.filter, measurement.threshold
        )
    return arrays


def _make_histogram(photo: np.ndarray, filter_name: str) -> np.ndarray:
    """Return the bin centres and densities of the vertical gradient, `(2, bins)`."""
    # Gradients of 8-bit photos take few values, and each bin must hold equally many of them.
    edges = np.arange(-127.5, 128, 5) / 255 + 1e-3
    counts = np.histogram(sparsity.FILTERS[filter_name](photo, 0), edges)[0]
    return np.array([(edges[1:] + edges[:-1]) / 2, counts / (photo.size * np.diff(edges))])


def _make_candidates(config: ExamplesConfig, rng: np.random.Generator) -> Arrays:
    """The first patch pairs of `best_of_n` whose layers both exceed `min_contrast`."""
    options, sample = config.candidates, load_config("best_of_n", best_of_n.BestOfNConfig)
    pairs = best_of_n.sample_patch_pairs(sample.pair_count, sample.seed)
    pairs = pairs[pairs.std(axis=(2, 3)).min(axis=1) > options.min_contrast][: options.count]
    means, errors = best_of_n.score_candidates(
        pairs, options.component_count, options.candidate_count
    )
    layers = pairs - pairs.mean(axis=(2, 3), keepdims=True)
    return {"layers": layers, "candidates": to_patches(means), "psnr": compute_psnr(errors)}


def _crop(photo: np.ndarray, corner: Sequence[int], shape: Sequence[int]) -> np.ndarray:
    return photo[corner[0] :, corner[1] :][: shape[0], : shape[1]]


def _mix_layers(
    transmission: np.ndarray, reflection: np.ndarray, spacing: float, rng: np.random.Generator
) -> Case:
    image, canny = transmission + reflection, load_config("protocol", ProtocolConfig).canny
    count = count_annotations(image.shape, spacing**2)
    return Case(image, transmission, sample_edge_locations(image, count, rng, **dict(canny)))


def _separate_cases(cases: Mapping[str, Case], rng: np.random.Generator) -> Arrays:
    protocol = load_config("protocol", ProtocolConfig)
    arrays = {}
    for name, (image, transmission, locations) in cases.items():
        strokes = simulate_filter_labels(transmission, image - transmission, locations)
        picks = simulate_picks(
            image,
            transmission,
            locations,
            rng,
            prior=load_prior(protocol.component_count),
            n=protocol.candidate_count,
            closest=load_config("users.paper.closest_count", PositiveInt),
        )
        arrays[f"{name}/image"], arrays[f"{name}/ground_truth"] = image, transmission
        arrays[f"{name}/locations"] = np.array(locations)
        for method, annotations in (("lw", strokes), ("gmm-c", picks)):
            arrays[f"{name}/{method}"] = baselines.estimate_transmission(
                image, annotations, baselines.load_solver_config(method), protocol.component_count
            )
    return arrays


EXAMPLES: dict[str, Callable[[ExamplesConfig, np.random.Generator], Arrays]] = {
    "overview": _make_overview,
    "sparsity": _make_sparsity,
    "textures": _make_textures,
    "candidates": _make_candidates,
    "photos": _make_photos,
}
