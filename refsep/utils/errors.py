"""The exception for invalid input."""


class InputError(ValueError):
    """Input that refsep cannot use. The message is one line and names the cause."""
