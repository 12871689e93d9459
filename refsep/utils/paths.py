"""Locations of the files that are installed with the package."""

from pathlib import Path

PRETRAINED_DIRECTORY = Path(__file__).parents[1] / "pretrained"
