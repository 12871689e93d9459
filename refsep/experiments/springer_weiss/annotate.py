"""Stage: annotate a set of mixtures by the protocol of section 7, once for all methods."""

import numpy as np

from refsep.evaluation.config import load_config
from refsep.evaluation.mixtures.config import ProtocolConfig, UserConfig
from refsep.evaluation.mixtures.sets import (
    ANNOTATION_FIELDS,
    get_annotations_path,
    get_prior_path,
    load_layers,
)
from refsep.evaluation.pick_simulator import (
    sample_edge_locations,
    simulate_batch_picks,
    simulate_filter_labels,
)
from refsep.evaluation.project import write_arrays
from refsep.experiments.shards import run_shards
from refsep.guided.annotations import LAYERS
from refsep.prior.patches import to_coordinates
from refsep.prior.storage import load_prior
from refsep.utils.parallel import make_chunk_slices


def main(set_name: str) -> None:
    protocol = load_config("protocol", ProtocolConfig)
    user = load_config(f"users.{set_name}", UserConfig)
    annotations = annotate_set(f"annotate-{set_name}", load_layers(set_name), protocol, user)
    write_arrays(get_annotations_path(set_name), annotations)


def annotate_set(
    cache_name: str,
    layers: np.ndarray,
    protocol: ProtocolConfig,
    user: UserConfig,
    *,
    keep_cache: bool = False,
) -> dict[str, np.ndarray]:
    """Return the arrays of an annotations file, for `(m, 2, rows, cols)` layer pairs."""
    counts = user.get_annotation_counts(layers.shape[2:])
    shard_size = max(protocol.shard_location_count // max(counts), 1)
    jobs = [
        (layers[chunk], chunk.start, max(counts), protocol, user)
        for chunk in make_chunk_slices(len(layers), shard_size)
    ]
    inputs = [get_prior_path(protocol.component_count)]
    shards = run_shards(cache_name, annotate_shard, jobs, inputs=inputs, keep_cache=keep_cache)
    arrays = {name: np.concatenate([shard[name] for shard in shards]) for name in ANNOTATION_FIELDS}
    prior_hash = load_prior(protocol.component_count).hash
    return arrays | {"counts": np.array(counts), "prior_hash": np.array(prior_hash)}


def annotate_shard(
    layers: np.ndarray, first_index: int, count: int, protocol: ProtocolConfig, user: UserConfig
) -> dict[str, np.ndarray]:
    """Return `count` locations, labels and picks for each of `(m, 2, rows, cols)` layer pairs.

    A mixture's locations depend only on `protocol` and on its index, counted from `first_index`.
    """
    images = layers.sum(axis=1)
    locations, labels = [], []
    for index, (image, pair) in enumerate(zip(images, layers, strict=True), first_index):
        rng = np.random.default_rng([protocol.seed, index])
        locations.append(sample_edge_locations(image, count, rng, **dict(protocol.canny)))
        strokes = simulate_filter_labels(pair[0], pair[1], locations[-1])
        labels.append([LAYERS.index(stroke.layer) for stroke in strokes])

    picks = simulate_batch_picks(
        images,
        layers[:, 0],
        locations,
        np.random.default_rng([user.seed, first_index]),
        prior=load_prior(protocol.component_count),
        n=protocol.candidate_count,
        closest=user.closest_count,
        swap_rate=user.swap_rate,
    )
    transmissions = np.array([[pick.transmission for pick in each] for each in picks])
    return {
        "locations": np.array(locations, np.int16)[..., :2],
        "labels": np.array(labels, np.uint8),
        # The rounding error of float16 is 60 dB below the patch, far less than a pick's error.
        "means": to_coordinates(transmissions).reshape(len(layers), count, -1).astype(np.float16),
        "pairs": np.array([[pick.components for pick in each] for each in picks], np.int16),
    }
