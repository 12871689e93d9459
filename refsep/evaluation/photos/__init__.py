"""Evaluation on real photos: their splits, metrics and simulated users."""
