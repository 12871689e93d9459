"""The Gaussian-mixture prior over 8×8 patches, its training and the posterior of a sum."""
