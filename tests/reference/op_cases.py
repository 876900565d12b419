"""Ops, layers and optimisers in PyTorch, under the names that the C++ tests use. All is float64."""

import json
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from models import build

Tensors = dict[str, torch.Tensor]
Table = dict[str, tuple[Callable[..., torch.Tensor], list[torch.Tensor]]]


def real(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.float64)


def positive(*shape: int) -> torch.Tensor:
    return real(*shape).abs() + 0.5


def labels(classes: int, *shape: int) -> torch.Tensor:
    return torch.randint(classes, shape)


def pooling_rows(rank: int) -> Table:
    """The pooling layers of one rank."""
    shape = (1, 2, *[4, 4, 6][-rank:])
    samples = torch.tensor([[[0.1, 0.6, 0.3], [0.8, 0.4, 0.9]]], dtype=torch.float64)[..., :rank].contiguous()

    def op(name: str) -> Any:
        return getattr(F, f"{name}{rank}d")

    functions: dict[str, Callable[..., torch.Tensor]] = {
        "max_pool": lambda a: op("max_pool")(a, 3, 2, 1),
        "avg_pool": lambda a: op("avg_pool")(a, 3, 2, 1, count_include_pad=False),
        "lp_pool": lambda a: op("lp_pool")(a, 1.5, 3, 2),
        "adaptive_max_pool": lambda a: op("adaptive_max_pool")(a, 3),
        "adaptive_avg_pool": lambda a: op("adaptive_avg_pool")(a, 3),
        "max_unpool": lambda a: op("max_unpool")(*op("max_pool")(a * a, 2, return_indices=True), 2),
    }
    if rank > 1:
        functions["fractional_max_pool"] = lambda a: op("fractional_max_pool")(a, 2, 2, _random_samples=samples)
    return {f"{name}{rank}d": (function, [positive(*shape)]) for name, function in functions.items()}


