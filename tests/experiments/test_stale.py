import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from dvc.repo import Repo

from refsep.experiments import stale

PIPELINE = """
stages:
  collect:
    cmd: mkdir -p optional
    outs: [{optional: {cache: false}}]
  mix:
    cmd: cp mix.py mixtures
    deps: [mix.py]
    params: [seed]
    outs: [mixtures]
  score:
    cmd: cp mixtures metrics/scores
    deps: [score.py, mixtures, weights]
    outs: [{metrics/scores: {cache: false}}]
  plot:
    cmd: cp metrics/scores plot
    deps: [plot.py, metrics]
    outs: [{plot: {cache: false}}]
  real:
    cmd: cp plot.py real
    deps: [optional]
    outs: [{real: {cache: false}}]
"""


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A small pipeline as a fresh clone has it: results, but no intermediates or cache."""
    directory = tmp_path_factory.mktemp("published")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        patch.setenv("DVC_NO_ANALYTICS", "1")
        subprocess.check_call(["git", "init", "-q"])
        for name in ("mix", "score", "plot", "widget"):
            Path(f"{name}.py").write_text(name)
        Path("weights").write_text("weights")
        Path("metrics").mkdir()
        Path("params.yaml").write_text("seed: 1\nother: 1\n")
        Path("dvc.yaml").write_text(PIPELINE)
        with Repo.init() as repo:
            repo.reproduce()
        Path("mixtures").unlink()
        shutil.rmtree(".dvc/cache")
        subprocess.check_call(["git", "add", "."])
    return directory


@pytest.fixture
def clone(published, tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    monkeypatch.chdir(shutil.copytree(published, tmp_path / "clone"))


def get_paths(state):
    findings = stale.collect_findings()
    return {path for finding in findings if finding.state == state for path in finding.paths}


pytestmark = [
    pytest.mark.usefixtures("clone"),
    pytest.mark.skipif(sys.platform == "win32", reason="the toy stages need a POSIX shell"),
]


def test_a_fresh_clone_has_nothing_stale(capsys):
    stale.main()
    out = capsys.readouterr().out
    assert "No other committed result is stale" in out
    assert "kept: real\n    not measured again, as optional is empty" in out


@pytest.mark.parametrize(
    ("file", "content", "expected"),
    [
        ("widget.py", "edited", set()),
        ("params.yaml", "seed: 1\nother: 2\n", set()),
        ("params.yaml", "seed: 2\nother: 1\n", {"metrics/scores", "plot"}),
        ("mix.py", "edited", {"metrics/scores", "plot"}),
        ("plot.py", "edited", {"plot"}),
        ("plot", "retouched", {"plot"}),
        ("weights", "replaced", {"metrics/scores", "plot"}),
        ("dvc.yaml", PIPELINE.replace("cp metrics", "cp -p metrics"), {"plot"}),
    ],
    ids=range(8),
)
def test_a_change_reaches_exactly_the_results_downstream(file, content, expected):
    Path(file).write_text(content)
    assert get_paths("stale") == expected


def test_rerunning_only_the_first_stage_leaves_the_rest_stale():
    Path("mix.py").write_text("edited")
    with Repo() as repo:
        repo.reproduce("mix")
    Path("mixtures").unlink()
    with pytest.raises(SystemExit, match="dvc repro"):
        stale.main()
    assert get_paths("stale") == {"metrics/scores", "plot"}


def test_without_a_lock_file_every_result_is_stale(capsys):
    Path("dvc.lock").unlink()
    with pytest.raises(SystemExit, match="dvc repro"):
        stale.main()
    assert "stale: plot\n    dvc.lock records no run of plot\n" in capsys.readouterr().out
    assert get_paths("stale") == {"metrics/scores", "plot", "real"}


def test_a_result_made_from_an_unrecorded_input_is_stale():
    Path("dvc.lock").unlink()
    with Repo() as repo:
        repo.reproduce("plot", single_item=True)
    reasons = {finding.paths[0]: finding.reasons for finding in stale.collect_findings()}
    assert reasons["plot"] == ["metrics is stale"]
