"""Times the cases of one application, and checks their results.

A *case* is one step that users repeat, such as a filter or a matrix product. Its *warm* time is the
median of its repeats. The application's *cold* time is the sum of opening the device, building, and
the first step of every case.

References are computed after the last case has been timed, side by side, since at a GPU's sizes they
take longer than all the rest.
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from install import HOME

# A step is repeated for this long, and five times unless that takes more than `SLOW_SECONDS`.
REPEAT_SECONDS = {"cpu": 0.4, "gpu": 0.1}
SLOW_SECONDS = 1.2

T = TypeVar("T")
# NumPy exists only once an application has installed it, so each function imports it for itself.
Array = Any


class Run:
    """Prints a line `CASE SECONDS` for each case whose result is right."""

    def __init__(self, application: str, device: str) -> None:
        self.application, self.device, self.cold, self.failed = application, device, 0.0, False
        # Each case that awaits its reference: its name, its time, what finds its error, and the
        # error that is allowed.
        self.unjudged: list[tuple[str, float, Callable[[], float], float]] = []

    def pick(self, cpu: T, gpu: T) -> T:
        """Return the size, or other choice, that suits the device."""
        return gpu if self.device == "gpu" else cpu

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

    def time(self, step: Callable[[], T]) -> tuple[float, T]:
        """Return the warm time of `step`, which waits for the device, and its last result."""
        with self.starting():
            result = step()
        times: list[float] = []
        while not is_enough(times, REPEAT_SECONDS[self.device]):
            start = time.perf_counter()
            result = step()
            times.append(time.perf_counter() - start)
        return statistics.median(times), result

    def case(
        self, case: str, step: Callable[[], T], error: Callable[[T], float], allowed: float
    ) -> None:
        """Time `step`, and judge its last result."""
        seconds, result = self.time(step)
        self.report(case, seconds, error(result), allowed)

    def compare(
        self,
        case: str,
        step: Callable[[], T],
        fetch: Callable[[T], Array],
        want: Callable[[], Array],
        allowed: float,
    ) -> None:
        """Time `step`, and compare what `fetch` reads of its result with what `want` computes."""
        seconds, result = self.time(step)
        got, name = fetch(result), f"{self.application}.{case}.{self.device}"
        self.unjudged.append((case, seconds, lambda: distance(got, reference(name, want)), allowed))

    def judge(self) -> None:
        """Report the cases of `compare`."""
        with ThreadPoolExecutor() as pool:
            errors = [pool.submit(error) for _, _, error, _ in self.unjudged]
        for (case, seconds, _, allowed), error in zip(self.unjudged, errors):
            self.report(case, seconds, error.result(), allowed)


def is_enough(times: list[float], seconds: float) -> bool:
    # The first repeats may still do one-off work, as when tinygrad records a step to replay it.
    return sum(times) >= (seconds if len(times) >= 5 else SLOW_SECONDS)


def reference(name: str, compute: Callable[[], Array]) -> Array:
    """Return a result made without OpenCL. It is kept, so delete it after changing its case."""
    import numpy as np

    file = HOME / "references" / f"{name}.npy"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, compute())
    return np.load(file)


def distance(got: Array, want: Array) -> float:
    """Return the relative error, in the 2-norm."""
    import numpy as np

    if np.shape(got) != np.shape(want):
        return float("inf")
    want = np.asarray(want) * 1.0
    return float(np.linalg.norm((np.asarray(got) - want).ravel()) / np.linalg.norm(want.ravel()))