def op_table() -> Table:
    class_weight = torch.tensor([0.5, 2, 1, 3], dtype=torch.float64)
    return {
        "add": (lambda a, b: a + b, [real(2, 1, 5), real(3, 1)]),
        "sub": (lambda a, b: a - b, [real(5), real(2, 3, 5)]),
        "mul": (lambda a, b: a * b, [real(2, 3, 19), real(3, 1)]),
        "div": (lambda a, b: a / b, [real(3, 1), positive(3, 19)]),
        "numbers": (lambda a: (2 - a) * 0.5 + 3 / a, [positive(4, 3)]),
        "neg": (torch.neg, [real(19)]),
        "abs": (torch.abs, [real(19)]),
        "sqrt": (torch.sqrt, [positive(19)]),
        "exp": (torch.exp, [real(19)]),
        "log": (torch.log, [positive(19)]),
        "relu": (torch.relu, [real(3, 19)]),
        "sum": (torch.sum, [real(3, 4, 5)]),
        "sum axes": (lambda a: a.sum((0, -1), keepdim=True), [real(3, 4, 5)]),
        "mean axis": (lambda a: a.mean(1), [real(3, 4, 5)]),
        "argmax": (lambda a: a.argmax(1), [real(3, 4, 5)]),
        "argmax all": (torch.argmax, [real(3, 4, 5)]),
        "reshape": (lambda a: a.permute(2, 0, 1).reshape(5, -1, 2), [real(3, 4, 5)]),
        "flatten": (lambda a: a.transpose(0, 2).flatten(1), [real(3, 4, 5)]),
        "squeeze": (lambda a: a.squeeze(1).unsqueeze(-1), [real(3, 1, 5)]),
        "slice": (lambda a: a[:, 1:-1:2], [real(3, 8, 2)]),
        "expand": (lambda a: a.expand(2, 3, 4), [real(3, 1)]),
        "copies": (torch.clone, [real(2, 3, 4)]),
        "cat": (lambda a, b: torch.cat([a, b, a], 1), [real(2, 3, 4), real(2, 1, 4)]),
        "stack": (lambda a, b: torch.stack([a, b], -1), [real(2, 3), real(2, 3)]),
        "matmul": (torch.matmul, [real(5, 7), real(7, 9)]),
        "matmul batched": (torch.matmul, [real(2, 1, 3, 4), real(3, 4, 5)]),
        "matmul vectors": (lambda a, b, c: a @ b @ c, [real(4), real(2, 4, 5), real(5)]),
        "linear": (F.linear, [real(2, 3, 7), real(5, 7), real(5)]),
        "conv1d": (lambda x, w, b: F.conv1d(x, w, b, 3, 2, 2), [real(2, 3, 14), real(4, 3, 3), real(4)]),
        "conv2d": (
            lambda x, w, b: F.conv2d(x, w, b, (2, 1), (1, 2), (1, 2), 2),
            [real(2, 4, 6, 5), real(6, 2, 3, 2), real(6)],
        ),
        "conv2d same": (lambda x, w: F.conv2d(x, w, padding="same"), [real(2, 5, 4), real(3, 2, 2, 3)]),
        "conv3d": (lambda x, w: F.conv3d(x, w, None, (1, 2, 3), 1), [real(1, 2, 3, 4, 5), real(2, 2, 1, 2, 3)]),
        "batch_norm": (lambda x, w, b: F.batch_norm(x, None, None, w, b, True), [real(4, 3, 5), real(3), real(3)]),
        "batch_norm relu": (
            lambda x, w, b: F.batch_norm(x, None, None, w, b, True).relu(),
            [real(6, 9), real(9), real(9)],
        ),
        "batch_norm eval": (
            lambda x, w, b: F.batch_norm(x, class_weight - 1, class_weight, w, b),
            [real(2, 4, 3, 2), real(4), real(4)],
        ),
        "softmax": (lambda a: a.softmax(1), [real(2, 5, 3)]),
        "log_softmax": (lambda a: (a * 50).log_softmax(-1), [real(3, 11)]),
        "cross_entropy": (F.cross_entropy, [real(6, 4), labels(4, 6)]),
        "cross_entropy one": (F.cross_entropy, [real(4), labels(4)]),
        "cross_entropy options": (
            lambda x, t: F.cross_entropy(x, t, class_weight, ignore_index=2, label_smoothing=0.1),
            [real(2, 4, 3, 2), labels(4, 2, 3, 2)],
        ),
        "cross_entropy none": (
            lambda x, t: F.cross_entropy(x, t, ignore_index=0, reduction="none", label_smoothing=0.2),
            [real(2, 4, 3), labels(4, 2, 3)],
        ),
        "pow": (torch.pow, [positive(3, 19), real(19)]),
        "pow numbers": (lambda a: a**2 + a**3 + 2**a + a**0, [real(19)]),
        "clamp": (lambda a: a.clamp(-0.5, 0.7), [real(3, 19)]),
        "extremes": (lambda a, b: a.maximum(b) * a.minimum(b * 2), [real(3, 19), real(19)]),
        "comparisons": (
            lambda a, b: torch.stack([a == b, a != b, a < b, a <= b, a > b, a >= b]),
            [labels(3, 4, 5), labels(3, 5)],
        ),
        "where": (lambda a, b: torch.where(a > 0, b, a * 3), [real(3, 19), real(3, 1)]),
        "erf": (torch.erf, [real(19)]),
        "logsigmoid": (lambda a: F.logsigmoid(a * 100), [real(19)]),
        "var": (lambda a: a.var((0, 2), keepdim=True) + a.var(correction=0), [real(3, 4, 5)]),
        "amax": (lambda a: a.amax((0, 2), True) + a.max(), [real(3, 4, 19)]),
        "max": (lambda a: a.max(1).values * a.max(1).indices, [real(3, 4, 5)]),
        "topk": (lambda a: a.topk(3, 1).values + a.topk(3, 1, False).indices, [real(2, 7, 3)]),
        "select": (lambda a: a[-1].select(1, 2), [real(3, 4, 5)]),
        "flip": (lambda a: a.flip(0, -1), [real(3, 4, 5)]),
        "gather": (lambda a, i: a.gather(1, i), [real(3, 4, 5), labels(4, 2, 6, 5)]),
        "index_select": (lambda a, i: a.index_select(-2, i), [real(3, 4, 5), labels(4, 7)]),
        "pad constant": (lambda a: F.pad(a, (1, 2, -1, 3), value=7), [real(2, 3, 4, 5)]),
        "pad reflect": (lambda a: F.pad(a, (4, 2, -1, 3), "reflect"), [real(2, 3, 4, 5)]),
        "pad replicate": (lambda a: F.pad(a, (6, 0, 1, 2), "replicate"), [real(2, 3, 4, 5)]),
        "windows2d": (
            lambda a: F.unfold(a, (3, 2), (1, 2), (1, 0), (2, 1)).view(2, 3, 6, 3, 4).movedim(2, -1),
            [real(2, 3, 5, 6)],
        ),
        "windows1d": (lambda a: a.unfold(-1, 3, 2), [real(2, 9)]),
        "windows3d": (lambda a: a.unfold(2, 1, 1).unfold(3, 2, 2).unfold(4, 3, 3).flatten(-3), [real(1, 2, 2, 5, 6)]),
        "mse_loss": (F.mse_loss, [real(3, 5), real(3, 5)]),
        "l1_loss sum": (lambda a, b: F.l1_loss(a, b, reduction="sum"), [real(3, 5), real(3, 5)]),
        "bce": (lambda a, b: F.binary_cross_entropy_with_logits(a * 50, b.sigmoid()), [real(3, 4), real(3, 4)]),
        "bce options": (
            lambda a, t: F.binary_cross_entropy_with_logits(
                a, t.double(), class_weight, reduction="none", pos_weight=class_weight + 1
            ),
            [real(3, 4), labels(2, 3, 4)],
        ),
        "nll_loss sum": (lambda x, t: F.nll_loss(x, t, class_weight, reduction="sum"), [real(6, 4), labels(4, 6)]),
        "sign": (lambda a: a.sign() * a, [real(19)]),
        "log1p": (torch.log1p, [positive(19)]),
        "tanh": (torch.tanh, [real(19)]),
        "sigmoid": (torch.sigmoid, [real(19)]),
        "silu": (F.silu, [real(2, 3, 7)]),
        "leaky_relu": (lambda a: F.leaky_relu(a, 0.2), [real(19)]),
        "gelu": (lambda a: F.gelu(a) + F.gelu(a, approximate="tanh"), [real(19)]),
        "group_norm": (lambda x, w, b: F.group_norm(x, 2, w, b), [real(2, 4, 3), real(4), real(4)]),
        "embedding": (lambda w, i: F.embedding(i, w), [real(5, 3), labels(5, 2, 4)]),
        "interpolate": (
            lambda a: F.interpolate(a, (5, 3), mode="bilinear") * F.interpolate(a, (5, 3)),
            [real(1, 2, 3, 4)],
        ),
        "conv2d relu": (lambda x, w, b: F.conv2d(x, w, b).relu(), [real(2, 2, 4, 4), real(3, 2, 3, 3), real(3)]),
        "in place": (lambda a, b: (a * 2).add_(b).mul_(a).sub_(1).div_(b), [real(3, 4), positive(4)]),
        "lp_pool2d odd": (lambda a: F.lp_pool2d(a, 3, 3, 2, ceil_mode=True), [positive(1, 2, 6, 5)]),
        "lp_pool2d square": (lambda a: F.lp_pool2d(a, 2, 2), [real(1, 2, 4, 5)]),
    } | {name: row for rank in (1, 2, 3) for name, row in pooling_rows(rank).items()}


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
    seconds = torch.autograd.grad(firsts, [*wanted.values(), seed], directions, materialize_grads=True)
    result = {f"{name}/v{key}": v for key, v in zip(wanted, directions, strict=True)}
    return result | {f"{name}/dd{key}": second for key, second in zip([*wanted, "grad"], seconds, strict=True)}


