"""Inference with the pretrained networks."""
