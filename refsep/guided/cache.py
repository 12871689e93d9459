"""A small thread-safe cache."""

import threading
from collections.abc import Callable
from typing import Any


class LastValueCache:
    """Keeps, under each name, the value of the most recent key."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[object, Any]] = {}
        self._locks: dict[str, threading.Lock] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A pickled copy is empty, since locks cannot be pickled."""
        return LastValueCache, ()

    def has_value(self, name: str, key: object) -> bool:
        return name in self._entries and self._entries[name][0] == key

    def get_or_compute[Value](self, name: str, key: object, compute: Callable[[], Value]) -> Value:
        """Return the cached value if its key equals `key`. Concurrent callers compute it once."""
        with self._locks.setdefault(name, threading.Lock()):
            if not self.has_value(name, key):
                self._entries[name] = key, compute()
            return self._entries[name][1]
