"""Stage and command: fill `data/<name>/` for a data set of the `data` section of `params.yaml`."""

import argparse

from refsep.evaluation.datasets import (
    DatasetUnavailableError,
    describe_missing_dataset,
    download_dataset,
    is_dataset_present,
)


def main(*arguments: str) -> None:
    parser = argparse.ArgumentParser(prog="python -m refsep.experiments download")
    parser.add_argument("name", help="a key of `data` in params.yaml")
    parser.add_argument("--optional", action="store_true", help="exit with 0 if it is unavailable")
    options = parser.parse_args(arguments)
    try:
        download_dataset(options.name)
    except DatasetUnavailableError as error:
        if not options.optional:
            raise
        print(f"warning: {error}")
        is_present(options.name)


def is_present(name: str) -> bool:
    """Return whether the data set `name` is present. If not, print how to get it."""
    if is_dataset_present(name):
        return True
    print(f"{describe_missing_dataset(name)} Until then, the results that need it stay unchanged.")
    return False
