"""Runs one application on the first device of the first platform. `compare.py` starts it.

Its arguments are the application's name, and `cpu` or `gpu`, which chooses the sizes.
"""

import sys
from collections.abc import Callable

from algorithms import hashcat, pyopencl
from imaging import ffmpeg, opencv, pyclesperanto
from learning import lightgbm, tinygrad
from measure import Run
from science import clblast, openmm, pyfai, pyvkfft

APPLICATIONS: dict[str, Callable[[Run], None]] = {
    application.__name__: application
    for field in [
        (hashcat, pyopencl),
        (ffmpeg, opencv, pyclesperanto),
        (lightgbm, tinygrad),
        (clblast, openmm, pyfai, pyvkfft),
    ]
    for application in field
}

if __name__ == "__main__":
    run = Run(*sys.argv[1:])
    try:
        APPLICATIONS[run.application](run)
    finally:
        run.judge()
    if not run.failed:
        run.report("cold", run.cold, 0, 0)
    sys.exit(run.failed)
