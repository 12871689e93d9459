"""The picture that is shown and saved."""

from collections.abc import Iterable, Sequence

import numpy as np

from refsep.guided.annotations import Annotation, get_exposure_stops
from refsep.numerics.resampling import make_row_slices
from refsep.utils.parallel import thread_map

KNEE = 0.5  # Brightened values above this are compressed.


def render_transmission(
    layers: Sequence[np.ndarray], annotations: Iterable[Annotation]
) -> np.ndarray:
    """Return the transmission of `layers`, multiplied by the last `Exposure` among `annotations`.

    Highlights are rolled off, so that white stays white and no two brightnesses below it merge.
    Without an exposure the result equals the transmission.
    """
    transmission, gain = layers[0], 2.0 ** get_exposure_stops(list(annotations))
    if gain <= 1:
        return transmission if gain == 1 else transmission * gain
    rendered = np.empty_like(transmission)
    white = (gain - KNEE) / (1 - KNEE)

    def render_rows(rows: slice) -> None:
        values = gain * transmission[rows]
        excess = np.maximum(values - KNEE, 0) / (1 - KNEE)
        # Reinhard's extended operator: slope 1 at the knee, and `white` maps to 1.
        compressed = excess * (1 + excess / white**2) / (1 + excess)
        rendered[rows] = np.minimum(values, KNEE) + (1 - KNEE) * compressed

    thread_map(render_rows, make_row_slices(*transmission.shape[:2]))
    return rendered
