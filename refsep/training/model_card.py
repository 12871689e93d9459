"""Model cards: what a weights file was trained on, by which code, and how well it scored."""

import hashlib
import json
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from refsep.utils.files import atomic_path


class Dataset(NamedTuple):
    """A source of training data, with its credit and its terms of use."""

    name: str
    source: str
    terms: str


BSDS300_TRAIN = Dataset(
    "BSDS300 train, 200 photos",
    "Martin, Fowlkes, Tal and Malik (2001)",
    "Non-commercial research and education",
)


def write_model_card(
    weights_paths: Sequence[Path],
    *,
    summary: str,
    parameters: Mapping[str, Any],
    datasets: Sequence[Dataset],
    training_time: str,
    validation_scores: Mapping[str, float | str],
    commit: str | None = None,
    notes: str = "",
) -> None:
    """Write a Markdown card, beside the first weights file and with its stem.

    `commit` defaults to the current one. The card holds each file's SHA-256, so a card that
    describes other weights can be detected.
    """
    card_path = weights_paths[0].with_suffix(".md")
    hashes = [(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in weights_paths]
    values = [(key, f"`{json.dumps(value, default=str)}`") for key, value in parameters.items()]
    sections = [
        f"# Model card: {card_path.stem}",
        summary,
        _format_table(("File", "SHA-256"), hashes),
        "## Training",
        f"- Commit: {commit or get_commit()}\n- Time: {training_time}",
        _format_table(("Parameter", "Value"), values),
        notes,
        "## Data",
        _format_table(("Data set", "Source", "Terms"), datasets),
        "## Validation",
        _format_table(("Score", "Value"), validation_scores.items()),
    ]
    with atomic_path(card_path) as temporary_path:
        text = "\n\n".join(filter(None, sections)) + "\n"
        temporary_path.write_text(text, encoding="utf-8", newline="\n")


def get_commit() -> str:
    """Return the working directory's commit, with `-dirty` if tracked files were modified."""
    command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except OSError, subprocess.CalledProcessError:
        return "unknown (not a Git checkout)"


def _format_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)
