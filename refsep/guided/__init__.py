"""Separating one photo, automatically or guided by annotations."""

import lazy_loader

# The command line imports `methods` for its help text, which must not load NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
