"""What Yamazaki, Chen and Xu (2006) state, what we aim for, and the names used for both."""

METHOD_NAMES = {
    "ica": "FastICA",
    "kica-kcca": "Kernel ICA (kcca)",
    "kica": "Kernel ICA (kgv)",
    "gradient": "Gradient (ours)",
}

# Equations 14 to 16, by our names for the two cameras.
MIXING = [[0.7, 0.3], [0.4, 0.6]]
ESTIMATES = {
    "linear": {"ica": [[0.71, 0.29], [0.38, 0.60]], "kica-kcca": [[0.70, 0.29], [0.39, 0.61]]},
    "camera": {"ica": [[0.80, 0.21], [0.31, 0.71]], "kica-kcca": [[0.72, 0.28], [0.37, 0.62]]},
}
ROUNDING = 0.005

# Section 4.2: RMS against a capture with the reflection polarized away.
WINDOW_RMS = {"ica": 0.0921, "kica": 0.0092}
GLARE_RMS = {"ica": 0.0137, "kica": 0.0028}

TARGET_MATRIX = 0.01
TARGET_MATRIX_90 = 0.08
TARGET_LAYERS = {"linear": 0.005, "camera": 0.004}
TARGET_OTHER_LAYERS = 0.008
TARGET_AMARI_RATIO = 0.6
TARGET_ALIGNMENT = 0.5
TARGET_SCENE_GAINS_DB = {"flower": 1.5, "flower_reflective": 5.0}
TARGET_DEGRADED_LAYERS = {"noise": 0.016, "jpeg": 0.022}
TARGET_NAMED = {"with": 0.98, "without": 0.9}
