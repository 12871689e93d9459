"""Decoded photos and their separations, in one bounded cache for the whole process.

Nothing else keeps a decoded file, so annotators that were never closed hold no pixels.
"""

import threading
from collections.abc import Hashable
from typing import Any, NamedTuple

from refsep.guided.annotations import Annotation
from refsep.guided.photo import Photo
from refsep.guided.separation import Layers, separate
from refsep.utils.progress import Progress
from refsep.workflows import AnnotationStore

MAX_PHOTO_COUNT = 3
MAX_PIXEL_COUNT = 40_000_000  # The most recently used photo stays even if it is larger.


class SeparationParameters(NamedTuple):
    """Everything but the photo that determines a separation."""

    annotations: tuple[Annotation, ...]
    method: str
    reflection_share: float | None

    def get_options(self) -> dict[str, Any]:
        return {"method": self.method, "reflection_share": self.reflection_share}


class LoadedPhoto:
    def __init__(self, photo: Photo, store: AnnotationStore) -> None:
        self.photo, self.store = photo, store
        self._result: tuple[SeparationParameters, Layers] | None = None

    def compute_layers(self, parameters: SeparationParameters, progress: Progress) -> Layers:
        """Return the full-size separation, which is cached until `parameters` change."""
        result = self._result
        if result is None or result[0] != parameters:
            self._result = result = None  # Two full-size results may not fit in memory.
            options = parameters.get_options()
            layers = separate(self.photo, parameters.annotations, progress=progress, **options)
            self._result = result = parameters, layers
        return result[1]


_cache: dict[Hashable, LoadedPhoto] = {}  # The least recently used comes first.
_cache_lock = threading.Lock()


def get_cached_photo(key: Hashable) -> LoadedPhoto | None:
    with _cache_lock:
        if key in _cache:
            _cache[key] = _cache.pop(key)
        return _cache.get(key)


def cache_photo(key: Hashable, loaded: LoadedPhoto) -> None:
    with _cache_lock:
        _cache[key] = loaded
        while len(_cache) > MAX_PHOTO_COUNT or (
            len(_cache) > 1 and _count_cached_pixels() > MAX_PIXEL_COUNT
        ):
            del _cache[next(iter(_cache))]


def evict_photo(key: Hashable) -> None:
    with _cache_lock:
        _cache.pop(key, None)


def _count_cached_pixels() -> int:
    shapes = (loaded.photo.image.shape for loaded in _cache.values())
    return sum(shape[0] * shape[1] for shape in shapes)
