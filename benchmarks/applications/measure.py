"""Times the cases of one application, and checks their results.

A *case* is one step that users repeat, such as a filter or a matrix product. Its *warm* time is the
median of its repeats. The application's *cold* time is the sum of opening the device, building, and
the first step of every case.
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from install import HOME

# A step is repeated for this long, and at least three times unless it is slow.
REPEAT_SECONDS = 0.4

T = TypeVar("T")
# NumPy exists only once an application has installed it, so each function imports it for itself.
Array = Any


class Run:
    """Prints a line `CASE SECONDS` for each case whose result is right."""

    def __init__(self, application: str) -> None:
        self.application, self.cold, self.failed = application, 0.0, False

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Count the block as part of the cold time."""
        start = time.perf_counter()
        yield
        self.cold += time.perf_counter() - start

    def report(self, case: str, seconds: float, error: float, allowed: float) -> None:
        name = f"{self.application}.{case}"
        if error <= allowed:
            print(f"{name} {seconds:.6g}", flush=True)
        else:
            self.failed = True
            print(f"`{name}` is off by {error:.3g}, and {allowed:g} is allowed", file=sys.stderr)

    def case(
        self, case: str, step: Callable[[], T], error: Callable[[T], float], allowed: float
    ) -> None:
        """Time `step`, which waits for the device, and judge its last result."""
        with self.starting():
            result = step()
        times: list[float] = []
        while sum(times) < REPEAT_SECONDS * (3 if len(times) < 3 else 1):
            start = time.perf_counter()
            result = step()
            times.append(time.perf_counter() - start)
        self.report(case, statistics.median(times), error(result), allowed)

    def compare(
        self,
        case: str,
        step: Callable[[], T],
        fetch: Callable[[T], Array],
        want: Callable[[], Array],
        allowed: float,
    ) -> None:
        """Time `step`, and compare what `fetch` reads of its result with what `want` computes."""
        name = f"{self.application}.{case}"
        self.case(case, step, lambda got: distance(fetch(got), reference(name, want)), allowed)


def reference(name: str, compute: Callable[[], Array]) -> Array:
    """Return a result made without OpenCL. It is kept, so delete it after changing its case."""
    import numpy as np

    file = HOME / "references" / f"{name}.npy"
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        np.save(file, compute())
    return np.load(file)


def distance(got: Array, want: Array) -> float:
    """Return the relative error, in the 2-norm."""
    import numpy as np

    if np.shape(got) != np.shape(want):
        return float("inf")
    want = np.asarray(want) * 1.0
    return float(np.linalg.norm((np.asarray(got) - want).ravel()) / np.linalg.norm(want.ravel()))
