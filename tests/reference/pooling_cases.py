"""Random pooling cases, with PyTorch's answers."""

import json
import math
import random
from collections.abc import Iterator
from typing import Any

import torch
from models import build

Tensors = dict[str, torch.Tensor]
FAMILIES = ["MaxPool", "AvgPool", "LPPool", "AdaptiveMaxPool", "AdaptiveAvgPool", "MaxUnpool", "FractionalMaxPool"]
LAYERS = [(family, rank) for family in FAMILIES for rank in (1, 2, 3) if (family, rank) != ("FractionalMaxPool", 1)]
# On both sides of each vector size, and of a block of four vectors.
EDGES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65]


def draw_shape(rng: random.Random, rank: int, budget: int, turn: int) -> list[int]:
    """Either the channels or the width is at a vector's edge, and the other sizes share what is left."""
    edge = EDGES[turn % len(EDGES)]
    while True:
        channels, sizes = rng.randint(1, 3), [rng.randint(1, rng.choice([4, 9, 40])) for _ in range(rank)]
        if turn // len(EDGES) % 2 == 0:
            channels = edge
        else:
            sizes[-1] = edge
        shape = [rng.choice([1, 1, 2, 3]), channels, *sizes]
        if math.prod(shape) <= max(budget, edge * 12) and (len(set(sizes)) == rank or rng.random() < 0.1):
            return shape


def draw_layer(rng: random.Random, family: str, shape: list[int]) -> dict[str, Any]:
    sizes = shape[2:]
    rank = len(sizes)
    spec: dict[str, Any] = {"type": f"{family}{rank}d"}
    if family.startswith("Adaptive"):
        choices = [
            [1, rng.randint(1, n), rng.randint(1, n), n + rng.randint(1, 2)] + [None] * (rank > 1) for n in sizes
        ]
        return spec | {"output_size": [rng.choice(options) for options in choices]}
    kernel = [rng.randint(1, min(n + 1, rng.choice([3, 4, 40]))) for n in sizes]
    spec["kernel_size"] = kernel
    if family == "FractionalMaxPool":
        if rng.random() < 0.5:
            spec["output_size"] = [rng.randint(1, max(n - k + 1, 1)) for n, k in zip(sizes, kernel, strict=True)]
        else:
            spec["output_ratio"] = [round(rng.uniform(0.3, 0.9), 2) for _ in sizes]
        unit = [[[rng.randrange(1024) / 1024 for _ in sizes] for _ in range(shape[1])] for _ in range(shape[0])]
        return spec | {"random_samples": unit}
    if rng.random() < 0.7:
        spec["stride"] = [rng.randint(1, 3) for _ in sizes]
    if family != "LPPool":
        spec["padding"] = [rng.randint(0, k // 2) for k in kernel]
    if family != "MaxUnpool":
        spec["ceil_mode"] = rng.random() < 0.5
    if family == "MaxPool":
        spec["dilation"] = [rng.choice([1, 1, 2, 3]) for _ in sizes]
    if family == "AvgPool":
        spec["count_include_pad"] = rng.random() < 0.5
        if rank > 1 and rng.random() < 0.2:
            spec["divisor_override"] = rng.choice([-2, 1, 7])
    if family == "LPPool":
        spec["norm_type"] = rng.choice([1, 2, 2, 3, 4, 1.2, 2.5, 0.5, -1, -2, "inf", "-inf"])
    return spec


def draw_input(rng: random.Random, spec: dict[str, Any], shape: list[int]) -> torch.Tensor:
    """Values that float16 holds exactly, so that files are small. Few levels give ties."""
    levels = rng.choice([2, 8, 512, 512])
    x = torch.randint(-levels, levels + 1, shape).float() * 4 / levels
    if "norm_type" in spec and spec["norm_type"] not in (2, 4, "inf", "-inf"):
        return x.abs() + 0.25  # Elsewhere PyTorch gives NaN, which other tests cover.
    if spec.get("norm_type") not in (2, 4) and rng.random() < 0.25:
        for special in (math.nan, math.inf, -math.inf, -math.inf):
            x[torch.rand(shape) < rng.choice([0, 0.05, 0.5])] = special
    return x


def has_empty_window(spec: dict[str, Any], sizes: list[int], outputs: list[int]) -> bool:
    kernel = spec["kernel_size"]
    axes = zip(sizes, outputs, kernel, spec.get("stride", kernel), spec["padding"], spec["dilation"], strict=True)
    return any(not any(0 <= o * s - p + j * d < n for j in range(k)) for n, m, k, s, p, d in axes for o in range(m))


def answer(spec: dict[str, Any], x: torch.Tensor) -> tuple[dict[str, Any], Tensors]:
    """Raises RuntimeError or ValueError where PyTorch refuses a case, or is no reference for it."""
    family, rank = spec["type"][:-2], int(spec["type"][-2])
    indices = None
    if family == "MaxUnpool":
        sizes = list(x.shape[-rank:])
        x, indices = build(spec | {"type": f"MaxPool{rank}d", "return_indices": True})(x)
        if (indices.flatten(-rank).sort().values.diff() == 0).any():
            raise ValueError("PyTorch's gradient is wrong for equal indices")
        y = build(spec)(x.requires_grad_(), indices, sizes)
        spec = spec | {"output_size": sizes}
    elif "Max" in family:
        y, indices = build(spec | {"return_indices": True})(x.requires_grad_())
        if family == "MaxPool" and has_empty_window(spec, list(x.shape[-rank:]), list(y.shape[-rank:])):
            raise ValueError("a window holds only padding")
    else:
        y = build(spec)(x.requires_grad_())
    if 0 in y.shape[-rank:]:
        raise ValueError("tarn refuses an output size of 0")
    grad = torch.randint(-64, 65, y.shape).float() / 32
    y.backward(grad)
    assert x.grad is not None
    if spec.get("norm_type") in (2, 4) and x.grad.isnan().any():
        raise ValueError("PyTorch's gradient is NaN")
    tensors = {"x": x.half(), "y": y, "grad": grad.half(), "dx": x.grad}
    if indices is not None:
        tensors["indices"] = indices.short()
    for key in ("y", "dx"):
        if torch.equal(tensors[key].half().float().nan_to_num(), tensors[key].nan_to_num()):
            tensors[key] = tensors[key].half()
    return spec, {key: value.detach().contiguous() for key, value in tensors.items()}


def cases(count: int, seed: int, budget: int) -> Iterator[tuple[str, Tensors]]:
    """Yields (the layer as JSON, its tensors). `budget` is about the most elements in an input."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    for number in range(count):
        family, rank = LAYERS[number % len(LAYERS)]
        turn = number // len(LAYERS)
        for attempt in range(100_000):
            shape = draw_shape(rng, rank, budget, turn + attempt // 200)
            if turn % 8 == 3:
                shape[0] = 1
            spec = draw_layer(rng, family, shape)
            x = draw_input(rng, spec, shape)
            if turn % 8 == 3:
                x = x[0]
            if turn % 32 == 7:
                x = x[:0]
                spec.pop("random_samples", None)
            try:
                spec, tensors = answer(spec, x)
            except (RuntimeError, ValueError):
                continue
            yield json.dumps(spec, separators=(",", ":")), tensors
            break
        else:
            raise RuntimeError(f"PyTorch refused every {family}{rank}d")
