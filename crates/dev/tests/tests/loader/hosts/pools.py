"""Pools of processes, started by a parent that has used OpenCL already."""

import multiprocessing
from collections.abc import Callable

import numpy
import pyopencl


class Doubler:
    """A kernel, and all that it takes."""

    def __init__(self) -> None:
        self.context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices())
        self.queue = pyopencl.CommandQueue(self.context)
        source = "kernel void run(global int *x, int n) { x[get_global_id(0)] = 2 * n; }"
        self.kernel = pyopencl.Program(self.context, source).build().run

    def double(self, number: int) -> int:
        values = numpy.zeros(1 << 16, numpy.int32)
        buffer = pyopencl.Buffer(self.context, pyopencl.mem_flags.WRITE_ONLY, values.nbytes)
        self.kernel(self.queue, values.shape, None, buffer, numpy.int32(number))
        pyopencl.enqueue_copy(self.queue, values, buffer)
        return int(values.min())


def afresh(number: int) -> int:
    return Doubler().double(number)


def inherited(number: int) -> int:
    return PARENTS.double(number)


def report(name: str, method: str, function: Callable[[int], int]) -> None:
    with multiprocessing.get_context(method).Pool(2) as pool:
        print(name, pool.map(function, range(4)), flush=True)


if __name__ == "__main__":
    PARENTS = Doubler()
    assert PARENTS.double(21) == 42
    report("fork", "fork", afresh)
    report("inherited", "fork", inherited)
    report("spawn", "spawn", afresh)
