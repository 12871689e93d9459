"""Training of the network for grey sums of two equally strong layers."""
