# A faulty program, to test `sluice check`. A thread of a pool uses the target of a non-blocking
# read too early. The pool starts before OpenCL is loaded.
#
# For the test runner: `error` is the expected report; `^` marks the line above as a place that is
# reported; `needs: keys` asks for memory protection keys; `only on` names the one driver to test.

# error[host-read-too-early]: is read
# only on: sluice
# needs: keys
from concurrent.futures import ThreadPoolExecutor

import numpy


def pick() -> object:
    return data[2000]
    # ^ read here


# The first task starts the thread of the pool. Only then is PyOpenCL imported, by a call.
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
