"""dvc.yaml against the code that it runs."""

import ast
import json
import shutil
import subprocess
from pathlib import Path, PurePosixPath

import pytest
from dvc.dependency import ParamsDependency
from dvc.repo import Repo

from refsep.evaluation.config import read_params
from refsep.experiments import quick
from refsep.experiments.sources import PACKAGE_DIRECTORY, find_imported_files
from refsep.utils.errors import InputError

ROOT = PACKAGE_DIRECTORY.parent
REPORT = "refsep/experiments/report"
# Code that cannot change a number, and that no stage therefore lists. Downloads are pinned by hash.
INFRASTRUCTURE = (
    "refsep/utils",
    *(f"refsep/evaluation/{name}.py" for name in ("config", "datasets", "project")),
    *(f"refsep/experiments/{name}.py" for name in ("cluster", "download", "shards", "sources")),
)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The tracked files, as a fresh clone has them."""
    directory = tmp_path_factory.mktemp("clone")
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")
    for name in filter(lambda name: (ROOT / name).is_file(), names):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, directory / name)
    subprocess.check_call(["git", "init", "-q"], cwd=directory)
    return directory


@pytest.fixture(scope="module")
def stages(clone):
    with Repo(str(clone)) as repo:
        return {stage.name: stage for stage in repo.index.stages}


def is_covered(path, dependencies):
    return any(PurePosixPath(path).is_relative_to(dependency) for dependency in dependencies)


def get_dependencies(stage):
    return [dependency.def_path for dependency in stage.deps]


def get_module_name(stage):
    return "refsep.experiments." + stage.cmd.split()[3]


def find_uncovered_imports(stage, dependencies):
    files = find_imported_files(get_module_name(stage))
    paths = [file.relative_to(ROOT).as_posix() for file in files if file.name != "__init__.py"]
    if is_covered(f"{get_module_name(stage).replace('.', '/')}.py", [REPORT]):
        paths = [path for path in paths if is_covered(path, [REPORT])]
    return [path for path in paths if not is_covered(path, [*dependencies, *INFRASTRUCTURE])]


def test_every_stage_depends_on_the_code_that_it_imports(stages):
    uncovered = {n: find_uncovered_imports(s, get_dependencies(s)) for n, s in stages.items()}
    assert {name: paths for name, paths in uncovered.items() if paths} == {}


def test_a_missing_dependency_is_detected(stages):
    stage = stages["evaluate_gmm_c@paper"]
    dependencies = [path for path in get_dependencies(stage) if path != "refsep/prior"]
    assert "refsep/prior/mixture.py" in find_uncovered_imports(stage, [*dependencies, "refsep/pri"])


def test_every_stage_depends_on_the_parameters_that_its_module_names(stages):
    uncovered = []
    for name, stage in stages.items():
        declared = [key for d in stage.deps if isinstance(d, ParamsDependency) for key in d.params]
        source = (ROOT / f"{get_module_name(stage).replace('.', '/')}.py").read_bytes()
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Call(func=ast.Name(id="load_config"), args=[ast.Constant(value=key), *_]):
                    if not any(f"{key}.".startswith(f"{parent}.") for parent in declared):
                        uncovered.append((name, key))
    # The HTML report depends on the Markdown page, which has the same parameters.
    assert uncovered == [("gather_report", "intervals")]


@pytest.mark.parametrize(
    ("path", "expected_prefixes"),
    [
        ("refsep/cli.py", ()),
        ("refsep/widgets/__init__.py", ()),
        ("refsep/workflows/__init__.py", ()),
        ("refsep/training/__init__.py", ()),
        (f"{REPORT}/style.py", ("draw_", "write_", "gather_report")),
        ("refsep/guided/postprocessing/__init__.py", ("evaluate_real_photos",)),
        ("refsep/guided/separation.py", ("evaluate_real_photos",)),
        ("refsep/polarized/__init__.py", ("unmix_", "align_shaken")),
        ("refsep/pretrained/sums.onnx", ("evaluate_learned", "follow_suggestions")),
    ],
)
def test_a_file_is_a_dependency_of_only_the_expected_stages(stages, path, expected_prefixes):
    assert (ROOT / path).exists()
    actual = [name for name, stage in stages.items() if is_covered(path, get_dependencies(stage))]
    assert [name for name in actual if not name.startswith(expected_prefixes)] == []
    assert bool(actual) == bool(expected_prefixes)


def test_every_stage_has_a_description_and_outputs_that_dvc_never_deletes(stages):
    for name, stage in stages.items():
        assert stage.desc, name
        assert all(output.persist and not output.use_cache for output in stage.outs), name


def test_no_stage_writes_into_the_package(stages):
    outputs = [output.def_path for stage in stages.values() for output in stage.outs]
    assert [path for path in outputs if is_covered(path, ["refsep"])] == []


def test_dry_run_metrics_and_plots_work_in_a_fresh_clone(clone, monkeypatch):
    monkeypatch.chdir(clone)
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    with Repo() as repo:
        assert "download@bsds300" in [stage.name for stage in repo.reproduce(dry=True)]
        (headlines,) = repo.metrics.show()[""]["data"].values()
        assert 3 <= len(headlines["data"]) <= 8
        sources = repo.plots.show()["workspace"]["sources"]["data"]
        assert len(sources) == 4
        assert all(source.get("data") for source in sources.values())


def test_the_quick_profile_overrides_only_existing_parameters():
    full = read_params(ROOT / "params.yaml")
    small = quick.apply_overrides(full, full["quick"])
    assert small["mixtures"]["paper"]["count"] < full["mixtures"]["paper"]["count"] == 8000
    assert small["mixtures"]["paper"]["seed"] == full["mixtures"]["paper"]["seed"]
    with pytest.raises(InputError, match="quick.mixtures.paper.cuont"):
        quick.apply_overrides(full, {"mixtures": {"paper": {"cuont": 1}}})


def test_the_quick_profile_does_not_change_the_full_results(write_params):
    write_params(size=8000, quick={"size": 2})
    for directory in ("results", ".dvc"):
        Path(directory).mkdir()
    Path(".dvcignore").touch()
    Path(".dvc/config").write_text("[core]\ncheck_update = false\n")
    Path("results/size").write_text("8000")
    stage = {"cmd": "echo ${size} > results/size", "outs": ["results/size"]}
    Path("dvc.yaml").write_text(json.dumps({"stages": {"measure": stage}}))
    quick.main()
    assert Path("build/quick/results/size").read_text().strip() == "2"
    assert Path("results/size").read_text() == "8000"
    assert not Path("dvc.lock").exists()
