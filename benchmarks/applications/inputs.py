"""What the applications are given: seeded data, and a queue."""

from typing import Any

from measure import Array, reference

# Intel's queues do not keep their context alive.
CONTEXTS: list[object] = []


def noise(*shape: int, seed: int = 1) -> Array:
    import numpy as np

    return np.random.default_rng(seed).random(shape, np.float32)


def blobs(*shape: int) -> Array:
    """Return a smooth random picture, from 0 to 1."""
    from scipy.ndimage import gaussian_filter

    def compute() -> Array:
        picture = gaussian_filter(noise(*shape), 6)
        return (picture - picture.min()) / (picture.max() - picture.min())

    return reference(f"blobs-{'x'.join(map(str, shape))}", compute)


def tiled(picture: Array, times: int) -> Array:
    """Repeat `picture` across and down, which is far quicker than making larger `blobs`."""
    import numpy as np

    return np.tile(picture, (times, times))


def open_queue() -> Any:
    import pyopencl as cl

    CONTEXTS.append(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
    return cl.CommandQueue(CONTEXTS[-1])
