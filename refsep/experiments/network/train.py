"""`python -m refsep.experiments network.train NAME`: the stages of `training/dvc.yaml`."""

import logging
from importlib import import_module

from refsep.utils.errors import InputError

NETWORK_NAMES = ("sums", "photos")


def main(name: str, *arguments: str) -> None:
    if name not in NETWORK_NAMES:
        raise InputError(f"the network must be one of {', '.join(NETWORK_NAMES)}, got {name!r}")
    try:
        module = import_module(f"refsep.training.{name}.train")
    except ModuleNotFoundError as error:
        raise InputError(f"{error}: training needs the `train` extra") from None
    logging.basicConfig(format="%(message)s")
    logging.getLogger("refsep").setLevel(logging.INFO)
    module.main(*arguments)
