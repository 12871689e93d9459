"""From an estimate at the working size to the full-resolution layers."""
