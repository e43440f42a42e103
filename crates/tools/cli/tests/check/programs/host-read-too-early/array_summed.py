# A faulty program, to test `sluice check`. It sums the target of a non-blocking read before it
# waits for the read.
#
# For the test runner: `error` is the expected report; `^` marks the line above as a place that is
# reported; `only on` names the one driver to test.

# error[host-read-too-early]: is read
# only on: sluice
import numpy
import pyopencl

context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices())
queue = pyopencl.CommandQueue(context)
result = numpy.zeros(100_000, dtype=numpy.float32)
buffer = pyopencl.Buffer(context, pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=result)
event = pyopencl.enqueue_copy(queue, result, buffer, is_blocking=False)
print(result.sum())
# ^ read here
event.wait()
print("done")
