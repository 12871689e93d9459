"""List the committed results that have no recorded run of the present code; exit with 1 if any.

`dvc status` cannot tell: in a fresh clone it lists every download and intermediate file as
missing, and it does not propagate a change downstream.
"""

import functools
import subprocess
import sys
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from dvc.dependency import Dependency
from dvc.output import Output
from dvc.repo import Repo
from dvc.stage import PipelineStage


class Finding(NamedTuple):
    state: Literal["stale", "kept"]  # "kept": the stage last ran without its data set.
    paths: list[str]
    reasons: list[str]


def main() -> None:
    findings = collect_findings()
    for finding in findings:
        print(f"{finding.state}: {', '.join(finding.paths)}")
        print(*(f"    {reason}" for reason in finding.reasons), sep="\n")
    if any(finding.state == "stale" for finding in findings):
        sys.exit("Run `dvc repro` to bring the stale results up to date.")
    print("No other committed result is stale." if findings else "No committed result is stale.")


def collect_findings() -> list[Finding]:
    committed = set(subprocess.check_output(["git", "ls-files", "-z"], text=True).split("\0"))
    with Repo() as repo:
        outputs = list(repo.index.outs)

        @functools.cache
        def find_changes(stage: PipelineStage) -> list[str]:
            if not all(output.hash_info for output in stage.outs):
                return [f"dvc.lock records no run of {stage.name}"]
            changes = list(_find_output_changes(stage, committed))
            for dependency in stage.deps:
                sources = [output for output in outputs if _is_inside(output, dependency)]
                if any(find_changes(source.stage) for source in sources):
                    changes.append(f"{dependency.def_path} is stale")
                elif all(source.def_path in committed for source in sources):
                    changes += _find_input_changes(dependency)
                # An uncommitted file may be absent: dvc.lock has the hashes as written and as read.
                elif any(
                    source.def_path == dependency.def_path
                    and source.hash_info != dependency.hash_info
                    for source in sources
                ):
                    changes.append(f"{dependency.def_path} changed")
            return changes

        findings = (_classify(stage, find_changes(stage), committed) for stage in repo.index.stages)
        return [finding for finding in findings if finding.paths and finding.reasons]


def _is_inside(output: Output, dependency: Dependency) -> bool:
    return PurePosixPath(output.def_path).is_relative_to(dependency.def_path)


def _classify(stage: PipelineStage, changes: list[str], committed: set[str]) -> Finding:
    paths = [output.def_path for output in stage.outs if output.def_path in committed]
    if changes:
        return Finding("stale", paths, changes)
    empty = [each.def_path for each in stage.deps if each.meta and each.meta.nfiles == 0]
    return Finding("kept", paths, [f"not measured again, as {path} is empty" for path in empty])


def _find_output_changes(stage: PipelineStage, committed: set[str]) -> Iterator[str]:
    if stage.cmd_changed:
        yield f"the command of {stage.name} changed"
    for output in stage.outs:
        if output.def_path in committed and output.status():
            yield f"{output.def_path} is not what {stage.name} wrote"


def _find_input_changes(dependency: Dependency) -> Iterator[str]:
    for path, change in dependency.status().items():
        if isinstance(change, dict):
            yield from (f"the parameter {name} changed" for name in change)
        else:
            yield f"{path} changed"
