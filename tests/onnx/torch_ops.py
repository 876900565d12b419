"""The ops and layers of docs/pytorch.md, each as a function of images (N, 4, 6, 6). It is a part of check.py."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Function = Callable[[Tensor], Any]


class Model(nn.Module):
    """Several results become one row for each sample."""

    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        y = self.function(x)
        return y if isinstance(y, Tensor) else torch.cat([part.reshape(x.shape[0], -1).float() for part in y], 1)


class Each(nn.Module):
    """Layers side by side, on images with so many spatial axes."""

    def __init__(self, axes: int, *layers: nn.Module) -> None:
        super().__init__()
        self.sizes = {0: (144,), 1: (4, 36), 2: (4, 6, 6), 3: (2, 4, 3, 6)}[axes]
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor) -> list[Tensor]:
        return [layer(x.reshape(x.shape[0], *self.sizes)) for layer in self.layers]


def assigned(x: Tensor) -> Tensor:
    y = x.clone()
    y[:, :2] = y[:, :2].sigmoid()
    y[:, 3, 1:5:2] += 1
    y[..., 0] = 7
    return y


def assigned_where(x: Tensor) -> Tensor:
    y = x.clone()
    y[y < 0] = 0.5
    y[:, [0, 2]] = x[:, 1:3]
    return y


def unpooled(axes: int) -> Function:
    def function(x: Tensor) -> Any:
        x = x.reshape(-1, *{1: (4, 36), 2: (4, 6, 6), 3: (2, 2, 6, 6)}[axes])
        return getattr(F, f"max_unpool{axes}d")(*getattr(F, f"max_pool{axes}d")(x, 2, return_indices=True), 2)

    return function


def rows(x: Tensor) -> Tensor:
    return x.flatten(1)[:, :10]


def labels(x: Tensor) -> Tensor:
    return x.flatten(1)[:, 10:20].argmax(1)


def grid(x: Tensor, align: bool) -> Tensor:
    return F.affine_grid(x[:, 0, :2, :3], [x.shape[0], 4, 5, 3], align_corners=align)


def tensor_ops() -> dict[str, Function]:
    return {
        "filled": lambda x: [torch.zeros_like(x), torch.ones(x.shape), torch.full_like(x, 3) + x],
        "ranges": lambda x: x + torch.arange(x.shape[3]) + torch.linspace(0, 1, 6),
        "eye": lambda x: x + torch.eye(x.shape[3]),
        "one_hot": lambda x: F.one_hot(labels(x), 10),
        "random": lambda x: [torch.rand_like(x) < 1, torch.randn_like(x) < 99, torch.rand(x.shape) >= 0],
        "randn": lambda x: x + (torch.randn(6) < 99),
        "randint": lambda x: x + (torch.randint(2, 5, (6,)) > 1),
        "randperm": lambda x: x + torch.randperm(6).sum(),
        "multinomial": lambda x: torch.multinomial(F.one_hot(labels(x), 10).float(), 1),
        "indexing": lambda x: [x[:, 1], x[:, :, 1:5:2], x[:, -1, 2], x[:, [2, 0]], x[:, [0, 1], [2, 3]]],
        "assignment": assigned,
        "masked assignment": assigned_where,
        "views": lambda x: [x.flatten(1, 2), x.unflatten(1, (2, 2)), x.permute(0, 3, 1, 2), x.transpose(1, 2)],
        "squeeze": lambda x: [x[:, :1].squeeze(1), x.unsqueeze(2), x.select(2, 1)],
        "repeat": lambda x: [x.repeat(1, 2, 1, 2), x[:, :1].expand(-1, 3, -1, -1)],
        "to": lambda x: [x.double(), (x * 3).long(), x.bool(), x.contiguous(memory_format=torch.channels_last)],
        "arithmetic": lambda x: [x + 1, 2 - x, x * x, x / 3, x @ x, x > 0, x <= 0, x == x, x != 1],
        "logic": lambda x: [(x > 0) & (x < 1), (x > 1) | (x < 0), (x > 0) ^ (x > 1), ~(x > 0)],
        "logical": lambda x: [x.logical_and(x > 0), x.logical_or(x), x.logical_xor(x > 0), x.logical_not()],
        "isfinite": lambda x: [x.log().isnan(), (1 / x.relu()).isfinite()],
        "functions": lambda x: [f(x) for f in (torch.exp, torch.sin, torch.cos, torch.sign, torch.floor, torch.erf)],
        "roots": lambda x: [x.abs().log(), x.abs().log1p(), x.abs().sqrt(), x.round(), x.pow(3), x.abs().pow(x)],
        "expm1": torch.expm1,
        "clamp": lambda x: [x.clamp(0, 1), x.clamp_min(0), x.clamp_max(0), x.clamp(-x.abs() / 2, x * x)],
        "where": lambda x: [x.minimum(-x), x.maximum(-x), x.where(x > 0, 2), x.masked_fill(x > 0, 3), x.cumsum(2)],
        "sums": lambda x: [x.sum((2, 3), True), x.mean(1), x.amax((1, 2)), x.amin(3), x.logsumexp(1)],
        "extremes": lambda x: [*x.max(1), *x.min(2), x.argmax(3), x.argmin(1)],
        "any": lambda x: [(x > 1).any(1), (x > -1).all(2)],
        "whole": lambda x: x + x.sum() + x.max() + x.argmax() + x.std() + (x > 1).any(),
        "median": lambda x: x.median(1),
        "var": lambda x: [x.var(1, correction=0), x.std((2, 3))],
        "sort": lambda x: [*x.topk(2, 1), *x.sort(3)],
        "cat": lambda x: [torch.cat([x, -x], 2), torch.stack([x, -x], 1), *x.split(3, 1), *x.chunk(2, 2)],
        "flip": lambda x: [x.flip(1, 3), x.roll(2, 2), x.roll((1, -1), (1, 3))],
        "gather": lambda x: [x.gather(1, x.argmax(1, True)), x.index_select(2, torch.tensor([3, 0]))],
        "scatter_add": lambda x: x.scatter_add(1, x.argmax(1, True), x[:, :1]),
        "masked_select": lambda x: x + x.masked_select(x > 0).sum(),
        "norms": lambda x: [torch.linalg.vector_norm(x, p, 1) for p in (1, 2, 3, 0, torch.inf)],
        "normalize": lambda x: [F.normalize(x), F.cosine_similarity(x, x + 1)],
        "cdist": lambda x: torch.cdist(x[:, 0], x[:, 1]),
        "pad": lambda x: [F.pad(x, (1, 2, 0, 1), mode) for mode in ("constant", "reflect", "replicate")],
        "circular pad": lambda x: F.pad(x, (1, 2, 0, 1), "circular"),
        "nearest": lambda x: [F.interpolate(x, scale_factor=2), F.interpolate(x, (4, 9))],
        "bilinear": lambda x: [F.interpolate(x, (4, 9), mode="bilinear", align_corners=a) for a in (False, True)],
        "affine_grid": lambda x: [grid(x, False), grid(x, True)],
        "grid_sample": lambda x: [
            F.grid_sample(x, x[:, :2].permute(0, 2, 3, 1), mode, outside, False)
            for mode in ("bilinear", "nearest")
            for outside in ("zeros", "border", "reflection")
        ],
        "unfold": lambda x: F.unfold(x, (2, 3), padding=1, stride=2),
        "fold": lambda x: F.fold(x.reshape(-1, 12, 12), (3, 8), (2, 3), padding=1, stride=(1, 3)),
        "windows": lambda x: x.unfold(2, 3, 2),
        "pixel_shuffle": lambda x: [F.pixel_shuffle(x, 2), F.pixel_unshuffle(x, 2)],
    }


def layers() -> dict[str, Function]:
    plain = "ReLU ReLU6 LeakyReLU PReLU ELU GELU SiLU Mish Softplus Hardtanh Hardswish Hardsigmoid Tanh Sigmoid"
    table = nn.Embedding(10, 3).requires_grad_(False)
    cases: dict[str, Function] = {
        "activations": Each(2, *(getattr(nn, name)() for name in plain.split()), nn.Softmax(1), nn.LogSoftmax(2)),
        "Linear": Each(0, nn.Linear(144, 3), nn.BatchNorm1d(144), nn.Dropout(), nn.Identity()),
        "norms of groups": Each(2, nn.GroupNorm(2, 4), nn.LayerNorm([6, 6]), nn.LayerNorm(6, bias=False)),
        "Embedding": lambda x: table(x.argmax(1)),
    }
    for axes, channels in ((1, 4), (2, 4), (3, 2)):

        def layer(name: str, *arguments: Any, axes: int = axes, **options: Any) -> Any:
            return getattr(nn, f"{name}{axes}d")(*arguments, **options)

        convolutions = [layer("Conv", channels, 2, 3, padding=1, padding_mode=m) for m in ("zeros", "reflect")]
        norms = [layer("BatchNorm", channels), layer("InstanceNorm", channels), layer("Dropout")]
        pools = [layer("MaxPool", 2, ceil_mode=True), layer("AvgPool", 3, 2, 1), layer("AdaptiveAvgPool", 1)]
        cases |= {
            f"Conv{axes}d": Each(axes, *convolutions, layer("ConvTranspose", channels, 2, 3, 2), *norms),
            f"Pool{axes}d": Each(axes, *pools),
            f"LPPool{axes}d": Each(axes, layer("LPPool", 2, 2)),
            f"AdaptiveAvgPool{axes}d": Each(axes, layer("AdaptiveAvgPool", 5)),
            f"AdaptiveMaxPool{axes}d": Each(axes, layer("AdaptiveMaxPool", 1)),
            f"max_unpool{axes}d": unpooled(axes),
        }
    return cases


def losses() -> dict[str, Function]:
    def pair(loss: Any) -> Function:
        return lambda x: loss(x[:, 0].sigmoid(), x[:, 1].sigmoid(), reduction="none")

    names = "mse_loss l1_loss smooth_l1_loss binary_cross_entropy binary_cross_entropy_with_logits kl_div"
    return {name: pair(getattr(F, name)) for name in names.split()} | {
        "cross_entropy": lambda x: F.cross_entropy(rows(x), labels(x), reduction="none"),
        "weighted cross_entropy": lambda x: x + F.cross_entropy(x, x.argmin(1), torch.arange(4.0), ignore_index=2),
        "nll_loss": lambda x: x + F.nll_loss(rows(x), labels(x), reduction="sum"),
        "triplet_margin_loss": lambda x: F.triplet_margin_loss(x[:, 0, 0], x[:, 1, 0], x[:, 2, 0], reduction="none"),
    }


class Recurrent(nn.Module):
    """On 4 steps of 36 features. It gives the output and the last state."""

    def __init__(self, layer: nn.RNNBase) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> list[Tensor]:
        y, state = self.layer(x.flatten(2))
        return [y, *(part.transpose(0, 1) for part in ([state] if isinstance(state, Tensor) else state))]


def sequences() -> dict[str, Function]:
    deep: dict[str, Any] = {"num_layers": 2, "bidirectional": True, "batch_first": True}
    cells = [cell(6, 3).requires_grad_(False) for cell in (nn.RNNCell, nn.GRUCell, nn.LSTMCell)]
    heads = nn.MultiheadAttention(6, 2, batch_first=True, add_bias_kv=True).requires_grad_(False)
    encoder = nn.TransformerEncoderLayer(6, 3, 5, activation="gelu", batch_first=True).eval().requires_grad_(False)
    shown, attend = torch.ones(6, 6).tril(1).bool(), F.scaled_dot_product_attention
    return {
        "RNN": Recurrent(nn.RNN(36, 3, **deep)),
        "RNN with relu": Recurrent(nn.RNN(36, 3, nonlinearity="relu", bias=False, batch_first=True)),
        "GRU": Recurrent(nn.GRU(36, 3, **deep)),
        "LSTM": Recurrent(nn.LSTM(36, 3, **deep)),
        "cells": lambda x: [cells[0](x[:, 0, 0]), cells[1](x[:, 0, 0], x[:, 0, 1, :3]), *cells[2](x[:, 0, 0])],
        "MultiheadAttention": lambda x: heads(x[:, 0], x[:, 1], x[:, 2], x[:, 3, 0] > 0, attn_mask=~shown),
        "TransformerEncoderLayer": lambda x: encoder(x[:, 0], ~shown),
        "scaled_dot_product_attention": lambda x: [attend(x, x, x, shown), attend(x, x, x, is_causal=True, scale=0.3)],
        "einsum": lambda x: [torch.einsum("bcik,bcjk->bij", x, x), torch.einsum("...ii->...i", x)],
    }


def models() -> dict[str, nn.Module]:
    torch.manual_seed(0)
    functions = tensor_ops() | layers() | losses() | sequences()
    return {name: Model(function).eval() for name, function in functions.items()}
