"""Work from files to files, which the command line and the widgets share."""

import lazy_loader

# The names in __init__.pyi load on first use, so that each command imports only what it runs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
