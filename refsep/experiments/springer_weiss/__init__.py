"""The experiments of Springer and Weiss, "Reflection separation using guided annotation"."""
