"""Data sets, metrics, and simulated cameras and users."""
