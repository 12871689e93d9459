"""Scoring a researcher's own function on the paper's mixtures, beside our methods."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np
from skimage.metrics import structural_similarity
from tqdm import tqdm

from refsep.evaluation.bsds import load_photos
from refsep.evaluation.config import load_config
from refsep.evaluation.datasets import download_dataset
from refsep.evaluation.intervals import Estimate, compute_bootstrap_interval
from refsep.evaluation.metrics import compute_psnr
from refsep.evaluation.mixtures.config import MixtureSetConfig, ProtocolConfig, UserConfig
from refsep.evaluation.mixtures.crops import sample_crop_pairs
from refsep.evaluation.mixtures.sets import Mixture, compute_squared_error, make_mixtures
from refsep.evaluation.project import find_project_root
from refsep.experiments.learned_method import evaluate as learned
from refsep.experiments.springer_weiss import baselines as published
from refsep.experiments.springer_weiss.annotate import annotate_set
from refsep.experiments.springer_weiss.scoring import Solver, score_solvers
from refsep.utils.errors import InputError

METHODS = (*published.METHODS, "learned")
METRICS = ("psnr", "ssim")

type SeparationFunction = Callable[[np.ndarray, list[Any]], Any]


@dataclass(frozen=True, repr=False)
class Scores:
    """Lists have an `Estimate` for each of `counts`. Gains are paired, and positive if better."""

    counts: list[int]
    psnr: list[Estimate]
    ssim: list[Estimate]
    psnr_gain: dict[str, list[Estimate]]
    ssim_gain: dict[str, list[Estimate]]
    per_mixture: dict[str, np.ndarray]  # By metric, `(n, counts)`.

    def __repr__(self) -> str:
        rows = [("PSNR, dB", self.psnr, ".2f")]
        rows += [(f"  minus {name}", gains, "+.2f") for name, gains in self.psnr_gain.items()]
        rows += [("SSIM", self.ssim, ".3f")]
        rows += [(f"  minus {name}", gains, "+.3f") for name, gains in self.ssim_gain.items()]
        lines = ["annotations".ljust(16) + "".join(f"{count:>15}" for count in self.counts)]
        for label, estimates, spec in rows:
            cells = (
                f"{e['value']:{spec}} ±{(e['high'] - e['low']) / 2:{spec.lstrip('+')}}"
                for e in estimates
            )
            lines.append(label.ljust(16) + "".join(f"{cell:>15}" for cell in cells))
        return "\n".join(lines)


def score_method(
    function: SeparationFunction,
    n: int = 100,
    *,
    annotation_type: Literal["picks", "strokes"] = "picks",
    baselines: Sequence[str] = METHODS,
) -> Scores:
    """Score `function(image, annotations)` on the first `n` of the paper's mixtures.

    `function` gets a grey sum and a list of `Pick`s, or of one-pixel `Stroke`s, at each density.
    It returns the transmission, or the pair of layers. It runs in the calling process.

    BSDS300 is downloaded if necessary. The annotations and the scores of `baselines` are computed
    by the present code and cached under `build/shards/`; no stage's output is changed.
    """
    if annotation_type not in ("picks", "strokes"):
        raise InputError(f"annotation_type must be 'picks' or 'strokes', got {annotation_type!r}")
    if not set(baselines) <= set(METHODS):
        raise InputError(f"baselines must be a subset of {METHODS}, got {baselines!r}")
    root = find_project_root()
    with contextlib.chdir(root):
        mixtures, counts = _prepare_mixtures(n)
    # `function` runs in the caller's working directory, and fails before the baselines' long run.
    scores = np.array(
        [
            _score_function(function, mixture, counts, annotation_type)
            for mixture in tqdm(mixtures, "your method", unit="mixture")
        ]
    )
    with contextlib.chdir(root):
        gains = {name: scores - _score_baseline(name, mixtures, counts) for name in baselines}
        return Scores(
            counts,
            psnr=_summarise(scores[..., 0]),
            ssim=_summarise(scores[..., 1]),
            psnr_gain={name: _summarise(gain[..., 0]) for name, gain in gains.items()},
            ssim_gain={name: _summarise(gain[..., 1]) for name, gain in gains.items()},
            per_mixture={name: scores[..., index] for index, name in enumerate(METRICS)},
        )


def compute_psnr_and_ssim(transmissions: np.ndarray, ground_truth: np.ndarray) -> np.ndarray:
    """Return `(..., 2)` scores of `(..., rows, cols)` layers, with the true mean restored."""
    ground_truth = np.broadcast_to(ground_truth, transmissions.shape)
    restored = transmissions + (ground_truth - transmissions).mean(axis=(-2, -1), keepdims=True)
    ssim = np.empty(transmissions.shape[:-2])
    for index in np.ndindex(ssim.shape):
        ssim[index] = structural_similarity(restored[index], ground_truth[index], data_range=1)
    return np.stack([compute_psnr(compute_squared_error(restored, ground_truth)), ssim], axis=-1)


def _prepare_mixtures(n: int) -> tuple[list[Mixture], list[int]]:
    config = load_config("mixtures.paper", MixtureSetConfig)
    if not isinstance(n, Integral) or not 1 <= n <= config.count:
        raise InputError(f"n must be an integer from 1 to {config.count}, got {n!r}")
    download_dataset("bsds300")
    layers = sample_crop_pairs(load_photos(config.split), n, config.shape, config.seed)
    protocol, user = load_config("protocol", ProtocolConfig), load_config("users.paper", UserConfig)
    annotations = annotate_set("score-annotations", layers, protocol, user, keep_cache=True)
    return make_mixtures(layers, annotations), annotations["counts"].tolist()


def _score_function(
    function: SeparationFunction, mixture: Mixture, counts: list[int], annotation_type: str
) -> np.ndarray:
    annotations = mixture.make_picks() if annotation_type == "picks" else mixture.make_strokes()
    shape, transmissions = mixture.layers.shape[1:], []
    for count in counts:
        result = np.array(function(mixture.image, annotations[:count]), np.float32)
        if result.shape not in (shape, (2, *shape)):
            raise InputError(
                f"function must return an array of shape {shape}, or two, got shape {result.shape}"
            )
        if not np.isfinite(result).all():
            raise InputError("function returned NaN or infinite values")
        transmissions.append(result.reshape(-1, *shape)[0])
    return compute_psnr_and_ssim(np.array(transmissions), mixture.layers[0])


def _score_baseline(name: str, mixtures: list[Mixture], counts: list[int]) -> np.ndarray:
    solver: Solver = (
        learned.make_solver()
        if name == "learned"
        else published.make_solver(published.load_solver_config(name))
    )
    return score_solvers(
        f"score-{name}", [solver], mixtures, counts, compute_psnr_and_ssim, keep_cache=True
    )[0]


def _summarise(scores: np.ndarray) -> list[Estimate]:
    return [compute_bootstrap_interval(column) for column in scores.T]
