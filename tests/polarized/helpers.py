"""Simulated captures and error measures that the polarizer tests share."""

import numpy as np

PAPER = np.array([[0.7, 0.3], [0.4, 0.6]])
PHYSICAL = np.array([[0.5, 0.1], [0.5, 0.4]])
FOUR_ANGLES = np.array([[0.5, 0.3], [0.47, 0.45], [0.51, 0.22], [0.54, 0.07]])


def quantise(linear_values, exponent=1.0):
    return np.round(255 * np.clip(linear_values, 0, 1) ** exponent) / 255


def simulate_captures(mixing, layers, exponent=1.0):
    return quantise(np.tensordot(mixing, layers, 1), exponent)


def compute_error(layer, ground_truth):
    """RMS after a gain, which leaves a wrong sign, an offset or a cast in the error."""
    gain = abs(np.vdot(layer, ground_truth)) / np.vdot(layer, layer)
    return np.sqrt(np.mean((gain * layer - ground_truth) ** 2))


def normalise_columns(matrix):
    return matrix / np.linalg.norm(matrix, axis=0)
