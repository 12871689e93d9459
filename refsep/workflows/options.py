"""The options that the command line, the widgets and Python callers share."""

from dataclasses import dataclass

from refsep.guided.methods import DEFAULT_METHOD, validate_method, validate_reflection_share
from refsep.images import WriteOptions
from refsep.prior.mixture import Prior


@dataclass(frozen=True, kw_only=True)
class ExportOptions(WriteOptions):
    """Which layer files are written, and how. By default both are, in the photo's own format.

    `format`, `quality`, `bit_depth` and `keep_location` are those of `WriteOptions`.
    """

    scene_only: bool = False


@dataclass(frozen=True, kw_only=True)
class SeparationOptions:
    """The keyword arguments of `separate`, and `read_image`'s `linear`."""

    method: str = DEFAULT_METHOD
    reflection_share: float | None = None
    prior: Prior | None = None
    linear: bool = False

    def __post_init__(self) -> None:
        validate_method(self.method, has_prior=self.prior is not None)
        validate_reflection_share(self.reflection_share)


DEFAULT_EXPORT_OPTIONS = ExportOptions()
DEFAULT_SEPARATION_OPTIONS = SeparationOptions()
