"""The names of the unmixing methods, importable without NumPy."""

PUBLISHED_METHODS = ("ica", "kica")
METHODS = ("gradient", *PUBLISHED_METHODS)
DEFAULT_METHOD = "gradient"

CONTRASTS = ("kcca", "kgv")
DEFAULT_CONTRAST = "kgv"


def uses_encoded_values(method: str, linear: bool) -> bool:
    """Whether files go undecoded to this method: the published ones work on stored values."""
    return linear or method in PUBLISHED_METHODS
