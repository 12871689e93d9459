"""`python time_sum.py MIXTURE.npz METHOD`: print the seconds and PSNR of one warm separation.

It uses only released names, so `PYTHONPATH` can select an earlier commit's package.
"""

import sys
import time

import numpy as np

import refsep


def main(path: str, method: str) -> None:
    arrays, prior_hash = dict(np.load(path)), refsep.load_prior().hash
    picks = [
        refsep.Pick(*location, *layers, 1.0, tuple(components), prior_hash)
        for location, layers, components in zip(
            arrays["locations"], arrays["layers"], arrays["components"], strict=True
        )
    ]
    options = {"method": method, "reflection_share": 0.5}
    corner = arrays["image"][:40, :40]
    refsep.separate(corner, [refsep.Stroke([(9, 9)], "reflection")], **options)
    start = time.perf_counter()
    layers = refsep.separate(arrays["image"], picks, **options)
    seconds = time.perf_counter() - start
    print(seconds, -10 * np.log10(np.var(layers.reflection - arrays["reflection"])))


if __name__ == "__main__":
    main(*sys.argv[1:])
