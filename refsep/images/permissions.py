"""Permissions that make an output no more accessible than its inputs."""

import functools
import operator
import stat
from contextlib import suppress
from pathlib import Path


def get_common_mode(inputs: list[Path]) -> int:
    """Return the permission bits that all `inputs` have."""
    return functools.reduce(operator.and_, (path.stat().st_mode for path in inputs), 0o777)


def restrict_group_permissions(output: Path, inputs: list[Path]) -> None:
    """If the group of `output` is not that of all `inputs`, limit it to the access of others."""
    status = output.stat()
    if any(path.stat().st_gid != status.st_gid for path in inputs):
        allowed_group_bits = (get_common_mode(inputs) & stat.S_IRWXO) << 3
        with suppress(OSError):  # Some file systems have no permission bits.
            output.chmod(stat.S_IMODE(status.st_mode) & (~stat.S_IRWXG | allowed_group_bits))
