"""The learned method and suggested locations, measured by the protocol of Springer and Weiss."""
