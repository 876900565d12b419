"""Ops and optimisers in PyTorch, under the names that the C++ tests use. All is float64."""

import zlib
from collections.abc import Callable
from typing import Any

import torch
from op_table import LARGE, MEDIUM, OPS, RANDOM, SMALL, Sizes

Tensors = dict[str, torch.Tensor]


def real(*shape: int) -> torch.Tensor:
    return torch.randn(shape).double()


def with_gradients(name: str, y: torch.Tensor, leaves: Tensors) -> Tensors:
    result = {f"{name}/y": y}
    if y.requires_grad:
        result[f"{name}/grad"] = real(*y.shape)
        y.backward(result[f"{name}/grad"])
    for key, leaf in leaves.items():
        result[f"{name}/{key}"] = leaf
        if leaf.grad is not None:
            result[f"{name}/d{key}"] = leaf.grad
    return result


def second_derivatives(name: str, y: torch.Tensor, leaves: Tensors, grad: torch.Tensor) -> Tensors:
    """The derivatives of sum(gradient * v), for each leaf and for the incoming gradient."""
    wanted = {key: leaf for key, leaf in leaves.items() if leaf.requires_grad}
    seed = grad.clone().requires_grad_()
    firsts = torch.autograd.grad(y, list(wanted.values()), seed, create_graph=True)
    directions = [real(*first.shape) for first in firsts]
    total = sum((first * v).sum() for first, v in zip(firsts, directions, strict=True)) + 0 * seed.sum()
    try:
        seconds = torch.autograd.grad(total, [*wanted.values(), seed], materialize_grads=True)
    except RuntimeError as error:
        if "not implemented" not in str(error):
            raise
        return {}  # Then only gradgradcheck holds tarn's to account.
    result = {f"{name}/v{key}": v for key, v in zip(wanted, directions, strict=True)}
    return result | {f"{name}/dd{key}": second for key, second in zip([*wanted, "grad"], seconds, strict=True)}


def ops(sizes: Sizes = SMALL, seed: int = 0) -> tuple[Tensors, dict[str, str]]:
    """Each row's results. The metadata describes its inputs at the other two sizes, if it can have them."""
    result: Tensors = {}
    metadata = {}
    for name, (function, wanted) in OPS.items():
        has_sizes = any(x.numbers(LARGE) != x.numbers(SMALL) for x in wanted)
        # A new row changes no other. One of fixed shape is a chosen case, and keeps its values under any seed.
        torch.manual_seed(seed * has_sizes + zlib.crc32(name.encode()))
        if has_sizes:
            for key, other in {"medium": MEDIUM, "large": LARGE}.items():
                metadata[f"{key}/{name}"] = ";".join(x.describe(other) for x in wanted)
        if RANDOM.match(name):
            continue
        inputs = [x.draw(sizes) for x in wanted]
        leaves = {f"x{i}": x.requires_grad_(x.is_floating_point()) for i, x in enumerate(inputs)}
        result |= with_gradients(name, function(*inputs), leaves)
        if f"{name}/grad" in result:
            result |= second_derivatives(name, function(*inputs), leaves, result[f"{name}/grad"])
    return {key: narrowed(value) for key, value in result.items()}, metadata


def narrowed(values: torch.Tensor) -> torch.Tensor:
    """As float32, if that loses nothing."""
    return values.float() if values.dtype == torch.float64 and torch.equal(values.float().double(), values) else values


def optimizers() -> Tensors:
    """The weights after each of 12 steps down the slope of sum(w^4) / 4."""
    optim, rates = torch.optim, torch.optim.lr_scheduler
    table: dict[str, tuple[Callable[..., Any], Callable[..., Any] | None]] = {
        "sgd": (lambda p: optim.SGD(p, 0.1), None),
        "sgd momentum": (lambda p: optim.SGD(p, 0.1, 0.9, 0.3, 0.01), None),
        "sgd nesterov": (lambda p: optim.SGD(p, 0.05, 0.8, nesterov=True), None),
        "adam": (lambda p: optim.Adam(p, 0.1, (0.8, 0.9), 1e-3, 0.1), None),
        "rmsprop": (optim.RMSprop, None),
        "rmsprop options": (lambda p: optim.RMSprop(p, 0.01, 0.9, 1e-3, 0.1, 0.5, True), None),
        "adadelta steps": (lambda p: optim.Adadelta(p, weight_decay=0.1), lambda o: rates.StepLR(o, 5, 0.7)),
        "cosine": (lambda p: optim.SGD(p, 0.1), lambda o: rates.CosineAnnealingLR(o, 10, 0.01)),
        "lambda": (lambda p: optim.SGD(p, 0.1), lambda o: rates.LambdaLR(o, lambda step: 1 / (1 + step))),
        "adamw": (optim.AdamW, None),
        "one cycle adamw": (optim.AdamW, lambda o: rates.OneCycleLR(o, 0.1, 12, pct_start=0.2)),
        "one cycle sgd": (optim.SGD, lambda o: rates.OneCycleLR(o, 0.1, 12)),
    }
    torch.manual_seed(0)
    result = {"start": real(19) / 2}
    for name, (make_optimizer, make_schedule) in table.items():
        w = result["start"].clone().requires_grad_()
        optimizer = make_optimizer([w])
        schedule = make_schedule(optimizer) if make_schedule else None
        path = []
        for _ in range(12):
            optimizer.zero_grad()
            (w**4 / 4).sum().backward()
            optimizer.step()
            if schedule:
                schedule.step()
            path.append(w.detach().clone())
        result[name] = torch.stack(path)
    return result
