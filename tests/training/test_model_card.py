import hashlib
import subprocess

import pytest

from refsep.training.model_card import BSDS300_TRAIN, get_commit, write_model_card
from refsep.utils.paths import PRETRAINED_DIRECTORY


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))


def run_git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], text=True).strip()


def test_write_model_card_records_every_argument(tmp_path):
    (tmp_path / "model.onnx").write_bytes(b"weights")
    write_model_card(
        [tmp_path / "model.onnx"],
        summary="A test model.",
        parameters={"learning_rate": 0.002},
        datasets=[BSDS300_TRAIN],
        training_time="7 minutes",
        validation_scores={"PSNR": 28.5},
        notes="Initialised at random.",
    )
    lines = (tmp_path / "model.md").read_text(encoding="utf-8").splitlines()
    assert {
        "A test model.",
        f"| model.onnx | {hashlib.sha256(b'weights').hexdigest()} |",
        "- Commit: unknown (not a Git checkout)",
        "- Time: 7 minutes",
        "| learning_rate | `0.002` |",
        "Initialised at random.",
        f"| {' | '.join(BSDS300_TRAIN)} |",
        "| PSNR | 28.5 |",
    } <= set(lines)


def test_get_commit_reports_modified_files(tmp_path):
    (tmp_path / "code.py").write_text("before")
    run_git("init", "--quiet")
    run_git("add", "code.py")
    run_git("commit", "--quiet", "--message", "Add code")
    expected = run_git("rev-parse", "--short", "HEAD")
    assert get_commit() == expected
    (tmp_path / "code.py").write_text("after")
    assert get_commit() == f"{expected}-dirty"


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(PRETRAINED_DIRECTORY.iterdir()) if path.suffix != ".md"],
    ids=lambda path: path.name,
)
def test_every_pretrained_file_has_a_current_model_card(path):
    cards = [card.read_text(encoding="utf-8") for card in PRETRAINED_DIRECTORY.glob("*.md")]
    assert f"| {path.name} | {hashlib.sha256(path.read_bytes()).hexdigest()} |" in "".join(cards)
