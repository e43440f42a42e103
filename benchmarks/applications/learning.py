"""Applications from machine learning."""

import os
from contextlib import nullcontext
from functools import partial
from typing import Any

from inputs import noise
from install import pip
from measure import Array, Run


def lightgbm(run: Run) -> None:
    """Gradient boosting with histograms on the device: one tree, against the CPU trainer's."""
    pip("lightgbm==4.7.0")
    import lightgbm as lgb
    import numpy as np

    x = noise(run.pick(100_000, 500_000), 28)
    y = np.sin(6 * x[:, 0]) + x[:, 1] * x[:, 2] + (x[:, 3] > 0.5)

    def booster(device: str) -> Any:
        options = {
            "device_type": device,
            "max_bin": 63,
            "num_leaves": 15,
            "num_threads": 1,
            "verbose": -1,
            "gpu_platform_id": 0,
            "gpu_device_id": 0,
            "objective": "regression",
        }
        data = lgb.Dataset(x, y, params=options).construct()
        with run.starting() if device == "gpu" else nullcontext():
            return lgb.Booster(options, data)

    def fit(model: Any) -> Array:
        while model.current_iteration() < 2:
            model.update()
        return model.predict(x[:5000], num_iteration=2)

    model = booster("gpu")
    run.compare("tree", model.update, lambda _: fit(model), lambda: fit(booster("cpu")), 1e-3)


def tinygrad(run: Run) -> None:
    """Layers of neural networks, whose kernels tinygrad generates, against NumPy and SciPy."""
    pip("tinygrad==0.14.0")
    os.environ["DEV"] = "CL"
    import numpy as np
    from numpy.lib.stride_tricks import sliding_window_view
    from scipy.special import softmax
    from tinygrad import Device, Tensor, TinyJit

    def convolution(x: Array, weights: Array) -> Array:
        padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
        windows = sliding_window_view(padded, (3, 3), axis=(2, 3))
        return np.einsum("nchwij,ocij->nohw", windows, weights, optimize=True)

    def attention(q: Array, k: Array, v: Array) -> Array:
        return softmax(q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1]), axis=-1) @ v

    def gelu_of_norm(x: Array) -> Array:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))

    def step(layer: Any, tensors: list[Any]) -> Any:
        out = layer(*tensors)
        Device["CL"].synchronize()
        return out

    side, rows = run.pick((768, 2048), (4096, 4096))
    images, channels = run.pick((4, 32), (32, 64))
    heads = run.pick((2, 8, 256, 64), (4, 16, 1024, 64))
    cases: list[tuple[str, list[tuple[int, ...]], Any, Any]] = [
        ("matmul", [(side, side)] * 2, Tensor.matmul, np.matmul),
        (
            "convolution",
            [(images, channels, 56, 56), (channels, channels, 3, 3)],
            partial(Tensor.conv2d, padding=1),
            convolution,
        ),
        ("attention", [heads] * 3, Tensor.scaled_dot_product_attention, attention),
        (
            "layer_norm",
            [run.pick((2048, 1024), (8192, 2048))],
            lambda x: x.layernorm().gelu(),
            gelu_of_norm,
        ),
        ("row_sums", [(rows, rows)], lambda x: x.sum(1), lambda x: x.sum(1)),
        ("column_sums", [(rows, rows)], lambda x: x.sum(0), lambda x: x.sum(0)),
    ]
    for case, shapes, ours, theirs in cases:
        arrays = [noise(*shape, seed=seed) for seed, shape in enumerate(shapes)]
        with run.starting():
            tensors = [Tensor(array).realize() for array in arrays]
        layer = TinyJit(lambda *inputs, ours=ours: ours(*inputs).realize())
        run.compare(
            case, partial(step, layer, tensors), Tensor.numpy, partial(theirs, *arrays), 1e-4
        )
