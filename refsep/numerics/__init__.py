"""Solvers and resampling, independent of reflections."""
