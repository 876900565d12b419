"""Layers that a user might invent, in PyTorch. invented.hpp has the same in tarn."""

from collections.abc import Callable

import torch
from torch import Tensor

TAPS, SPACE = (-2, -1), (2, 3)


def windows(x: Tensor, kernel: int, stride: int, padding: int = 0) -> Tensor:
    """A view, with the taps along the last two axes."""
    padded = torch.nn.functional.pad(x, [padding] * 4) if padding else x
    return padded.unfold(2, kernel, stride).unfold(3, kernel, stride)


def soft(x: Tensor, p: Tensor) -> Tensor:
    w = windows(x, 3, 2).flatten(-2)
    return (w.softmax(-1) * w).sum(-1)


def lip(x: Tensor, p: Tensor) -> Tensor:
    e = windows((p[0] * x).exp(), 3, 2)
    return (windows(x, 3, 2) * e).sum(TAPS) / e.sum(TAPS)


def mixed(x: Tensor, p: Tensor) -> Tensor:
    w, a = windows(x, 3, 2), p[0]
    return a * w.amax(TAPS) + (1 - a) * w.mean(TAPS)


def gated(x: Tensor, p: Tensor) -> Tensor:
    w = windows(x, 3, 2)
    a = (w * p.view(3, 3)).sum(TAPS).sigmoid()
    return a * w.amax(TAPS) + (1 - a) * w.mean(TAPS)


def log_sum_exp(x: Tensor, p: Tensor) -> Tensor:
    return (4 * windows(x, 2, 2)).exp().mean(TAPS).log() / 4


def detail(x: Tensor, p: Tensor) -> Tensor:
    v = windows(x, 2, 2)
    d = v - v.mean(TAPS, True)
    u = p[0] + (d * d + 1e-3).sqrt()
    return (u * v).sum(TAPS) / u.sum(TAPS)


def channel_norm(x: Tensor, p: Tensor) -> Tensor:
    return (x - x.mean(1, True)) / (x.var(1, keepdim=True) + 1e-5).sqrt()


def gate(x: Tensor, p: Tensor) -> Tensor:
    return x * (p[0] * x.mean(SPACE, True)).sigmoid()


def spread(x: Tensor, p: Tensor) -> Tensor:
    w = windows(x, 3, 2, 1)
    return w.mean(TAPS) + p[0] * (w.var(TAPS) + 1e-5).sqrt()


def dilation(x: Tensor, p: Tensor) -> Tensor:
    return (windows(x, 3, 1, 1) + p.view(3, 3)).amax(TAPS)


def above_mean(x: Tensor, p: Tensor) -> Tensor:
    v = windows(x, 2, 2)
    return torch.where(v > v.mean(TAPS, True), v, p[0] * v).mean(TAPS)


def neighbours(x: Tensor, p: Tensor) -> Tensor:
    w = windows(x, 3, 1, 1).flatten(-2)
    likeness = (w * x.unsqueeze(-1)).mean(1, True)
    return ((likeness + p).softmax(-1) * w).sum(-1)


def pixel_gate(x: Tensor, p: Tensor) -> Tensor:
    return x * (p[0] * x.amax(1, True) + p[1] * x.mean(1, True)).sigmoid()


def response_norm(x: Tensor, p: Tensor) -> Tensor:
    return torch.maximum(p[0] * x / ((x * x).mean(SPACE, True) + 1e-6).sqrt(), p[1])


def soft_plane(x: Tensor, p: Tensor) -> Tensor:
    pixels = x.flatten(2)
    return ((p[0] * pixels).softmax(-1) * pixels).sum(-1)


def smooth_max(x: Tensor, p: Tensor) -> Tensor:
    return (p[0] * windows(x, 3, 2)).logsumexp(TAPS) / p[0]


FORMULAS: list[Callable[[Tensor, Tensor], Tensor]] = [soft, lip, mixed, gated, log_sum_exp, detail, channel_norm, gate]
FORMULAS += [spread, dilation, above_mean, neighbours, pixel_gate, response_norm, soft_plane, smooth_max]
INVENTED = {formula.__name__: formula for formula in FORMULAS}