def ops() -> Tensors:
    torch.manual_seed(0)
    result: Tensors = {}
    for name, (function, inputs) in op_table().items():
        leaves = {f"x{i}": x.requires_grad_(x.is_floating_point()) for i, x in enumerate(inputs)}
        result |= with_gradients(name, function(*inputs), leaves)
        if f"{name}/grad" in result:
            result |= second_derivatives(name, function(*inputs), leaves, result[f"{name}/grad"])
    return result


LAYERS: list[tuple[Any, list[int]]] = [
    ({"type": "Linear", "in_features": 5, "out_features": 3, "bias": False}, [4, 5]),
    ({"type": "Conv1d", "in_channels": 4, "out_channels": 4, "kernel_size": 3, "groups": 4}, [2, 4, 7]),
    ({"type": "Conv2d", "in_channels": 2, "out_channels": 3, "kernel_size": [3, 2], "padding": "valid"}, [2, 2, 5, 4]),
    ({"type": "Conv3d", "in_channels": 1, "out_channels": 2, "kernel_size": 2, "dilation": 2}, [1, 1, 3, 4, 5]),
    ({"type": "BatchNorm1d", "num_features": 3, "momentum": None}, [5, 3]),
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
]


def layers() -> tuple[Tensors, dict[str, str]]:
    """Each layer's state, one pass in training mode, the state after it, and a pass in eval mode."""
    torch.manual_seed(0)
    result: Tensors = {}
    for number, (spec, shape) in enumerate(LAYERS):
        layer = build(spec).double()
        for parameter in layer.parameters():
            parameter.detach().normal_()
        result |= {f"{number}/before/{key}": value.clone() for key, value in layer.state_dict().items()}
        x = labels(5, *shape) if spec["type"] == "Embedding" else real(*shape).requires_grad_()
        result |= with_gradients(str(number), layer(x), {"x": x, **dict(layer.named_parameters())})
        result |= {f"{number}/after/{key}": value for key, value in layer.state_dict().items()}
        result[f"{number}/eval"] = layer.eval()(x)
    return result, {str(number): json.dumps(spec) for number, (spec, _) in enumerate(LAYERS)}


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
