"""Stage: the learned method when each pick is made at the location that `suggest` returns."""

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from refsep.evaluation.config import Config, load_config
from refsep.evaluation.mixtures.config import ProtocolConfig
from refsep.evaluation.mixtures.sets import compute_squared_error, get_prior_path, load_layers
from refsep.evaluation.pick_simulator import simulate_batch_picks
from refsep.evaluation.project import SCORES, write_arrays
from refsep.experiments.learned_method.evaluate import MODEL_PATHS, estimate_transmissions
from refsep.experiments.shards import run_shards
from refsep.guided.annotations import Pick
from refsep.guided.learned.sum_suggestions import suggest_sum_locations
from refsep.guided.photo import Photo
from refsep.prior.storage import load_prior
from refsep.utils.parallel import make_chunk_slices


class SuggestedConfig(Config):
    mixture_count: PositiveInt
    max_pick_count: PositiveInt
    seed: NonNegativeInt
    shard_size: PositiveInt


def main() -> None:
    config = load_config("suggested", SuggestedConfig)
    protocol = load_config("protocol", ProtocolConfig)
    closest_count = load_config("users.paper.closest_count", PositiveInt)
    layers = load_layers("paper")[: config.mixture_count]
    jobs = [
        (layers[chunk], config.max_pick_count, protocol, closest_count, [config.seed, chunk.start])
        for chunk in make_chunk_slices(len(layers), config.shard_size)
    ]
    inputs = [*MODEL_PATHS, get_prior_path(protocol.component_count)]
    errors = np.concatenate(run_shards("suggested", follow_suggestions, jobs, inputs=inputs))
    scores = {"counts": np.arange(config.max_pick_count) + 1, "errors": errors}
    write_arrays(SCORES / "suggested_learned.npz", scores)


def follow_suggestions(
    layers: np.ndarray,
    pick_count: int,
    protocol: ProtocolConfig,
    closest_count: int,
    seed: list[int],
) -> np.ndarray:
    """Return the `(m, pick_count)` squared errors. Only the simulated user has the ground truth."""
    images, ground_truth = layers.sum(axis=1), layers[:, 0]
    rng, prior = np.random.default_rng(seed), load_prior(protocol.component_count)
    picks: list[list[Pick]] = [[] for _ in images]
    photos, transmissions = [Photo(image) for image in images], images / 2
    errors = np.empty((len(images), pick_count), np.float32)
    for step in range(pick_count):
        locations = [
            suggest_sum_locations(photo, each, photo.image - layer)
            for photo, each, layer in zip(photos, picks, transmissions, strict=True)
        ]
        # A mixture for which nothing is suggested keeps the picks that it has.
        new_picks = simulate_batch_picks(
            images,
            ground_truth,
            locations,
            rng,
            prior=prior,
            n=protocol.candidate_count,
            closest=closest_count,
        )
        picks = [old + new for old, new in zip(picks, new_picks, strict=True)]
        transmissions = estimate_transmissions(images, picks)
        errors[:, step] = compute_squared_error(transmissions, ground_truth)
    return errors
