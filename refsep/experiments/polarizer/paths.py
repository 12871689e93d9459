"""The stages' example images, which the report's figures read."""

from pathlib import Path

from refsep.evaluation.project import BUILD

EXAMPLE_DIRECTORY = BUILD / "examples" / "polarizer"
EXAMPLE_PAIR_PATH = EXAMPLE_DIRECTORY / "pair.npz"


def get_scene_images_path(data_set: str) -> Path:
    return EXAMPLE_DIRECTORY / f"{data_set}_scenes.npz"
