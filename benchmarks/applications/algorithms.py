"""Applications that hash, sort and scan."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from inputs import noise, open_queue
from install import apt, pip, unpack
from measure import Run, T


def hashcat(run: Run) -> None:
    """hashcat's benchmark, checked by its self-test. A step is a fixed number of hashes.

    The cold time is that of the three whole commands, so it includes their tuning and measuring.
    """
    apt("libminizip1", "libxxhash0")
    root, home = unpack("hashcat", "hashcat", "hashcat-data"), Path("hashcat")
    if not home.exists():  # Away from /usr/bin, it keeps its kernels beside itself.
        home.mkdir()
        shutil.copy(root / "usr/bin/hashcat", home)
        for part in (root / "usr/share/hashcat").iterdir():
            (home / part.name).symlink_to(part)
    options = f"-b -D{run.pick(1, 2)} --force --machine-readable --backend-ignore-cuda --backend-ignore-hip"
    for case, mode, hashes in [("md5", 0, 1e8), ("sha256", 1400, 1e7), ("bcrypt", 3200, 100)]:
        with run.starting():
            done = subprocess.run(
                [home / "hashcat", f"-m{mode}", *options.split()],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                check=False,
            )
        rate = re.search(rf"^1:{mode}:.*:(\d+)$", done.stdout, re.MULTILINE)
        assert rate and done.returncode == 0, done.stdout + done.stderr
        seconds = hashes * run.pick(1, 100) / int(rate[1])
        run.report(case, seconds, "self-test failed" in done.stdout + done.stderr, 0)


def pyopencl(run: Run) -> None:
    """PyOpenCL's own algorithms."""
    pip()
    import numpy as np
    import pyopencl.array as cla
    from pyopencl.algorithm import RadixSort
    from pyopencl.clrandom import PhiloxGenerator

    reals = noise(1 << run.pick(23, 26))
    whole = (reals * run.pick(200, 25)).astype(np.int32)
    keys = (reals[: 1 << run.pick(19, 23)] * 2**31).astype(np.int32)
    with run.starting():
        queue = open_queue()
        on_reals, on_whole, on_keys = (
            cla.to_device(queue, array) for array in (reals, whole, keys)
        )
        out = cla.empty_like(on_reals)
        sort = RadixSort(queue.context, "int *keys", "keys[i]", ["keys"])
        generator = PhiloxGenerator(queue.context, seed=1)

    def done(result: T) -> T:
        queue.finish()
        return result

    def normals() -> Any:
        generator.fill_normal(out, queue=queue)
        return done(out)

    get = cla.Array.get
    run.compare(
        "dot",
        lambda: done(cla.dot(on_reals, on_reals)),
        get,
        lambda: (reals**2).sum(dtype=float),
        1e-3,
    )
    run.compare("scan", lambda: done(cla.cumsum(on_whole)), get, lambda: whole.cumsum(), 0)
    run.compare("sort", lambda: done(sort(on_keys)[0][0]), get, lambda: np.sort(keys), 0)
    run.case("normals", normals, lambda got: abs(got.get().std() - 1) + abs(got.get().mean()), 5e-3)
