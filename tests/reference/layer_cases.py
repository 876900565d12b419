"""JSON layers in PyTorch, in float64."""

import contextlib
import json
import random
from typing import Any

import torch
from models import build
from op_cases import Tensors, narrowed, real, with_gradients

POINTWISE = {"type": "Conv2d", "in_channels": 3, "out_channels": 3, "kernel_size": 1}
GATE = [{"type": "AdaptiveAvgPool2d", "output_size": 1}, POINTWISE, {"type": "Sigmoid"}]
LAYERS: list[tuple[Any, list[int]]] = [
    ({"type": "Linear", "in_features": 5, "out_features": 3, "bias": False}, [4, 5]),
    ({"type": "Conv1d", "in_channels": 4, "out_channels": 4, "kernel_size": 3, "groups": 4}, [2, 4, 7]),
    ({"type": "Conv2d", "in_channels": 2, "out_channels": 3, "kernel_size": [3, 2], "padding": "valid"}, [2, 2, 5, 4]),
    ({"type": "Conv3d", "in_channels": 1, "out_channels": 2, "kernel_size": 2, "dilation": 2}, [1, 1, 3, 4, 5]),
    ({"type": "BatchNorm1d", "num_features": 3, "momentum": None}, [5, 3]),
    ({"type": "BatchNorm2d", "num_features": 3, "bias": False}, [2, 3, 4, 2]),
    ({"type": "InstanceNorm1d", "num_features": 3, "affine": True, "bias": False}, [2, 3, 5]),
    ({"type": "GroupNorm", "num_groups": 2, "num_channels": 4, "bias": False}, [2, 4, 3]),
    ({"type": "BatchNorm2d", "num_features": 3, "affine": False, "eps": 0.1, "momentum": 0.3}, [2, 3, 4, 2]),
    ({"type": "BatchNorm3d", "num_features": 2, "track_running_stats": False}, [2, 2, 2, 3, 2]),
    ({"type": "LeakyReLU", "negative_slope": 0.2}, [3, 19]),
    ({"type": "GELU"}, [3, 19]),
    ({"type": "GELU", "approximate": "tanh"}, [3, 19]),
    ({"type": "SiLU"}, [3, 19]),
    ({"type": "Tanh"}, [3, 19]),
    ({"type": "Sigmoid"}, [3, 19]),
    ({"type": "Softmax", "dim": 0}, [3, 4]),
    ({"type": "LogSoftmax", "dim": -1}, [3, 4]),
    ({"type": "Identity"}, [3]),
    ({"type": "Dropout2d", "p": 0}, [1, 2, 2, 2]),
    ({"type": "GroupNorm", "num_groups": 2, "num_channels": 6}, [2, 6, 3, 2]),
    ({"type": "Embedding", "num_embeddings": 5, "embedding_dim": 3}, [2, 6]),
    ({"type": "Upsample", "scale_factor": 2}, [1, 2, 3, 4]),
    ({"type": "Upsample", "size": [7, 3]}, [1, 2, 3, 5]),
    ({"type": "Upsample", "scale_factor": [1.7, 2.5], "mode": "bilinear"}, [1, 2, 3, 5]),
    ({"type": "Upsample", "size": [7, 2], "mode": "bilinear", "align_corners": True}, [1, 2, 3, 5]),
    ({"type": "Upsample", "size": 4, "mode": "trilinear"}, [1, 1, 2, 3, 7]),
    ({"type": "Flatten", "start_dim": 0, "end_dim": 1}, [2, 3, 4]),
    ({"type": "Multiply", "branches": [{"type": "Identity"}, GATE]}, [2, 3, 2, 2]),
    ({"type": "Concat", "branches": [POINTWISE, [POINTWISE, {"type": "Mish"}], []]}, [2, 3, 2, 2]),
]


