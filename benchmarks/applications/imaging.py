"""Applications that process pictures and video."""

import os
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from inputs import blobs, noise, tiled
from install import apt, pip
from measure import Array, Run, distance, reference


def ffmpeg(run: Run) -> None:
    """Video filters on OpenCL images: the time between frames, against FFmpeg's own filters."""
    pip()
    apt("ffmpeg")
    import numpy as np

    def render(
        width: int, height: int, count: int, graph: str, *options: str
    ) -> tuple[list[float], Array]:
        """Return when each frame was ready, and the last one's luma without its border."""
        source = f"testsrc2=s={width}x{height},trim=end_frame=1,format=yuv420p,loop={count - 1}:1"
        graph += f",showinfo=checksum=0,select=eq(n\\,{count - 1})"
        command = ["ffmpeg", "-nostats", *options, "-f", "lavfi", "-i", source, "-vf", graph]
        command += ["-fps_mode", "passthrough", "-f", "rawvideo", "-y", "frame"]
        times, log, start = [], "", time.perf_counter()
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as child:
            for line in child.stderr or []:
                log += line
                if "showinfo" in line and " n:" in line:
                    times.append(time.perf_counter() - start)
        assert child.returncode == 0, log[-1500:]
        return times, np.fromfile("frame", np.uint8, width * height).reshape(height, width)[
            16:-16, 16:-16
        ]

    def first_frame(width: int, height: int, graph: str) -> Array:
        return render(width, height, 1, graph)[1]

    for case, shape, count, device, software, allowed in [
        ("nlmeans", (640, 360), 4, "nlmeans_opencl=s=10:p=7:r=5", "nlmeans=s=10:p=7:r=5", 2e-2),
        ("unsharp", (1920, 1080), 5, "unsharp_opencl", "unsharp", 2e-2),
        ("sobel", (1920, 1080), 5, "sobel_opencl", "sobel", 2e-2),
    ]:
        graph = f"hwupload,{device},hwdownload,format=yuv420p"
        options = "-init_hw_device opencl=cl:0.0 -filter_hw_device cl"
        times, got = render(*shape, count, graph, *options.split())
        want = reference(f"ffmpeg.{case}", partial(first_frame, *shape, software))
        run.cold += times[0]
        run.report(case, float(np.median(np.diff(times))), distance(got, want), allowed)


def opencv(run: Run) -> None:
    """Computer vision on UMats, 1080p for a CPU and 4K for a GPU, against OpenCV's own CPU code."""
    pip("opencv-python-headless==4.12.0.88")
    os.environ.update(OPENCV_OPENCL_DEVICE="::0", OPENCV_OPENCL_RAISE_ERROR="1")
    import cv2
    import numpy as np

    scale = run.pick(1, 2)
    height, width = 1080 * scale, 1920 * scale
    grey = (tiled(blobs(1080, 1920), scale) * 235 + noise(height, width) * 20).astype(np.uint8)
    data = {
        "grey": grey,
        "bgr": np.dstack([grey, grey[::-1], grey[:, ::-1]]),
        "f32": grey / np.float32(255),
        "before": grey[: height // 3, : width // 3].copy(),
        "after": grey[2 : height // 3 + 2, 3 : width // 3 + 3].copy(),
    }
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), 20, 0.9)
    with run.starting():
        assert cv2.ocl.useOpenCL(), "OpenCV did not take the device"
        umats = {name: cv2.UMat(array) for name, array in data.items()}
    cases: dict[str, tuple[Callable[[dict[str, Any]], Any], float]] = {
        "gaussian": (lambda d: cv2.GaussianBlur(d["bgr"], (11, 11), 3), 5e-3),
        "bilateral": (lambda d: cv2.bilateralFilter(d["grey"], 9, 30, 5), 5e-3),
        "warp": (lambda d: cv2.warpAffine(d["bgr"], turn, (width, height)), 5e-3),
        "lab": (lambda d: cv2.cvtColor(d["bgr"], cv2.COLOR_BGR2Lab), 5e-3),
        "canny": (lambda d: cv2.Canny(d["grey"], 40, 100), 5e-2),
        "harris": (lambda d: cv2.cornerHarris(d["f32"], 3, 3, 0.04), 1e-3),
        "farneback": (
            lambda d: cv2.calcOpticalFlowFarneback(
                d["before"], d["after"], None, 0.5, 3, 13, 3, 5, 1.1, 0
            ),
            5e-2,
        ),
    }

    def step(operation: Callable[[dict[str, Any]], Any]) -> Any:
        out = operation(umats)
        cv2.ocl.finish()
        return out

    for name, (operation, allowed) in cases.items():
        run.compare(
            name, partial(step, operation), lambda out: out.get(), partial(operation, data), allowed
        )


def pyclesperanto(run: Run) -> None:
    """Microscopy: filters and labelling of a stack and of one slice, against SciPy."""
    pip("pyclesperanto==0.25.1")
    import numpy as np
    import pyclesperanto as cle
    from scipy import ndimage

    scale = run.pick(1, 3)
    stack, plane = tiled(blobs(32, 256, 256), scale), tiled(blobs(1024, 1024), scale)
    mask = (plane > 0.6).astype(np.uint8)
    stack, plane = (smooth + noise(*smooth.shape) / 10 for smooth in (stack, plane))
    with run.starting():
        cle.select_device()
        cle.wait_for_kernel_to_finish(True)
        on_stack, on_plane, on_mask = (cle.push(array) for array in (stack, plane, mask))

    def areas(labels: Array) -> Array:
        """Give each pixel the area of its component, which does not depend on the numbering."""
        return np.bincount(labels.ravel())[labels] * (labels > 0)

    run.compare(
        "gaussian",
        lambda: cle.gaussian_blur(on_stack, sigma_x=2, sigma_y=2, sigma_z=2),
        cle.pull,
        lambda: ndimage.gaussian_filter(stack, 2, mode="nearest"),
        1e-3,
    )
    run.compare(
        "median",
        lambda: cle.median(on_plane, radius_x=1, radius_y=1),
        cle.pull,
        lambda: ndimage.median_filter(plane, 3, mode="nearest"),
        1e-6,
    )
    run.compare(
        "top_hat",
        lambda: cle.top_hat(on_plane, radius_x=5, radius_y=5),
        cle.pull,
        lambda: ndimage.white_tophat(plane, 11, mode="nearest"),
        1e-5,
    )
    run.compare(
        "projection", lambda: cle.maximum_z_projection(on_stack), cle.pull, lambda: stack.max(0), 0
    )
    run.compare(
        "labels",
        lambda: cle.connected_component_labeling(on_mask),
        lambda got: areas(cle.pull(got)),
        lambda: areas(ndimage.label(mask, np.ones((3, 3)))[0]),
        0,
    )
