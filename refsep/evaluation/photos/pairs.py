"""The photos with ground truth, in three splits that share no scene."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal

Split = Literal["training", "validation", "test"]


def list_photo_pairs(
    directory: Path, split: Split, training_scenes: Mapping[str, Collection[int]]
) -> list[tuple[Path, Path]]:
    """Return `(through glass, without glass)` for the data sets in `directory`.

    Every second scene of a set is a test scene. Of the others, those that `training_scenes` lists
    under the set's name are for training, and the rest for validation.
    """
    pairs = []
    for set_directory in sorted(path for path in directory.iterdir() if path.is_dir()):
        paths = sorted(set_directory.glob("[!.]*_m.*"), key=lambda p: (_get_scene(p), p.name))
        scenes = sorted({_get_scene(path) for path in paths})
        splits = dict.fromkeys(scenes, "validation")
        splits |= dict.fromkeys(training_scenes.get(set_directory.name, ()), "training")
        splits |= dict.fromkeys(scenes[1::2], "test")
        pairs += [get_pair(path) for path in paths if splits[_get_scene(path)] == split]
    return pairs


def get_pair(mixture_path: Path) -> tuple[Path, Path]:
    return mixture_path, mixture_path.with_stem(mixture_path.stem[:-1] + "g")


def _get_scene(path: Path) -> int:
    """Return a photo's number or, for a postcard, its second letter, which names the card."""
    number = re.match(r"\d+", path.name)
    return int(number[0]) if number else ord(path.name[1])
