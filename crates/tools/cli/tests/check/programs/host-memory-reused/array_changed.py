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
