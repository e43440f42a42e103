# A program in which `sluice check` must find no mistake. The checker watches the target of a
# non-blocking read by protecting its page. Meanwhile this program uses timers, threads with small
# stacks and subprocesses.
#
# For the test runner: `only on` names the one driver to test.

# only on: sluice
import faulthandler
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy
import pyopencl

faulthandler.enable()
ticks: list[int] = []
signal.signal(signal.SIGALRM, lambda *_: ticks.append(1))
threading.stack_size(64 << 10)
pool = ThreadPoolExecutor(2)
context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices())
queue = pyopencl.CommandQueue(context)
source = numpy.arange(16, dtype=numpy.int32)
flags = pyopencl.mem_flags.COPY_HOST_PTR
buffer = pyopencl.Buffer(context, flags, hostbuf=source)
signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
while len(ticks) < 20:
    data = numpy.zeros_like(source)
    event = pyopencl.enqueue_copy(queue, data, buffer, is_blocking=False)
    assert subprocess.check_output(["echo", "x"]) == b"x\n"
    assert pool.submit(source.sum).result() == 120
    event.wait()
    assert pool.submit(data.sum).result() == 120
signal.setitimer(signal.ITIMER_REAL, 0)
print("done")