def random_conv(dice: random.Random, shape: list[int]) -> dict[str, Any]:
    rank = len(shape) - 2
    groups = dice.choice([g for g in (1, 1, 2, 3, shape[1]) if shape[1] % g == 0])

    def each(*choices: int) -> list[int]:
        return dice.choices(choices, k=rank)

    spec = {"in_channels": shape[1], "out_channels": groups * dice.randint(1, max(2, shape[1] // groups))}
    options = {"kernel_size": each(1, 2, 3, 3, 4), "stride": each(1, 1, 2, 3), "dilation": each(1, 1, 1, 2, 3)}
    common: dict[str, Any] = {"groups": groups, "padding": each(0, 1, 1, 2), "bias": dice.random() < 0.7}
    common = spec | options | common
    if dice.random() < 0.6:
        return {"type": f"ConvTranspose{rank}d", "output_padding": each(0, 0, 1, 2)} | common
    if dice.random() < 0.2:
        common |= {"padding": "same", "stride": 1}
    return {"type": f"Conv{rank}d", "padding_mode": dice.choice(["reflect", "replicate", "circular"])} | common


def random_layer(dice: random.Random, shape: list[int]) -> dict[str, Any]:
    rank, channels = len(shape) - 2, shape[1]

    def flag() -> bool:
        return dice.random() < 0.5

    if dice.random() < 0.3:
        return random_conv(dice, shape)
    moments = {"num_features": channels, "affine": flag(), "track_running_stats": flag(), "momentum": 0.3}
    affine = {"elementwise_affine": flag(), "bias": flag(), "eps": 0.01}
    linear = {"mode": ["linear", "bilinear", "trilinear"][rank - 1], "align_corners": flag()}
    choices: dict[str, dict[str, Any]] = {
        f"InstanceNorm{rank}d": moments,
        f"BatchNorm{rank}d": moments,
        "GroupNorm": {"num_groups": dice.choice([1, 2, 3, channels]), "num_channels": channels, "affine": flag()},
        "LayerNorm": affine | {"normalized_shape": shape[dice.randint(1, rank + 1) :]},
        "LayerNorm2d": affine | {"normalized_shape": channels},
        "PReLU": {"num_parameters": dice.choice([1, channels])},
        "ELU": {"alpha": dice.choice([1, 0.3])},
        "Hardtanh": {"min_val": -dice.random(), "max_val": dice.random()},
        "Softplus": {"beta": dice.choice([1, 3]), "threshold": dice.choice([20, 2])},
        dice.choice(["ReLU6", "Hardswish", "Mish"]): {},
        dice.choice(["Softmax", "LogSoftmax"]): {"dim": dice.randint(-1, rank + 1)},
        "PixelShuffle": {"upscale_factor": dice.randint(2, 3)},
        "PixelUnshuffle": {"downscale_factor": dice.randint(2, 3)},
        "Unflatten": {"dim": dice.randint(-1, 2), "unflattened_size": [2, -1]},
        f"Dropout{rank}d": {"p": 0},
        "Upsample": {"size": [dice.randint(1, 2 * size) for size in shape[2:]]} | (linear if flag() else {}),
    }
    kind = dice.choice(list(choices))
    return {"type": kind} | choices[kind]


def random_layers(count: int, dice: random.Random, scale: int) -> list[tuple[Any, list[int]]]:
    """Of those that PyTorch accepts, and whose results are not empty. Sizes grow with `scale`."""
    cases: list[tuple[Any, list[int]]] = []
    while len(cases) < count:
        rank = dice.randint(1, 3)
        sizes = [dice.randint(2, scale * [8, 4, 3][rank - 1]) for _ in range(rank)]
        shape = [dice.randint(1, 2), dice.randint(1, 4 * scale), *sizes]
        spec = random_layer(dice, shape)
        if "num_features" in spec and sizes == [2]:
            continue  # Two values normalise to -1 and 1, and all that is left of their gradient is rounding.
        with contextlib.suppress(RuntimeError, ValueError, AssertionError):
            y = build(spec)(torch.zeros(shape, requires_grad=True))
            y.sum().backward()
            if 0 < y.numel() <= 150 * scale**4:
                cases.append((spec, shape))
    return cases


def layers(count: int, seed: int, scale: int) -> tuple[Tensors, dict[str, str]]:
    """The listed layers and `count` random ones: each one's state, one pass in training mode, the state after it,
    and a pass in eval mode."""
    torch.manual_seed(seed)
    cases = LAYERS + random_layers(count, random.Random(seed), scale)
    result: Tensors = {}
    for number, (spec, shape) in enumerate(cases):
        layer = build(spec).double()
        for parameter in layer.parameters():
            parameter.detach().copy_(real(*parameter.shape))
        result |= {f"{number}/before/{key}": value.clone() for key, value in layer.state_dict().items()}
        x = torch.randint(5, shape) if spec["type"] == "Embedding" else real(*shape).requires_grad_()
        result |= with_gradients(str(number), layer(x), {"x": x, **dict(layer.named_parameters())})
        result |= {f"{number}/after/{key}": value for key, value in layer.state_dict().items()}
        result[f"{number}/eval"] = layer.eval()(x)
    result = {key: narrowed(value) for key, value in result.items()}
    return result, {str(number): json.dumps(spec) for number, (spec, _) in enumerate(cases)}
