# A faulty program, to test `sluice check`. It changes the source of a non-blocking write before it
# waits for the write.
#
# For the test runner: `error` is the expected report; `^` marks the line above as a place that is
# reported; `only on` names the one driver to test.

# error[host-memory-reused]: is changed
# only on: sluice
import numpy
import pyopencl

context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices())
queue = pyopencl.CommandQueue(context)
data = numpy.arange(16, dtype=numpy.int32)
buffer = pyopencl.Buffer(context, pyopencl.mem_flags.READ_WRITE, data.nbytes)
event = pyopencl.enqueue_copy(queue, buffer, data, is_blocking=False)
# ^ the write is enqueued here
data[5] = 0
# ^ changed here
event.wait()
print("done")
