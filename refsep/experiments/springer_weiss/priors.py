"""Training stage: fit a prior to BSDS300 train, and write its model card (section 3).

The output never replaces a released prior: stored picks identify their prior by its hash, and EM's
result depends on the processor's rounding.
"""

import time

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from refsep.evaluation.bsds import load_photos
from refsep.evaluation.config import Config, load_config
from refsep.evaluation.mixtures.crops import sample_crop_pairs
from refsep.evaluation.project import BUILD
from refsep.prior.patches import PATCH_SIZE
from refsep.prior.storage import save_prior
from refsep.prior.training import train_prior
from refsep.training.model_card import BSDS300_TRAIN, write_model_card
from refsep.utils.progress import progress_bar

HELD_OUT_PAIR_COUNT = 5000


class PriorConfig(Config):
    seed: NonNegativeInt
    batches: PositiveInt
    batch_size: PositiveInt
    ridge: PositiveFloat


def main(component_count: str) -> None:
    config, photos = load_config("prior", PriorConfig), load_photos("train")
    start_time = time.process_time()
    with progress_bar(f"K={component_count}") as progress:
        prior = train_prior(photos, int(component_count), progress=progress, **config.model_dump())
    cpu_seconds = time.process_time() - start_time
    path = BUILD / "priors" / f"gmm{component_count}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    save_prior(path, prior)

    shape = PATCH_SIZE, PATCH_SIZE
    pairs = sample_crop_pairs(load_photos("test"), HELD_OUT_PAIR_COUNT, shape, config.seed)
    log_likelihood = prior.log_likelihood(pairs.reshape(-1, *shape)).mean()
    score_name = f"Log likelihood of {2 * len(pairs):,} patches of BSDS300 test"
    write_model_card(
        [path],
        summary=f"A mixture of {component_count} zero-mean Gaussians over 8×8 grey patches.",
        parameters={"components": int(component_count), **config.model_dump()},
        datasets=[BSDS300_TRAIN],
        training_time=f"{cpu_seconds:.0f} CPU seconds",
        validation_scores={score_name: f"{log_likelihood:.1f} nats per patch"},
    )
