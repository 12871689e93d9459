"""Errors, array checks, atomic files, threads and progress."""
