"""Inference of the photo model: the encoder, the corrector and the refiner."""
