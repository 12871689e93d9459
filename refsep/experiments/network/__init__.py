"""Entry points for training the networks."""
