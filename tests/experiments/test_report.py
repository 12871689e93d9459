import base64
import json
import re
import sys
from pathlib import Path

import matplotlib
import pytest

from refsep.experiments import figure as figure_command
from refsep.experiments.inputs import build_missing_files
from refsep.experiments.report import page
from refsep.experiments.report.claims import render_claims
from refsep.experiments.report.figures import draw_figure, iterate_specs, save_figure
from refsep.experiments.sources import PACKAGE_DIRECTORY
from refsep.utils.errors import InputError

ROOT = PACKAGE_DIRECTORY.parent
PLOTS = {name: spec for name, spec in iterate_specs() if not spec.inputs}


def find_linked_figures(markdown):
    return set(re.findall(r"results/figures/(\w+)\.png", markdown))


def test_the_page_renders_the_committed_results_and_omits_photos(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert find_linked_figures(page.render_page(include_photos=False)) == set(PLOTS)
    assert find_linked_figures(page.render_page(include_photos=True)) == set(dict(iterate_specs()))


def test_render_claims_selects_a_group(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = render_claims("springer_weiss", "sparsity").splitlines()[2:]
    assert [row.split("|")[-2].strip() for row in rows] == ["yes", "**no**"]


@pytest.mark.usefixtures("write_params")
def test_the_html_report_embeds_figures_and_escapes_text():
    Path("results/figures").mkdir(parents=True)
    Path("results/figures/plot.png").write_bytes(b"pixels")
    html = page.convert_to_html("1 <b> 2\n\n![plot](../results/figures/plot.png)")
    assert f'src="data:image/png;base64,{base64.b64encode(b"pixels").decode()}"' in html
    assert "1 &lt;b&gt; 2" in html


@pytest.mark.parametrize("suffix", [".png", ".pdf", ".svg"])
def test_a_figure_has_the_same_bytes_with_any_matplotlibrc(tmp_path, suffix):
    user_rc = {"font.family": "serif", "lines.linewidth": 9, "savefig.bbox": "tight"}
    contents = []
    for rc in ({}, user_rc):
        with matplotlib.rc_context(rc):
            save_figure(draw_figure("figure5"), tmp_path / f"figure{suffix}", dpi=30)
        contents.append((tmp_path / f"figure{suffix}").read_bytes())
    assert contents[0] == contents[1]


@pytest.mark.parametrize("name", [name for name, spec in PLOTS.items() if spec.curves])
def test_selecting_curves_draws_fewer_lines(name):
    def count_lines(curves):
        return sum(len(axes.lines) for axes in draw_figure(name, curves=curves).axes)

    assert 0 < count_lines(PLOTS[name].curves[:1]) < count_lines(None)


def test_the_figure_command_writes_the_chosen_size_and_curves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    figure_command.main("figure6", "-o", "a.svg", "--size", "3", "2.5", "--curves", "lw", "gmm-c")
    svg = Path("a.svg").read_text()
    assert 'width="216pt" height="180pt"' in svg
    assert "<!-- GMM-C -->" in svg
    assert "GMM-F" not in svg


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["figure9"], "must be one of figure1"),
        (["figure6", "--curves", "gmm"], "curves of figure6 are: lw"),
        (["figure6", "--size", "0", "2"], "size must be"),
        (["figure6", "-o", "a.docx"], "suffix must be"),
    ],
)
def test_the_figure_command_rejects_invalid_arguments(tmp_path, monkeypatch, arguments, expected):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=expected):
        figure_command.main(*arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="the toy stages use POSIX quoting")
@pytest.mark.usefixtures("write_params")
def test_a_missing_input_is_built_after_its_download_without_a_lock_file():
    Path("copy_file.py").write_text("import shutil, sys; shutil.copy(*sys.argv[1:])")
    Path("data").mkdir()
    stages = {
        "download": {"cmd": "python copy_file.py params.yaml data/set", "outs": ["data/set"]},
        "example": {
            "cmd": "python copy_file.py data/set out",
            "deps": ["data/set"],
            "outs": ["out"],
        },
    }
    Path("dvc.yaml").write_text(json.dumps({"stages": stages}))
    build_missing_files([Path("out")])
    assert Path("out").read_text() == Path("params.yaml").read_text()
    assert not Path("dvc.lock").exists()
