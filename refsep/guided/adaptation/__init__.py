"""Applying methods that separate a grey image to colour photos of any size."""
