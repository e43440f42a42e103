"""A wavy sphere, with a child kernel for each of its 57,344 vertices. It writes sphere.png.

Run it with: sluice run -- python3 sphere.py [WIDTH]
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
from PIL import Image

COLUMNS, ROWS = 256, 224
SMOOTHING = 2  # It is drawn this many times too large, then shrunk.


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("width", nargs="?", type=int, default=900, help="in pixels")
    size = SMOOTHING * parser.parse_args().width

    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    device = max(devices, key=lambda device: device.type & cl.device_type.GPU)
    context = cl.Context([device])
    source = Path(__file__).with_suffix(".cl").read_text()
    program = cl.Program(context, source).build("-cl-std=CL2.0")  # A failure raises the build log.

    # Kernels enqueue their children on a queue of their own. To Sluice its size is only a hint,
    # but other drivers refuse the children that do not fit.
    on = cl.command_queue_properties
    flags = on.ON_DEVICE | on.ON_DEVICE_DEFAULT | on.OUT_OF_ORDER_EXEC_MODE_ENABLE
    room = min(512 * COLUMNS * ROWS, device.queue_on_device_max_size)
    properties = [cl.queue_properties.PROPERTIES, flags, cl.queue_properties.SIZE, room]
    _device_queue = cl.CommandQueue(context, device, properties)  # It must outlive the launch.
    queue = cl.CommandQueue(context)

    pixels = np.zeros((size, size), np.uint64)
    refused = np.zeros(1, np.int32)
    copied = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    device_pixels = cl.Buffer(context, copied, hostbuf=pixels)
    device_refused = cl.Buffer(context, copied, hostbuf=refused)

    program.draw(queue, (COLUMNS, ROWS), None, device_pixels, np.int32(size), device_refused)
    # A launch is complete only when its children are, so these reads see all their work.
    cl.enqueue_copy(queue, pixels, device_pixels)
    cl.enqueue_copy(queue, refused, device_refused)
    if refused[0]:
        sys.exit(f"the device refused {refused[0]} children")

    colours = pixels.astype(np.uint32)  # The high half is the nearness.
    Image.frombytes("RGBA", (size, size), colours.tobytes()).reduce(SMOOTHING).save("sphere.png")
    print(f"wrote sphere.png: {COLUMNS * ROWS} vertices, each with a child")


if __name__ == "__main__":
    main()
