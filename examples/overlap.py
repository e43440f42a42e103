"""Transfers overlapped with kernels, to solve Kepler's equation for millions of moments.

The data goes through in chunks. With a queue each for uploads, kernels and downloads, one chunk
can be computed while the next goes up and the last comes down. Events keep each chunk in order.

    sluice run -- python3 overlap.py [NUMBERS_IN_A_CHUNK]
"""

import argparse
import time

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

CHUNKS = 16
BUFFERS = 3  # One for each stage.
ECCENTRICITY = np.float32(0.6)

SOURCE = """
// Replaces each mean anomaly M by the angle E for which M = E - e sin E, by Newton's method.
kernel void solve(global float *angles, float e) {
  float mean = angles[get_global_id(0)], angle = M_PI_F;
  for (int step = 0; step < 8; step++)
    angle -= (angle - e * sin(angle) - mean) / (1 - e * cos(angle));
  angles[get_global_id(0)] = angle;
}
"""


def solve(
    kernel: cl.Kernel, queues: list[cl.CommandQueue], means: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Sends each row of `means` through the three queues, and returns the solved rows."""
    upload, compute, download = queues
    angles = np.empty_like(means)
    flags = cl.mem_flags.READ_WRITE
    buffers = [cl.Buffer(upload.context, flags, means[0].nbytes) for _ in range(BUFFERS)]

    # Keep every transfer's event: when PyOpenCL drops one, it waits for the transfer to end.
    writes: list[cl.Event] = []
    reads: list[cl.Event] = []
    for chunk, (source, target) in enumerate(zip(means, angles)):
        buffer = buffers[chunk % BUFFERS]
        # The buffer is free once its previous chunk has come down.
        free = [reads[chunk - BUFFERS]] if chunk >= BUFFERS else []
        writes.append(cl.enqueue_copy(upload, buffer, source, is_blocking=False, wait_for=free))
        ran = kernel(compute, source.shape, None, buffer, ECCENTRICITY, wait_for=[writes[-1]])
        reads.append(cl.enqueue_copy(download, target, buffer, is_blocking=False, wait_for=[ran]))

    # Other drivers need a queue to be flushed before another can wait for its events.
    for queue in queues:
        queue.flush()
    cl.wait_for_events(reads)
    return angles


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("size", nargs="?", type=int, default=1 << 21, help="numbers in a chunk")
    size = parser.parse_args().size

    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    context = cl.Context([max(devices, key=lambda device: device.type & cl.device_type.GPU)])
    kernel = cl.Program(context, SOURCE).build().solve  # A failure raises the build log.
    queues = [cl.CommandQueue(context) for _ in range(3)]

    means = np.linspace(0, np.pi, CHUNKS * size, dtype=np.float32).reshape(CHUNKS, size)
    solve(kernel, queues, means[:BUFFERS])  # The first use of anything is slow, so is not timed.

    # A single queue runs its commands in order, so nothing overlaps.
    for name, chosen in ("one queue", queues[:1] * 3), ("three queues", queues):
        start = time.perf_counter()
        angles = solve(kernel, chosen, means)
        milliseconds = 1000 * (time.perf_counter() - start)
        error = np.abs(angles - ECCENTRICITY * np.sin(angles) - means).max()
        print(f"{name}: {milliseconds:.1f} ms, mean angle {angles.mean():.4f}, error {error:.0e}")


if __name__ == "__main__":
    main()
