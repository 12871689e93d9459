"""A photo together with the smaller copy that the methods work on."""

from numpy.typing import ArrayLike

from refsep.guided.annotations.grid import Grid
from refsep.guided.cache import LastValueCache
from refsep.numerics.resampling import downsample_image
from refsep.utils.arrays import MIN_SIDE, as_image, check_finite

WORKING_PIXELS = 640 * 480


class Photo:
    """An `image`, and its `working` copy, area-averaged by `factor` to at most `pixels` pixels.

    Passing one of these in place of an array lets calls share that copy and the `cache`, which
    holds the encoder's features and the last estimate. The image must not be modified meanwhile.
    """

    def __init__(self, image: ArrayLike, pixels: int = WORKING_PIXELS) -> None:
        self.image = as_image(image)
        rows, cols = self.image.shape[:2]
        self.factor = 1
        while (
            rows * cols > pixels * self.factor**2 and min(rows, cols) >= 2 * MIN_SIDE * self.factor
        ):
            self.factor *= 2
        self.working = downsample_image(self.image, self.factor)
        self.working_grid = Grid.from_factor(self.image.shape, self.factor)
        check_finite(self.working)
        self.cache = LastValueCache()


def as_photo(image: ArrayLike | Photo) -> Photo:
    return image if isinstance(image, Photo) else Photo(image)
