"""Springer and Weiss's synthetic mixtures (section 7): sampling, storage and errors."""
