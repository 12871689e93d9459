"""Typed, validated sections of `params.yaml`."""

import functools
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from ruamel.yaml import YAML, YAMLError

from refsep.utils.errors import InputError

PARAMS_PATH = Path("params.yaml")


class Config(BaseModel):
    """Base class of a section. Unknown keys and values of another type are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def load_config[T](key: str, config_type: type[T], path: Path = PARAMS_PATH) -> T:
    """Return the value at the dotted `key`, such as `"users.paper"`, as a `config_type`."""
    value: Any = read_params(path)
    for part in key.split("."):
        if not isinstance(value, dict) or part not in value:
            raise InputError(f"{path}: {key}: the key is missing")
        value = value[part]
    try:
        # Strict validation accepts a list as a tuple only in JSON mode.
        return TypeAdapter(config_type).validate_json(json.dumps(value, default=str), strict=True)
    except ValidationError as error:
        messages = (_format_error(key, details) for details in error.errors())
        raise InputError(f"{path}: {'; '.join(messages)}") from None


def read_params(path: Path = PARAMS_PATH) -> Any:
    """Parse `path` as YAML 1.2, like DVC. The result is cached: do not mutate it."""
    try:
        return _parse_yaml(path.read_bytes())
    except (OSError, YAMLError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


@functools.lru_cache(maxsize=4)
def _parse_yaml(content: bytes) -> Any:
    return YAML(typ="safe").load(content)


def _format_error(key: str, details: Any) -> str:
    message = f"{'.'.join(map(str, (key, *details['loc'])))}: {details['msg']}"
    return message if details["type"] == "missing" else f"{message}, got {details['input']!r}"
