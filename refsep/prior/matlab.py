"""Importing a prior in the layout of Springer and Weiss's `models/gmm.mat`.

The layout is the one that their code (github.com/ofersp/refsep) reads. This module has not been
tested against their file.
"""

from typing import BinaryIO

import numpy as np

from refsep.prior.mixture import Prior, check_component_count
from refsep.prior.patches import BASIS, PATCH_SIZE, PIXEL_COUNT
from refsep.utils.errors import InputError


def read_matlab_prior(file: BinaryIO) -> Prior:
    """Return the prior in the struct `gmm`, from its `mixweights` and `(64, 64, K)` `covs`.

    The components keep their order, and have zero mean as in the authors' code. A patch's mean is
    marginalised out.
    """
    from scipy.io import matlab  # Slow to import, and rarely needed.

    try:
        gmm = matlab.loadmat(file, variable_names=["gmm"], simplify_cells=True)["gmm"]
        weights = np.ravel(gmm["mixweights"]).astype(float)
        covariances = np.reshape(gmm["covs"], (PIXEL_COUNT, PIXEL_COUNT, len(weights)))
    except NotImplementedError:
        raise InputError("MATLAB format 7.3 is not supported: save the file with -v7") from None
    except matlab.MatReadError, LookupError, OSError, TypeError, ValueError:
        raise InputError(
            "expected a MATLAB struct gmm with mixweights (K) and covs (64×64×K)"
        ) from None
    check_component_count(len(weights))
    # MATLAB flattens a patch column by column.
    basis = BASIS.reshape(-1, PATCH_SIZE, PATCH_SIZE).mT.reshape(BASIS.shape)
    return Prior(weights, basis @ np.moveaxis(covariances, 2, 0) @ basis.T)
