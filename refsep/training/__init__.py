"""Training of the networks. No other package imports PyTorch."""
