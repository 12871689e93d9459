"""Everything that simulated users try on one photo."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from refsep.evaluation.photos.corrective_user import simulate_correction
from refsep.evaluation.photos.metrics import Scores, compute_scores
from refsep.evaluation.pick_simulator import simulate_picks
from refsep.evaluation.stroke_simulator import KINDS, simulate_marks
from refsep.experiments.real_photos.config import RealPhotosConfig, UserConfig
from refsep.guided.annotations import Annotation
from refsep.guided.methods import PUBLISHED_METHODS
from refsep.guided.photo import Photo
from refsep.guided.separation import Layers, separate
from refsep.guided.suggestions import suggest
from refsep.prior.storage import load_prior

type Trial = tuple[int, list[Annotation], Layers]


def run_trials(
    image: np.ndarray, ground_truth: np.ndarray, index: int, split: str, config: RealPhotosConfig
) -> dict[str, Scores]:
    """Return the scores of the untouched photo, as `"photo"`, and of each trial."""
    photo, split_config = Photo(image), config.splits[split]
    results = {"photo": image, "automatic": separate(photo).transmission}
    results |= {
        f"darkening/{factor}": image * np.float32(factor) for factor in config.darkening_factors
    }
    has_baselines = split_config.baseline_interval and index % split_config.baseline_interval == 0
    for user_index, name in enumerate(split_config.users):
        rng = np.random.default_rng([config.seed, index, user_index])
        trials = list(_annotate_photo(photo, ground_truth, config.users[name], config, rng))
        results |= {f"{name}/{count}": layers.transmission for count, _, layers in trials}
        if has_baselines and user_index == 0:
            for method in PUBLISHED_METHODS:
                results[method] = separate(photo, trials[-1][1], method=method).transmission

    rng = np.random.default_rng([config.seed, index])
    annotations: list[Annotation] = []
    result = results["automatic"]
    for count in range(1, max(config.correction_counts) + 1):
        if mark := simulate_correction(image, ground_truth, result, annotations, rng):
            annotations.append(mark)
            result = separate(photo, annotations).transmission
        if count in config.correction_counts:
            results[f"corrective/{count}"] = result
    return {name: compute_scores(result, ground_truth) for name, result in results.items()}


def score_clean_photo(image: np.ndarray) -> float:
    """Return the PSNR between a photo without glass and its automatic transmission."""
    return compute_scores(separate(image).transmission, image).psnr


def _annotate_photo(
    photo: Photo,
    ground_truth: np.ndarray,
    user: UserConfig,
    config: RealPhotosConfig,
    rng: np.random.Generator,
) -> Iterator[Trial]:
    """Separate after each of the user's counts of actions: first marks, then suggested picks."""
    marks = simulate_marks(
        photo.image,
        ground_truth,
        rng,
        kinds=[kind for kind in KINDS if user.uses_clear or kind != "clear"],
        radii=config.radii,
        lengths=config.lengths,
        label_noise_rate=user.label_noise_rate,
    )
    annotations: list[Annotation] = []
    layers = None
    for count in user.counts:
        annotations += islice(marks, max(min(count, user.max_mark_count) - len(annotations), 0))
        if user.uses_picks and len(annotations) < count:
            locations = suggest(photo, annotations, n=count - len(annotations), layers=layers)
            annotations += simulate_picks(
                photo.image,
                ground_truth,
                locations,
                rng,
                prior=load_prior(),
                closest=config.closest,
                swap_rate=user.label_noise_rate,
                brighten=True,
            )
        layers = separate(photo, annotations)
        yield count, list(annotations), layers
