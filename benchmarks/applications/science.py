"""Applications from simulation, linear algebra and signal processing."""

import ctypes
from functools import partial
from pathlib import Path
from typing import Any

from inputs import blobs, noise, open_queue
from install import apt, pip
from measure import Array, Run, distance, reference


def clblast(run: Run) -> None:
    """Dense linear algebra, with the parameters that CLBlast picks for the device."""
    pip()
    apt("libclblast1")
    import numpy as np
    import pyopencl.array as cla

    library = ctypes.CDLL("libclblast.so.1")
    size, handle, row_major, plain = ctypes.c_size_t, ctypes.c_void_p, 101, 111
    with run.starting():
        queue = open_queue()

    def call(routine: str, out: Any, *arguments: Any) -> Any:
        status = getattr(library, f"CLBlast{routine}")(
            *arguments, ctypes.byref(handle(queue.int_ptr)), None
        )
        assert status == 0, f"{routine} gave {status}"
        queue.finish()
        return out

    def operand(array: Any, stride: int) -> tuple[Any, ...]:
        return handle(array.data.int_ptr), size(0), size(stride)

    for name, real, n in [
        ("Sgemm", ctypes.c_float, run.pick(1024, 4096)),
        ("Dgemm", ctypes.c_double, run.pick(768, 2048)),
    ]:
        a, b = (noise(n, n, seed=seed).astype(real) for seed in (1, 2))
        da, db, dc = (cla.to_device(queue, array) for array in (a, b, np.zeros_like(a)))
        step = partial(
            call,
            name,
            dc,
            row_major,
            plain,
            plain,
            *[size(n)] * 3,
            real(1),
            *operand(da, n),
            *operand(db, n),
            real(0),
            *operand(dc, n),
        )
        run.compare(name.lower(), step, cla.Array.get, partial(np.matmul, a, b), 1e-5)
    n = run.pick(4096, 8192)
    a, x = noise(n, n), noise(n)
    da, dx, dy = (cla.to_device(queue, array) for array in (a, x, np.zeros_like(x)))
    step = partial(
        call,
        "Sgemv",
        dy,
        row_major,
        plain,
        size(n),
        size(n),
        ctypes.c_float(1),
        *operand(da, n),
        *operand(dx, 1),
        ctypes.c_float(0),
        *operand(dy, 1),
    )
    run.compare("sgemv", step, cla.Array.get, lambda: a @ x, 1e-5)


def openmm(run: Run) -> None:
    """Molecular dynamics: two steps of 2,685 atoms of water, with particle mesh Ewald.

    The first forces are compared with those of OpenMM's Reference platform.
    """
    pip("openmm==8.6.1")
    import numpy as np
    import openmm as mm
    from openmm import app, unit

    water = app.PDBFile(str(Path(app.__file__).parent / "data/tip3p.pdb"))
    system = app.ForceField("tip3p.xml").createSystem(water.topology, app.PME, 0.9, app.HBonds)

    def context(platform: str) -> Any:
        made = mm.Context(
            system, mm.LangevinMiddleIntegrator(300, 1, 0.002), mm.Platform.getPlatform(platform)
        )
        made.setPositions(water.positions)
        return made

    def forces(of: Any) -> Array:
        return (
            of.getState(forces=True)
            .getForces(asNumpy=True)
            .value_in_unit_system(unit.md_unit_system)
        )

    with run.starting():
        device = context("OpenCL")
        first = forces(device)

    def step() -> float:
        device.getIntegrator().step(2)
        return float(device.getState(positions=True).getPositions(asNumpy=True)._value.sum())

    want = reference("openmm.water", lambda: forces(context("Reference")))
    run.case(
        "water_pme",
        step,
        lambda total: distance(first, want) if np.isfinite(total) else np.inf,
        1e-3,
    )


def pyfai(run: Run) -> None:
    """X-ray diffraction: azimuthal integration of a detector's frame, against pyFAI's own code."""
    pip("pyFAI==2026.9.0")
    import pyFAI

    geometry = {"detector": "Pilatus1M", "dist": 0.1, "poni1": 0.08, "poni2": 0.09}
    integrator = pyFAI.load(geometry | {"wavelength": 1e-10})
    frame = 100 * blobs(1043, 981) + 10 * noise(1043, 981)

    def integrate(how: Any, method: tuple[Any, ...]) -> Array:
        return how(method=method, unit="2th_deg").intensity

    rings = partial(integrator.integrate1d, frame, 1000)
    for case, how, method in [
        ("csr", rings, ("bbox", "csr")),
        ("lut", rings, ("bbox", "lut")),
        ("histogram", rings, ("no", "histogram")),
        ("sectors", partial(integrator.integrate2d, frame, 500, 90), ("bbox", "csr")),
        (
            "clipping",
            partial(integrator.sigma_clip, frame, 1000, error_model="azimuthal"),
            ("no", "csr"),
        ),
    ]:
        # This also makes the tables of the geometry, which are no work of the driver's.
        want = integrate(how, (*method, "cython"))
        step = partial(integrate, how, (*method, "opencl", (0, 0)))
        run.case(case, step, partial(distance, want=want), 1e-3)


def pyvkfft(run: Run) -> None:
    """Fourier transforms, whose kernels VkFFT generates for each size."""
    pip("pyvkfft==2025.1.1", VKFFT_BACKEND="opencl")
    import numpy as np
    import pyopencl.array as cla
    from pyvkfft.fft import fftn, rfftn

    with run.starting():
        queue = open_queue()

    def step(transform: Any, source: Any, out: Any, dimensions: int) -> Any:
        transform(source, out, ndim=dimensions, norm=1)
        queue.finish()
        return out

    for case, shape, dimensions, kind in [
        ("rows", run.pick((1024, 1024), (4096, 4096)), 1, np.complex64),
        ("prime", (run.pick(256, 8192), 1009), 1, np.complex64),
        ("plane", run.pick((1024, 1024), (4096, 4096)), 2, np.complex64),
        ("cube", run.pick((96, 96, 96), (240, 240, 240)), 3, np.complex64),
        ("doubles", run.pick((512, 512), (2048, 2048)), 2, np.complex128),
        ("real", run.pick((1024, 1024), (4096, 4096)), 2, np.float32),
    ]:
        data = (noise(*shape) - 0.5).astype(kind)
        ours, theirs = (rfftn, np.fft.rfftn) if case == "real" else (fftn, np.fft.fftn)
        want = partial(theirs, data, axes=range(-dimensions, 0))
        # The transform of real numbers keeps only half of its last axis.
        kept = (*shape[:-1], shape[-1] // 2 + 1) if case == "real" else shape
        zeros = np.zeros(kept, np.result_type(kind, np.complex64))
        source, out = cla.to_device(queue, data), cla.to_device(queue, zeros)
        run.compare(case, partial(step, ours, source, out, dimensions), cla.Array.get, want, 1e-4)
