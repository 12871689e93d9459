"""Separate a photo taken through glass into the scene and the reflection."""

import os

import lazy_loader

__version__ = "0.2.0"

# ONNX Runtime reads this once, when it is imported. Otherwise it stores a device identifier and
# uploads usage events (see Privacy.md in its package).
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# The names in __init__.pyi load on first use, so that `refsep --help` does not import NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
