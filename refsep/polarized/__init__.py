"""Separating captures taken through a polarizer at two or more angles."""

import lazy_loader

# Names load on first use, so that the command line can list the methods without NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"mosaic": ["split_mosaic"], "unmixing": ["Unmixing", "unmix"]}
)
