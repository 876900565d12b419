"""tarn's JSON models as PyTorch modules."""

import functools
from pathlib import Path
from typing import Any

import torch
from torch import nn

MODELS = Path(__file__).resolve().parents[2] / "examples" / "models"
SAMPLE_SHAPES = {
    "lenet": [1, 28, 28],
    "poolnet": [1, 28, 28],
    "vgg": [1, 28, 28],
    "resnet8": [3, 32, 32],
    "signal1d": [1, 8000],
    "volume3d": [1, 24, 24, 24],
}


class Residual(nn.Module):
    def __init__(self, body: list[Any], shortcut: list[Any] | None = None) -> None:
        super().__init__()
        self.body = build(body)
        self.shortcut = build(shortcut or [])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x) + self.shortcut(x)


class Branches(nn.Module):
    """Concat, or without a `dim` Multiply."""

    def __init__(self, branches: list[Any], dim: int | None) -> None:
        super().__init__()
        self.branches = nn.ModuleList(map(build, branches))
        self.dim = dim

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        outputs = [branch(x) for branch in self.branches]
        return functools.reduce(torch.mul, outputs) if self.dim is None else torch.cat(outputs, self.dim)


class LayerNorm2d(nn.LayerNorm):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward(input.movedim(1, -1)).movedim(-1, 1)


class Method(nn.Module):
    """Permute or Select."""

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        super().__init__()
        self.name, self.arguments = name, arguments

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return getattr(x, self.name)(**self.arguments)


class PositionalEmbedding(nn.Module):
    def __init__(self, num_positions: int, embedding_dim: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.02 * torch.randn(num_positions, embedding_dim))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.weight[: x.shape[-2]]


class Whiten2d(nn.Module):
    def __init__(self, in_channels: int, kernel_size: int = 2, stride: int = 1) -> None:
        super().__init__()
        self.shape, self.stride = (-1, in_channels, kernel_size, kernel_size), stride
        self.filters: torch.Tensor | None = None

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        kernel = self.shape[-1]
        margins = [max(kernel - 1 - (size - 1) % self.stride, 0) for size in (x.shape[3], x.shape[2])]
        x = nn.functional.pad(x, [side for margin in margins for side in (margin // 2, -(-margin // 2))], "replicate")
        if self.filters is None:
            patches = nn.functional.unfold(x, kernel, stride=self.stride).transpose(0, 1).flatten(1)
            values, vectors = torch.linalg.eigh(patches @ patches.T / patches.shape[1])
            half = (vectors / (values + 5e-4 * values.mean()).sqrt()).T.reshape(self.shape)
            self.filters = torch.cat([half, -half])
        return nn.functional.conv2d(x, self.filters, stride=self.stride)


def build(spec: Any, dtype: torch.dtype = torch.float32) -> nn.Module:
    """`dtype` is that of a fractional layer's samples, which PyTorch wants to match the input's."""
    if isinstance(spec, list):
        return nn.Sequential(*(build(layer, dtype) for layer in spec))
    args = {key: value for key, value in spec.items() if key != "type"}
    if spec["type"] == "Residual":
        return Residual(**args)
    if spec["type"] in ("Concat", "Multiply"):
        return Branches(args["branches"], args.get("dim", 1) if spec["type"] == "Concat" else None)
    if spec["type"] == "LayerNorm2d":
        return LayerNorm2d(**args)
    if spec["type"] == "Whiten2d":
        return Whiten2d(**args)
    if spec["type"] in ("Permute", "Select"):
        return Method(spec["type"].lower(), args)
    if spec["type"] == "PositionalEmbedding":
        return PositionalEmbedding(**args)
    if spec["type"] in ("RNN", "GRU", "LSTM"):
        layer = getattr(nn, spec["type"])(**args)
        layer.register_forward_hook(lambda _layer, _inputs, result: result[0])  # The output, without the state.
        return layer
    if "norm_type" in args:
        args["norm_type"] = float(args["norm_type"])
    if spec["type"] == "LPPool1d" and isinstance(args["kernel_size"], list):
        args["kernel_size"] = args["kernel_size"][0]  # It takes no tuple.
    if "random_samples" in args:
        args["_random_samples"] = torch.tensor(args.pop("random_samples"), dtype=dtype)
    return getattr(nn, spec["type"])(**{k: tuple(v) if isinstance(v, list) else v for k, v in args.items()})
