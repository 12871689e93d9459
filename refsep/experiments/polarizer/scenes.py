"""Stage: every method on the real scenes of one data set."""

from pathlib import Path
from typing import Any

import numpy as np

from refsep.evaluation.config import load_config
from refsep.evaluation.metrics import compute_psnr
from refsep.evaluation.polarizer_metrics import compute_rms, fit_gain
from refsep.evaluation.project import DATA, write_arrays, write_metrics
from refsep.experiments import download
from refsep.experiments.polarizer.config import SceneConfig
from refsep.experiments.polarizer.paths import get_scene_images_path
from refsep.images import encode_for_display, read_image
from refsep.polarized.methods import METHODS, uses_encoded_values
from refsep.polarized.mosaic import split_mosaic
from refsep.polarized.unmixing import unmix


def main(data_set: str) -> None:
    if not download.is_present(data_set):
        write_arrays(get_scene_images_path(data_set), {})
        return
    scenes = load_config(f"polarizer.scenes.{data_set}", dict[str, SceneConfig])
    stride = load_config("polarizer.scenes.stride", int)
    metrics = {}
    display_images: dict[str, np.ndarray] = {}
    for name, scene in scenes.items():
        metrics[name], scene_images = _run_scene(DATA / data_set, scene, stride)
        display_images |= {f"{name}/{key}": image for key, image in scene_images.items()}
    write_metrics(f"{data_set.replace('-', '_')}_scenes", metrics)
    write_arrays(get_scene_images_path(data_set), display_images)


def _run_scene(
    directory: Path, scene: SceneConfig, stride: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Metrics, and 8-bit images as `refsep unmix` would save them."""
    linear = scene.linear

    def read_captures(is_encoded: bool) -> list[np.ndarray]:
        images = [read_image(directory / name, linear=is_encoded) for name in scene.shots]
        views = split_mosaic(images[0]) if scene.mosaic else images
        return [view[::stride, ::stride] for view in views]

    # Files that hold linear light are sRGB-encoded for show, or they would look nearly black.
    captures = [encode_for_display(capture) for capture in read_captures(linear)]
    display_images = {"captures": np.array(captures)}
    metrics: dict[str, Any] = {}
    for method in METHODS:
        is_encoded = uses_encoded_values(method, linear)
        result = unmix(read_captures(is_encoded), method=method)
        encoded = is_encoded and not linear
        layers = [encode_for_display(layer, linear=encoded) for layer in result.in_shot_units()]
        display_images[method] = np.array(layers)
        metrics[method] = {
            "gamma": result.gamma,
            "uneven": bool(result.model.mixing_polynomials[..., 1:].any()),
            "note": result.note,
            "is_fallback": result.is_fallback,
        }
    if scene.truth:
        ground_truth = read_image(directory / scene.truth, linear=True)[::stride, ::stride]
        display_images["ground_truth"] = encode_for_display(ground_truth, linear=True)
        best_capture = min(
            captures,
            key=lambda capture: compute_rms(fit_gain(capture, ground_truth) - ground_truth),
        )
        scored = {"best_shot": best_capture} | {
            method: display_images[method][0] for method in METHODS
        }
        for name, image in scored.items():
            residual = fit_gain(image, ground_truth) - ground_truth
            error = compute_rms(residual)
            metrics.setdefault(name, {}).update(rms=error, psnr=compute_psnr(error**2))
            display_images[f"{name}/residual"] = np.abs(residual).mean(axis=2).astype(np.float16)
    return metrics, display_images
