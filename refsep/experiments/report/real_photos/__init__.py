"""The report on real photos."""
