"""The photo model's simulators, training loop and export, at a tiny size."""

import hashlib
import itertools

import numpy as np
import pytest
from PIL import Image
from skimage import data

import refsep
from refsep.guided.annotations.rasteriser import REFLECTION, rasterise_annotations
from refsep.guided.annotations.types import get_patch_slices
from refsep.guided.learned.photos.propagation import make_inputs, propagate_guidance
from refsep.guided.learned.session import load_session
from refsep.utils.paths import PRETRAINED_DIRECTORY

torch = pytest.importorskip("torch", reason="training needs the train extra")

from refsep.training.onnx_files import load_weights  # noqa: E402
from refsep.training.photos import (  # noqa: E402
    episodes,
    losses,
    packing,
    phases,
    picks,
    propagator_examples,
    propagator_task,
    train,
)
from refsep.training.photos.filters import Sampler, decode_srgb, encode_srgb  # noqa: E402
from refsep.training.photos.mixtures import Batch, MixtureSimulator  # noqa: E402
from refsep.training.photos.pools import load_pools  # noqa: E402
from refsep.training.photos.strokes import add_strokes, compute_stroke_scores  # noqa: E402

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def pack_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pack")
    scene = data.astronaut()[:400, :400]
    images = {"a": scene, "b": data.coffee(), "m": scene // 4 * 3 + data.coffee()[:, :400] // 4}
    for name, image in images.items():
        Image.fromarray(image).save(directory / f"{name}.png")
    packing.pack_photos([directory / "a.png", directory / "b.png"] * 4, directory / "photos-a.zip")
    for split in ("training", "validation"):
        packing.pack_pairs(
            [(directory / "m.png", directory / "a.png")], directory / f"pairs-{split}.zip"
        )
    return directory


def make_two_region_batch(batch_size):
    """The scene's only edges are on the left, and the reflection's on the right."""
    transmission = torch.full((batch_size, 3, 96, 192), 0.3)
    transmission[..., 32:64, 16:48] = 0.6
    image = transmission.clone()
    image[..., 32:64, 140:172] += 0.3
    return Batch(image, transmission)


def test_a_synthetic_reflection_only_adds_light_and_is_sometimes_absent(pack_directory):
    torch.manual_seed(0)
    batch = MixtureSimulator(load_pools(pack_directory, CPU), 64).sample_synthetic(48)
    reflection = (batch.image - batch.transmission).flatten(1)
    assert reflection.min() > -1e-5
    assert 0 < (reflection.amax(1) < 1e-4).sum() < 12


def test_simulated_strokes_lie_on_their_own_layer():
    torch.manual_seed(0)
    batch = make_two_region_batch(12)
    masks = add_strokes(batch, batch.image, torch.zeros(12, 3, 48, 96))
    assert masks.sum(1).max() == 1
    on_scene, on_reflection = (masks[..., 14:34, i : i + 20].sum((0, 2, 3)) for i in (6, 68))
    assert on_reflection[0] > 5 * on_scene[0]
    assert on_scene[1] > 5 * on_reflection[1]


def test_a_scene_edge_under_a_uniform_veil_attracts_no_careful_reflection_stroke():
    transmission = make_two_region_batch(1).transmission
    batch = Batch(encode_srgb(decode_srgb(transmission) + 0.1), transmission)
    radius, sampler = torch.full((1, 1, 1, 1), 6.0), Sampler(1, CPU)
    _, visibility = compute_stroke_scores(batch, batch.image, radius, sampler)
    assert visibility.max() < 1.1 * visibility[..., -4:].max()


def test_simulated_picks_follow_the_true_reflection(monkeypatch):
    monkeypatch.setattr(picks, "SWAP_RATE", 0)
    torch.manual_seed(0)
    pair = make_two_region_batch(1)
    simulator = picks.PickSimulator(refsep.load_prior(50), CPU)
    chosen = [pick for _ in range(4) for pick in simulator.simulate_picks(pair, pair.image * 0.99)]
    assert sum(pick.col > 96 for pick in chosen) > len(chosen) / 2
    layers = decode_srgb(torch.cat(pair))[:, 0].numpy()
    actual, expected = [], []
    for pick in chosen:
        rows, cols = get_patch_slices((96, 192), pick.row, pick.col, pick.size)
        cell_size = pick.size // 8
        patches = layers[:, rows, cols].reshape(2, 8, cell_size, 8, cell_size).mean(axis=(2, 4))
        mixture, transmission = patches - patches.mean(axis=(1, 2), keepdims=True)
        np.testing.assert_allclose(pick.transmission + pick.reflection, mixture, atol=1e-5)
        actual.append(pick.reflection)
        expected.append(mixture - transmission)
    assert np.std(np.subtract(actual, expected)) < 0.5 * np.std(expected)


def test_a_careless_user_exchanges_the_layers_of_picks(monkeypatch):
    pair = make_two_region_batch(1)
    simulator, results = picks.PickSimulator(refsep.load_prior(50), CPU), []
    monkeypatch.setattr(picks, "CARELESS_PROBABILITY", 1)
    for rate in (0, 1):
        torch.manual_seed(0)
        monkeypatch.setattr(picks, "SWAP_RATE", rate)
        results.append(simulator.simulate_picks(pair, pair.image))
    assert results[1] == [pick.swapped() for pick in results[0]]


def test_average_networks_returns_the_mean_and_changes_neither():
    first, second = torch.nn.Linear(2, 3), torch.nn.Linear(2, 3)
    expected = (first.weight + second.weight) / 2
    torch.testing.assert_close(phases.average_networks(first, second).weight, expected)
    torch.testing.assert_close((first.weight + second.weight) / 2, expected)


def test_replay_yields_every_example_and_repeats_only_earlier_ones():
    buffer = phases.ReplayBuffer(itertools.count().__next__, 3)
    examples = [buffer.sample_example() for _ in range(30)]
    assert examples[::3] == list(range(10))
    assert all(example <= index // 3 for index, example in enumerate(examples))


@pytest.fixture(scope="module")
def example():
    transmission = torch.tensor(data.coffee()[::5, ::5][:64, :64]).permute(2, 0, 1)[None] / 400
    image = transmission.clone()
    image[..., 10:30, 20:50] += 0.2
    return propagator_examples.analyse_pair(Batch(image, transmission))


@pytest.mark.parametrize("seed", range(6))
def test_a_reoriented_example_still_matches_its_analysis(example, seed):
    torch.manual_seed(seed)
    pair, analysis = propagator_examples.reorient_example(example)
    np.testing.assert_allclose(decode_srgb(pair.image)[0].permute(1, 2, 0), analysis.image, 1e-5)


@pytest.mark.parametrize("kind", ["ambiguous", "sign"])
def test_a_hard_case_always_has_a_reflection_stroke(pack_directory, kind):
    torch.manual_seed(0)
    simulator = MixtureSimulator(load_pools(pack_directory, CPU), 64)
    sampler = episodes.EpisodeSampler(simulator, 0)
    for _ in range(8):
        assert REFLECTION in episodes.rasterise_episode(sampler.sample_episode(kind)).label_map


def test_highlight_strokes_paint_reflection_on_the_scenes_bright_patch():
    torch.manual_seed(0)
    transmission = make_two_region_batch(1).transmission
    example = propagator_examples.analyse_pair(Batch(transmission + 0.02, transmission))
    episode = episodes.start_episode(example)._replace(estimate=transmission)
    masks = torch.cat([episodes.add_highlight_strokes(episode).masks[:, 0] for _ in range(12)])
    left, right = masks.chunk(2, 2)
    assert left.sum() > 5 * right.sum()


def test_a_correction_keeps_earlier_marks_and_goes_where_the_result_is_wrong(pack_directory):
    torch.manual_seed(0)
    sampler = episodes.EpisodeSampler(MixtureSimulator(load_pools(pack_directory, CPU), 64), 0)
    transmission = torch.full((1, 3, 96, 192), 0.3)
    image = transmission.clone()
    image[..., 32:64, 16:48] = image[..., 32:64, 140:172] = 0.6
    earlier = episodes.start_episode(propagator_examples.analyse_pair(Batch(image, transmission)))
    earlier = sampler.add_picks(earlier, 1)
    earlier.masks[:, 2, :2] = 1
    right_removed = torch.cat([image[..., :96], transmission[..., 96:]], 3)
    sampler.pending.append(earlier._replace(estimate=right_removed))
    continued = [sampler.sample_episode("continued") for _ in range(40)]
    for episode in continued:
        assert episode.picks[: len(earlier.picks)] == earlier.picks
        assert episode.masks[0, :, :2].sum(0).all()
    left, right = torch.cat([episode.masks[:, 0] for episode in continued]).chunk(2, 2)
    assert left.sum() > 2 * right.sum()


@torch.no_grad()
def test_the_task_keeps_the_networks_result_for_later_corrections(pack_directory, monkeypatch):
    monkeypatch.setattr(phases, "VALIDATION_SHORT_SIDE", 64)
    config = phases.PhaseConfig(seconds=1, batch_size=1, crop_size=64, learning_rate=1)
    task = propagator_task.PropagatorTask(config, pack_directory, CPU)
    network = load_weights(train.Propagator(), PRETRAINED_DIRECTORY / "photo_propagator.onnx")
    monkeypatch.setattr(propagator_task, "SHARE_PROBABILITY", 0)
    task.compute_loss(network)
    (episode,) = task.sampler.pending
    expected = propagator_task.predict_transmission(network, propagator_task.make_row(episode))
    torch.testing.assert_close(
        episode.estimate, expected.clamp(min=0).minimum(episode.example.pair.image)
    )


@torch.no_grad()
def test_the_library_propagates_marks_as_training_does(example):
    analysis, stroke = example.analysis, refsep.Stroke([(10, 20), (10, 50)], "reflection", 6)
    guidance = rasterise_annotations([stroke], analysis.grid)
    inputs = [torch.tensor(x[None]) for x in make_inputs(analysis, guidance, 0.2).values()]
    network = load_weights(train.Propagator(), PRETRAINED_DIRECTORY / "photo_propagator.onnx")
    expected = propagator_task.predict_transmission(network, inputs)[0].permute(1, 2, 0)
    actual = encode_srgb(torch.tensor(analysis.image - propagate_guidance(analysis, guidance, 0.2)))
    assert (actual - expected).abs().mean() < 1e-3


def test_the_stroke_loss_counts_only_edges_under_a_stroke():
    error, mask = torch.zeros(1, 3, 32, 32), torch.zeros(1, 1, 16, 16)
    error[..., 8:], mask[..., :8] = 0.2, 1
    without_edge = losses.compute_stroke_loss(0 * error, mask)
    assert losses.compute_stroke_loss(error, 1 - mask) == without_edge
    assert losses.compute_stroke_loss(error, mask) > without_edge + 0.3


def test_the_regression_loss_counts_damage_outside_strokes_despite_a_gain_elsewhere():
    previous, mask = torch.zeros(1, 3, 32, 32), torch.zeros(1, 1, 16, 16)
    previous[..., 2:6, 2:6] = 0.2
    moved = previous.roll(16, 3)
    assert losses.compute_regression_loss(previous, previous, mask) == 0
    assert losses.compute_regression_loss(0.5 * previous, previous, mask) == 0
    assert losses.compute_regression_loss(moved, previous, mask) > 0.15
    mask[..., :4, 8:12] = 1
    assert losses.compute_regression_loss(moved, previous, mask) == 0


def test_a_ghost_costs_more_than_a_veil_of_equal_psnr():
    ghost = 0.05 * (torch.arange(64) // 8 % 2 * 2.0 - 1).expand(1, 3, 64, 64)
    assert losses.compute_separation_loss(ghost) > losses.compute_separation_loss(ghost.abs()) + 1


@pytest.mark.parametrize(
    ("name", "improves"), [*((x, True) for x in train.RECIPES), ("refiner", False)]
)
def test_a_stage_replaces_the_weights_and_card_only_if_validation_improves(
    pack_directory, tmp_path, monkeypatch, name, improves
):
    recipe, offsets = train.RECIPES[name], itertools.count(0, 100 if improves else -100)
    validate = recipe.create_task.validate

    def validate_with_offset(task, network):
        scores = validate(task, network)
        assert np.isfinite(list(scores.values())).all()
        return scores | {"offset": next(offsets)}

    monkeypatch.setattr(recipe.create_task, "validate", validate_with_offset)
    monkeypatch.setattr(phases, "VALIDATION_SHORT_SIDE", 64)
    monkeypatch.setattr(train, "PACK_DIRECTORY", pack_directory)
    monkeypatch.setattr(train, "CHECKPOINT_DIRECTORY", tmp_path / "checkpoints")
    monkeypatch.setattr(train, "PRETRAINED_DIRECTORY", tmp_path)
    phase = phases.PhaseConfig(
        seconds=1e-3,
        batch_size=2,
        thread_count=2,
        crop_size=64,
        learning_rate=1.0,
        checkpoint_count=1,
    )
    initial_path, path = (x / f"photo_{name}.onnx" for x in (PRETRAINED_DIRECTORY, tmp_path))
    settings = train.NetworkConfig(initial_weights=initial_path, cuda=phase, cpu=phase)
    train.train_network(train.PhotosConfig(photos={}, pairs={}, networks={name: settings}), name)

    assert path.exists() == path.with_suffix(".md").exists() == improves
    if improves:
        before, after = (
            torch.nn.utils.parameters_to_vector(
                load_weights(recipe.create_network(), x).parameters()
            )
            for x in (initial_path, path)
        )
        assert 1e-3 < (after - before).abs().max() < 0.1
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        assert digest in path.with_suffix(".md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", train.RECIPES)
@torch.no_grad()
def test_a_pretrained_graph_matches_pytorch_at_another_size(name):
    torch.manual_seed(0)
    recipe, path = train.RECIPES[name], PRETRAINED_DIRECTORY / f"photo_{name}.onnx"
    inputs = {}
    for key, (first, second, third) in recipe.input_shapes.items():
        shape = (first, second, third) if key == "share" else (first, second // 2, third * 2)
        inputs[key] = torch.rand(
            1, *((first // 2, second * 2, third) if key in train.CHANNELS_LAST_NAMES else shape)
        )
    expected = load_weights(recipe.create_network(), path)(*inputs.values())
    actual = load_session(path).run(None, {k: x.numpy() for k, x in inputs.items()})
    for output, reference in zip(actual, expected if len(actual) > 1 else [expected], strict=True):
        np.testing.assert_allclose(output, reference, rtol=1e-2, atol=1e-3)
