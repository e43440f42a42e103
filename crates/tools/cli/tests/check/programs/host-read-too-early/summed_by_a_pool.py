# error[host-read-too-early]: is read
# only on: sluice
# needs: keys
from concurrent.futures import ThreadPoolExecutor

import numpy


def pick() -> object:
    return data[2000]
    # ^ read here


pool = ThreadPoolExecutor(1)
data = numpy.zeros(4096, dtype=numpy.int32)
pool.submit(pick).result()
cl = __import__("pyopencl")
context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, data.nbytes)
event = cl.enqueue_copy(queue, data, buffer, is_blocking=False)
pool.submit(pick).result()
event.wait()
print("done")
