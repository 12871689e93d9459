"""The names and numbers that the paper gives."""

METHOD_NAMES = {"lw": "LW", "gmm-f": "GMM-F", "gmm-c": "GMM-C", "learned": "learned"}

STRONG_PIXELS = 0.10
TEXTURED_PHOTOS = 0.30
BEST_OF_100_DB = {50: 36.7, 200: 36.2}  # By the prior's number of components.
GMM_C_OVER_LW_DB = {22: 3.3, 8: 4.6}  # By the spacing of the annotations.
FROM_PRIOR_DB = 2.5
FROM_ANNOTATION_DB = 1.6
