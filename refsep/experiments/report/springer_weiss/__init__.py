"""The report on Springer and Weiss (2017)."""
