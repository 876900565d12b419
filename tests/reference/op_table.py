"""The twin of ../op_table.cpp in PyTorch, with each row's inputs.

A shape is written in numbers and the letters N, C, H and W, as in "N 9C HW". The tests make the letters small, and
`./run bench ops` times each row that has any at 32, 32, 28 and 28.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch.linalg import vector_norm

Sizes = dict[str, int]
SMALL = {"N": 2, "C": 4, "H": 3, "W": 5}
MEDIUM = {"N": 6, "C": 36, "H": 14, "W": 22}
LARGE = {"N": 32, "C": 32, "H": 28, "W": 28}


@dataclass
class Input:
    kind: str
    shape: str
    small: Sizes = field(default_factory=dict)  # In place of SMALL's.

    def numbers(self, sizes: Sizes) -> list[int]:
        known = sizes | self.small if sizes is SMALL else sizes
        factors = [re.findall(r"\d+|[A-Z]", word) for word in self.shape.split()]
        return [math.prod(known.get(factor) or int(factor) for factor in word) for word in factors]

    def describe(self, sizes: Sizes) -> str:
        return " ".join([self.kind, *map(str, self.numbers(sizes))])

    def draw(self, sizes: Sizes) -> torch.Tensor:
        """Values for a test. They are float64, but float32 holds them exactly."""
        shape = self.numbers(sizes)
        if self.kind == "labels":
            return torch.randint(shape[0], shape[1:])
        normal, unit = torch.randn(shape), torch.rand(shape) * 0.9 + 0.05
        kinds = {"real": normal, "wide": normal * 4, "positive": normal.abs() + 0.5, "unit": unit, "target": unit}
        return kinds[self.kind].double()


def real(shape: str, **small: int) -> Input:
    return Input("real", shape, small)


def positive(shape: str) -> Input:
    return Input("positive", shape)


def target(shape: str) -> Input:
    """In (0, 1). The benchmark asks for no gradient of it."""
    return Input("target", shape)


def labels(bound: str, shape: str, **small: int) -> Input:
    return Input("labels", f"{bound} {shape}", small)


def windows(x: torch.Tensor, kernel: int, stride: int) -> torch.Tensor:
    return x.unfold(2, kernel, stride).unfold(3, kernel, stride).flatten(-2)


def soft_pool(taps: torch.Tensor) -> torch.Tensor:
    return (taps.softmax(-1) * taps).sum(-1)


def blur_pool(x: torch.Tensor) -> torch.Tensor:
    blur = torch.tensor([[1, 2, 1], [2, 4, 2], [1, 2, 1]], dtype=x.dtype) / 16
    peaks = F.pad(F.max_pool2d(x, 2, 1), (1, 1, 1, 1), "reflect")
    return F.conv2d(peaks, blur.repeat(x.size(1), 1, 1, 1), stride=2, groups=x.size(1))


def hardsigmoid(x: torch.Tensor) -> torch.Tensor:
    """In float64 the formula, since PyTorch's gradient has 1 / 6 rounded to float32."""
    return F.relu6(x + 3) / 6 if x.dtype == torch.float64 else F.hardsigmoid(x)


def binary_cross_entropy(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """In float64 the formula, since PyTorch's second derivative adds 1e-12 to x."""
    if x.dtype == torch.float64:
        return -(y * x.log() + (1 - y) * (-x).log1p()).mean()
    return F.binary_cross_entropy(x, y)


Table = dict[str, tuple[Callable[..., Any], list[Input]]]
X, P, WIDE, TARGET = real("N C H W"), positive("N C H W"), Input("wide", "N C H W"), target("N C H W")
VOLUME = real("N C 2 H W", N=1)
FOUR = torch.tensor([0.5, 2, 1, 3], dtype=torch.float64)

# Rows whose results cannot be compared.
RANDOM = re.compile("dropout|stochastic|rand")


def pooling_rows(rank: int) -> Table:
    """The pooling layers of one rank."""
    shape = " ".join(["1", "2", *"446"[-rank:]])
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
    return {f"{name}{rank}d": (function, [positive(shape)]) for name, function in functions.items()}


OPS: Table = {
    # Arithmetic.
    "add": (lambda a, b: a + b, [X, X]),
    "add channels": (lambda a, b: a + b, [X, real("C 1 1")]),
    "add both ways": (lambda a, b: a + b, [real("2 1 5"), real("3 1")]),
    "sub": (lambda a, b: a - b, [X, X]),
    "sub from vector": (lambda a, b: a - b, [real("5"), real("2 3 5")]),
    "mul": (lambda a, b: a * b, [X, X]),
    "mul gate": (lambda a, b: a * b, [X, real("N C 1 1")]),
    "mul number": (lambda a: a * 0.3, [X]),
    "div": (lambda a, b: a / b, [X, positive("N 1 H W")]),
    "div numbers": (lambda a: (2 - a) * 0.5 + 3 / a, [positive("4 3")]),
    "div in place": (lambda a, b: (a * 2).add_(b).mul_(a).sub_(1).div_(b), [real("3 4"), positive("4")]),
    "pow": (lambda a, b: a**b, [P, X]),
    "pow 2": (lambda a: a**2, [X]),
    "pow 2.7": (lambda a: a**2.7, [P]),
    "pow numbers": (lambda a: a**3 + 2**a + a**0 + a**-1 + a**-2 + a**0.5 + a**-0.5, [positive("19")]),
    "pow of negatives": (lambda a: a**5 + a**4, [real("19")]),
    "clamp": (lambda a: a.clamp(0.2, 0.7), [X]),
    "clamp by tensors": (lambda a, b: a.clamp(-b, b), [real("3 19"), positive("19")]),
    "maximum": (lambda a, b: a.maximum(b), [X, X]),
    "minimum": (lambda a, b: a.minimum(b), [X, real("C 1 1")]),
    "compare": (lambda a, b: a < b, [X, X]),
    "compare integers": (
        lambda a, b: torch.stack([a == b, a != b, a < b, a <= b, a > b, a >= b]),
        [labels("3", "4 5"), labels("3", "5")],
    ),
    "where": (lambda a, b: torch.where(a > 0.5, a, b), [X, X]),
    "where broadcast": (lambda a, b: torch.where(a > 0, b, a * 3), [real("3 19"), real("3 1")]),
    "masked_fill": (lambda a: a.masked_fill(a > 0.5, -2), [X]),
    "logical": (lambda a, b: ((a > 0.2) & ~(b > 0.7)) | ((a > 0.9) ^ (b > 0.1)), [X, X]),
    "logical of numbers": (
        lambda a, b: torch.stack([a.logical_and(b), a.logical_or(b), a.logical_xor(b), a.logical_not()]),
        [labels("3", "19"), labels("3", "19")],
    ),
    "isnan": (lambda a: a.log().isnan(), [X]),
    "isfinite": (lambda a: a.log().isfinite(), [X]),
    # Functions of one tensor.
    "neg": (lambda a: -a, [X]),
    "abs": (lambda a: a.abs(), [X]),
    "sign": (lambda a: a.sign(), [X]),
    "floor": (lambda a: a.floor(), [WIDE]),
    "round": (lambda a: a.round(), [WIDE]),
    "sqrt": (lambda a: a.sqrt(), [P]),
    "exp": (lambda a: a.exp(), [X]),
    "expm1": (lambda a: a.expm1(), [X]),
    "log": (lambda a: a.log(), [P]),
    "log1p": (lambda a: a.log1p(), [P]),
    "sin": (lambda a: a.sin(), [WIDE]),
    "cos": (lambda a: a.cos(), [WIDE]),
    "erf": (lambda a: a.erf(), [X]),
    # Activations.
    "relu": (lambda a: a.relu(), [X]),
    "relu6": (lambda a: F.relu6(a), [WIDE]),
    "leaky_relu": (lambda a: F.leaky_relu(a, 0.2), [X]),
    "prelu": (lambda a, b: F.prelu(a, b), [X, real("C")]),
    "prelu of one slope": (lambda a, b: F.prelu(a, b), [real("19"), real("1")]),
    "elu": (lambda a: F.elu(a, 1.5), [X]),
    "hardtanh": (lambda a: F.hardtanh(a, -0.5, 0.7), [X]),
    "hardsigmoid": (hardsigmoid, [WIDE]),
    "hardswish": (lambda a: F.hardswish(a), [WIDE]),
    "tanh": (lambda a: a.tanh(), [X]),
    "sigmoid": (lambda a: a.sigmoid(), [X]),
    "logsigmoid": (lambda a: F.logsigmoid(a), [WIDE]),
    "logsigmoid far out": (lambda a: F.logsigmoid(a * 100) / 100, [real("19")]),
    "softplus": (lambda a: F.softplus(a, 2, 9), [WIDE]),
    "silu": (lambda a: F.silu(a), [WIDE]),
    "mish": (lambda a: F.mish(a), [WIDE]),
    "gelu": (lambda a: F.gelu(a), [X]),
    "gelu tanh": (lambda a: F.gelu(a, approximate="tanh"), [X]),
    "softmax": (lambda a: a.softmax(1), [X]),
    "softmax of 3": (lambda a: a.softmax(1), [real("N 3 2H 2W")]),
    "softmax last": (lambda a: a.softmax(-1), [X]),
    "softmax first": (lambda a: a.softmax(0), [X]),
    "log_softmax": (lambda a: a.log_softmax(1), [X]),
    "log_softmax far out": (lambda a: (a * 50).log_softmax(-1), [real("3 11")]),
    "dropout": (lambda a: F.dropout(a, 0.3), [X]),
    "dropout1d": (lambda a: F.dropout1d(a, 0.3), [real("N C HW")]),
    "dropout2d": (lambda a: F.dropout2d(a, 0.3), [X]),
    "dropout3d": (lambda a: F.dropout3d(a, 0.3), [VOLUME]),
    "stochastic_depth": (lambda a: a * a.new_empty(len(a), 1, 1, 1).bernoulli_(0.7).div_(0.7), [X]),
    # Reductions.
    "sum": (lambda a: a.sum(), [X]),
    "sum channels": (lambda a: a.sum(1), [X]),
    "sum outer axes": (lambda a: a.sum((0, -1), keepdim=True), [X]),
    "mean": (lambda a: a.mean((2, 3)), [X]),
    "var": (lambda a: a.var((0, 2, 3)), [X]),
    "var options": (lambda a: a.var((0, 2), keepdim=True) + a.var(correction=0), [real("3 4 5")]),
    "std": (lambda a: a.std(1), [X]),
    "logsumexp": (lambda a: a.logsumexp((2, 3)), [X]),
    "amax": (lambda a: a.amax(1), [X]),
    "amin": (lambda a: a.amin((2, 3), True), [X]),
    "max": (lambda a: a.max(1).values, [X]),
    "max of all": (lambda a: a.max(), [X]),
    "min": (lambda a: a.min(-1).values, [X]),
    "max positions": (lambda a: a.max(1).indices * 100 + a.min(1).indices * 10 + a.median(1).indices, [real("3 4 5")]),
    "argmax": (lambda a: a.argmax(1), [X]),
    "argmax of 2": (lambda a: a.argmax(1), [real("N 2 2H 2W")]),
    "argmax of all": (lambda a: a.argmax(), [X]),
    "argmin": (lambda a: a.argmin(2), [X]),
    "median": (lambda a: a.median(1).values, [X]),
    "median of all": (lambda a: a.median(), [X]),
    "any": (lambda a: (a > 0.9).any(1), [X]),
    "all": (lambda a: (a < 0.9).all((2, 3)), [X]),
    "cumsum": (lambda a: a.cumsum(1), [X]),
    "cumsum last": (lambda a: a.cumsum(-1), [X]),
    "topk": (lambda a: a.topk(3, 1).values, [X]),
    "topk positions": (lambda a: a.topk(3, 1).indices * 10 + a.topk(3, 1, False).indices, [real("2 7 3")]),
    "sort": (lambda a: a.sort(1).values, [X]),
    "sort long": (lambda a: a.flatten(2).sort(-1, True).values, [X]),
    "sort ties": (
        lambda a: a.sort(stable=True).indices * 100 + a.sort(descending=True, stable=True).indices,
        [labels("9", "2 70")],
    ),
    # Lengths and distances.
    "vector_norm": (lambda a: vector_norm(a, 2, 1), [X]),
    "vector_norm 3": (lambda a: vector_norm(a, 3, (2, 3)), [X]),
    "vector_norm orders": (
        lambda a: sum(vector_norm(a, p, 0) for p in (1, torch.inf, -torch.inf))
        + vector_norm(a, 0)
        + vector_norm(a, -1.5),
        [positive("3 5")],
    ),
    "normalize": (lambda a: F.normalize(a), [X]),
    "cosine_similarity": (lambda a, b: F.cosine_similarity(a, b), [X, X]),
    "cosine_similarity broadcast": (lambda a, b: F.cosine_similarity(a, b, -1), [real("3 1 5"), real("4 5")]),
    "cdist": (lambda a, b: torch.cdist(a, b), [real("HW 4C"), real("5N 4C")]),
    "cdist off centre": (lambda a, b: torch.cdist(a + 3, b + 3), [real("HW 4C"), real("5N 4C")]),
    "cdist 0": (lambda a, b: torch.cdist(a.round(), b.round(), 0), [real("3 9"), real("4 9")]),
    "cdist 1": (lambda a, b: torch.cdist(a, b, 1), [real("N C W"), real("N H W")]),
    "cdist batched": (lambda a, b: torch.cdist(a, b) + torch.cdist(a, b, 2.5), [real("2 1 9 2"), real("2 10 2")]),
    # Views and copies.
    "reshape": (lambda a: a.permute(2, 0, 1, 3).reshape(a.size(2), -1), [X]),
    "reshape by flatten": (lambda a: a.transpose(0, 2).flatten(1).unflatten(1, (-1, 2)), [real("3 4 5")]),
    "reshape by squeeze": (lambda a: a.squeeze(1).unsqueeze(-1), [real("3 1 5")]),
    "slice": (lambda a: a[..., 1:-1:2], [X]),
    "slice by select": (lambda a: a[-1].select(1, 2), [real("3 4 5")]),
    "expand": (lambda a, b: a.expand_as(b) + b, [real("N 1 H W"), X]),
    "clone": (lambda a: a.clone(), [X]),
    "clone and convert": (lambda a: a.clone(), [real("2 3 4")]),
    "cat": (lambda a, b: torch.cat([a, b], 1), [X, X]),
    "cat unequal": (lambda a, b: torch.cat([a, b, a], 1), [real("2 3 4"), real("2 1 4")]),
    "stack": (lambda a, b: torch.stack([a, b]), [X, X]),
    "stack last": (lambda a, b: torch.stack([a, b], -1), [real("2 3"), real("2 3")]),
    "chunk": (lambda a: torch.mul(*a.chunk(2, 1)), [X]),
    "split": (lambda a: torch.mul(*a.split([1, a.size(1) - 1], 1)), [X]),
    "split by size": (lambda a: a.split(3, -1)[0] * a.split(3, -1)[-1], [real("2 7")]),
    "repeat": (lambda a: a.repeat(1, 2, 1, 1), [X]),
    "repeat long": (lambda a: a.repeat(2, 3), [real("2 5HW")]),
    "repeat with more axes": (lambda a: a.repeat(2, 1, 3), [real("2 3")]),
    "flip": (lambda a: a.flip(0, -1), [X]),
    "roll": (lambda a: a.roll((1, -2), (2, 3)), [X]),
    "roll long": (lambda a: a.roll(100, -1), [real("2 CHW")]),
    "roll all": (lambda a: a.roll(17), [real("3 4")]),
    "pixel_shuffle": (lambda a: F.pixel_shuffle(a, 2), [X]),
    "pixel_unshuffle": (lambda a: F.pixel_unshuffle(a, 2), [real("N C H W", H=4, W=2)]),
    "pixel_shuffle unbatched": (lambda a: F.pixel_shuffle(a, 3), [real("18 1 2")]),
    # Picking.
    "gather": (lambda a, b: a.gather(1, b), [X, labels("C", "N C H W")]),
    "gather part": (lambda a, b: a.gather(1, b), [real("3 4 5"), labels("4", "2 6 5")]),
    "scatter_add": (lambda a, b, c: a.scatter_add(1, b, c), [X, labels("C", "N C H W"), X]),
    "scatter_add part": (lambda a, b, c: a.scatter_add(0, b, c), [real("3 4"), labels("3", "5 2"), real("5 2")]),
    "index_select": (lambda a, b: a.index_select(1, b), [X, labels("C", "C")]),
    "index_select few": (lambda a, b: a.index_select(-1, b), [real("3 19"), labels("19", "2")]),
    "embedding": (lambda a, b: F.embedding(b, a), [real("HW 2C"), labels("HW", "N HW")]),
    "masked_select": (lambda a: a.masked_select(a > 0.5), [X]),
    # Resampling.
    "pad": (lambda a: F.pad(a, (1, 1, 1, 1)), [X]),
    "pad reflect": (lambda a: F.pad(a, (1, 1, 1, 1), "reflect"), [X]),
    "pad replicate": (lambda a: F.pad(a, (2, 0, 1, 2), "replicate"), [X]),
    "pad circular": (lambda a: F.pad(a, (1, 2, 2, 1), "circular"), [X]),
    "pad and crop": (lambda a: F.pad(a, (1, 2, -1, 3), value=7), [real("1 3 4 5")]),
    "pad and crop, reflect": (lambda a: F.pad(a, (4, 2, -1, 3), "reflect"), [real("1 2 4 5")]),
    "pad and crop, circular": (lambda a: F.pad(a, (5, 0, -1, 2), "circular"), [real("1 2 4 5")]),
    "interpolate": (lambda a: F.interpolate(a, scale_factor=2), [real("N C H W", H=2, W=2)]),
    "interpolate bilinear": (lambda a: F.interpolate(a, scale_factor=2, mode="bilinear"), [real("N C H W", H=2, W=3)]),
    "interpolate down": (lambda a: F.interpolate(a, scale_factor=0.7, mode="bilinear"), [X]),
    "interpolate to a size": (
        lambda a: F.interpolate(a, (5, 3), mode="bilinear") * F.interpolate(a, (5, 3)),
        [real("1 2 3 4")],
    ),
    "grid_sample": (lambda a, b: F.grid_sample(a, b, align_corners=False), [X, real("N H W 2")]),
    "grid_sample border": (lambda a, b: F.grid_sample(a, b, "bilinear", "border", True), [X, real("N H W 2")]),
    "grid_sample reflection": (
        lambda a, b: sum(F.grid_sample(a, b * 3, "bilinear", "reflection", align) for align in (False, True)),
        [real("1 2 3 4"), real("1 4 5 2")],
    ),
    "grid_sample nearest": (
        lambda a, b: F.grid_sample(a, b, "nearest", align_corners=False),
        [real("1 2 3 4"), real("1 4 5 2")],
    ),
    "affine_grid": (lambda a, b: F.affine_grid(a, list(b.shape), False), [real("N 2 3"), labels("1", "N 1 H W")]),
    "affine_grid aligned": (lambda a: F.affine_grid(a, [2, 1, 3, 4], True), [real("2 2 3")]),
    "windows1d": (lambda a: a.unfold(-1, 3, 2).contiguous(), [real("N C HW")]),
    "windows2d": (lambda a: windows(a, 3, 2), [X]),
    "windows3d": (lambda a: a.unfold(2, 2, 2).unfold(3, 2, 2).unfold(4, 2, 2).flatten(-3), [VOLUME]),
    "windows2d options": (
        lambda a: F.unfold(a, (3, 2), (1, 2), (1, 0), (2, 1)).view(3, 6, 3, 4).movedim(1, -1),
        [real("3 5 6")],
    ),
    "unfold": (lambda a: F.unfold(a, 3, padding=1, stride=2), [X]),
    "fold": (lambda a, b: F.fold(a, b.shape, 3, padding=1), [real("N 9C HW", C=1, H=2), labels("1", "H W", H=2)]),
    "fold options": (lambda a: F.fold(a, (5, 4), (2, 3), (2, 1), (0, 1), 2), [real("12 4")]),
    # Products.
    "matmul": (lambda a, b: a @ b, [real("N C HW"), real("N HW C")]),
    "matmul broadcast": (lambda a, b: a @ b, [real("2 1 3 4"), real("3 4 5")]),
    "matmul vectors": (lambda a, b, c: a @ b @ c, [real("4"), real("2 4 5"), real("5")]),
    "linear": (lambda a, b, c: F.linear(a, b, c), [real("N HW C"), real("2C C"), real("2C")]),
    "conv1d": (lambda a, b, c: F.conv1d(a, b, c, 3, 2, 2), [real("N C HW"), real("C C 3"), real("C")]),
    "conv2d": (lambda a, b, c: F.conv2d(a, b, c, padding=1), [X, real("C C 3 3"), real("C")]),
    "conv2d reflect": (lambda a, b: F.conv2d(F.pad(a, (1, 1, 1, 1), "reflect"), b), [X, real("C C 3 3")]),
    "conv2d options": (
        lambda a, b, c: F.conv2d(a, b, c, (2, 1), (1, 2), (1, 2), 2),
        [real("2 4 6 5"), real("6 2 3 2"), real("6")],
    ),
    "conv2d same": (lambda a, b: F.conv2d(a, b, padding="same"), [real("2 5 4"), real("3 2 2 3")]),
    "conv2d and relu": (lambda a, b, c: F.conv2d(a, b, c).relu(), [real("2 2 4 4"), real("3 2 3 3"), real("3")]),
    "conv3d": (lambda a, b: F.conv3d(a, b, None, (1, 2, 3), 1), [VOLUME, real("C C 1 2 3")]),
    "conv_transpose1d": (
        lambda a, b, c: F.conv_transpose1d(a, b, c, 2, 1, 1),
        [real("N C HW", H=1), real("C C 3"), real("C")],
    ),
    "conv_transpose2d": (
        lambda a, b, c: F.conv_transpose2d(a, b, c, 2, 1),
        [real("N C H W", H=2, W=2), real("C C 4 4", C=4), real("C")],
    ),
    "conv_transpose2d options": (
        lambda a, b: F.conv_transpose2d(a, b, None, (1, 3), (2, 0), (1, 2), 2, (2, 1)),
        [real("4 3 2"), real("4 3 3 2")],
    ),
    "conv_transpose3d": (
        lambda a, b: F.conv_transpose3d(a, b, None, 2),
        [real("N C 2 H W", N=1, H=1, W=2), real("C C 2 2 2")],
    ),
    # Norms.
    "batch_norm": (lambda a, b, c: F.batch_norm(a, None, None, b, c, True), [X, real("C"), real("C")]),
    "batch_norm and relu": (
        lambda a, b, c: F.batch_norm(a, None, None, b, c, True).relu(),
        [real("6 9"), real("9"), real("9")],
    ),
    "batch_norm eval": (lambda a, b, c: F.batch_norm(a, FOUR - 1, FOUR, b, c), [real("2 4 3 2"), real("4"), real("4")]),
    "group_norm": (lambda a, b, c: F.group_norm(a, max(a.size(1) // 4, 2), b, c), [X, real("C"), real("C")]),
    "instance_norm": (lambda a, b, c: F.instance_norm(a, None, None, b, c), [X, real("C"), real("C")]),
    "layer_norm": (lambda a, b, c: F.layer_norm(a, b.shape, b, c), [X, real("C H W"), real("C H W")]),
    "layer_norm channels": (
        lambda a, b, c: F.layer_norm(a.permute(0, 2, 3, 1), b.shape, b, c).permute(0, 3, 1, 2),
        [X, real("C"), real("C")],
    ),
    "layer_norm plain": (lambda a: F.layer_norm(a, (3, 5)), [real("2 2 3 5")]),
    # Losses.
    "cross_entropy of 3": (lambda a, b: F.cross_entropy(a, b), [real("N 3 2H 2W"), labels("3", "N 2H 2W")]),
    "cross_entropy": (lambda a, b: F.cross_entropy(a, b), [X, labels("C", "N H W")]),
    "cross_entropy batch": (
        lambda a, b: F.cross_entropy(a, b, label_smoothing=0.1),
        [real("4N HW"), labels("HW", "4N")],
    ),
    "cross_entropy probabilities": (lambda a, b: F.cross_entropy(a, b), [X, TARGET]),
    "cross_entropy one": (lambda a, b: F.cross_entropy(a, b), [real("4"), labels("4", "")]),
    "cross_entropy options": (
        lambda a, b: F.cross_entropy(a, b, FOUR, ignore_index=2, label_smoothing=0.1),
        [real("2 4 3 2"), labels("4", "2 3 2")],
    ),
    "cross_entropy none": (
        lambda a, b: F.cross_entropy(a, b, ignore_index=0, reduction="none", label_smoothing=0.2),
        [real("2 4 3"), labels("4", "2 3")],
    ),
    "cross_entropy probabilities, options": (
        lambda a, b: F.cross_entropy(a, b, FOUR, label_smoothing=0.2),
        [real("3 4"), target("3 4")],
    ),
    # On channels-last scores, PyTorch's gradient throws.
    "nll_loss": (lambda a, b: F.nll_loss(a.contiguous(), b), [X, labels("C", "N H W")]),
    "nll_loss sum": (lambda a, b: F.nll_loss(a, b, FOUR, reduction="sum"), [real("6 4"), labels("4", "6")]),
    "mse_loss": (lambda a, b: F.mse_loss(a, b), [X, TARGET]),
    "l1_loss": (lambda a, b: F.l1_loss(a, b, reduction="sum"), [X, TARGET]),
    "smooth_l1_loss": (lambda a, b: F.smooth_l1_loss(a, b, beta=0.5), [X, TARGET]),
    "smooth_l1_loss none": (lambda a, b: F.smooth_l1_loss(a, b, reduction="none", beta=0), [real("19"), real("19")]),
    "binary_cross_entropy": (binary_cross_entropy, [Input("unit", "N C H W"), TARGET]),
    "binary_cross_entropy weighted": (
        lambda a, b: F.binary_cross_entropy(a.sigmoid(), b, FOUR, reduction="sum"),
        [real("3 4"), target("3 4")],
    ),
    "binary_cross_entropy_with_logits": (lambda a, b: F.binary_cross_entropy_with_logits(a, b), [X, TARGET]),
    "binary_cross_entropy_with_logits far out": (
        lambda a, b: F.binary_cross_entropy_with_logits(a * 50, b),
        [real("3 4"), target("3 4")],
    ),
    "binary_cross_entropy_with_logits options": (
        lambda a, b: F.binary_cross_entropy_with_logits(a, b.double(), FOUR, reduction="none", pos_weight=FOUR + 1),
        [real("3 4"), labels("2", "3 4")],
    ),
    "kl_div": (lambda a, b: F.kl_div(a, b, reduction="batchmean"), [X, TARGET]),
    "kl_div of logarithms": (
        lambda a, b: F.kl_div(a, b, reduction="none", log_target=True),
        [real("3 4"), real("3 4")],
    ),
    "triplet_margin_loss": (lambda a, b, c: F.triplet_margin_loss(a, b, c), [*[real("NC HW")] * 3]),
    "triplet_margin_loss options": (
        lambda a, b, c: F.triplet_margin_loss(a, b, c, 0.5, 3, 0.01, True, reduction="none"),
        [*[real("9 4")] * 3],
    ),
    # Makers.
    "zeros_like": (lambda a: torch.zeros_like(a), [X]),
    "rand_like": (lambda a: torch.rand_like(a), [X]),
    "randn_like": (lambda a: torch.randn_like(a), [X]),
    "randperm": (lambda a: torch.randperm(a.numel()), [real("N HW")]),
    "arange": (lambda a: torch.arange(-1, 2, 3 / a.numel() + 1e-9, dtype=a.dtype), [real("N HW")]),
    "arange integers": (
        lambda a: torch.cat([torch.arange(2, 9, 3), torch.arange(5, -2, -2), torch.arange(1, 3)]),
        [real("1")],
    ),
    "linspace": (lambda a: torch.linspace(-1, 2, a.numel(), dtype=a.dtype), [real("N HW")]),
    "eye": (lambda a: torch.eye(*a.shape, dtype=a.dtype), [real("NC HW")]),
    "one_hot": (lambda a, b: F.one_hot(a, len(b)), [labels("C", "N H W"), real("C")]),
    # Pooling as a user would write it.
    "GeM": (lambda a, b: F.adaptive_avg_pool2d(a.clamp(min=1e-6) ** (b + 2), 1) ** (1 / (b + 2)), [X, positive("1")]),
    "SoftPool": (lambda a: soft_pool(windows(a, 2, 2)), [X]),
    "BlurPool": (lambda a: blur_pool(a), [real("N C H W", H=4)]),
    "mixed_pooling": (
        lambda a, b: b.sigmoid() * F.max_pool2d(a, 2) + (1 - b.sigmoid()) * F.avg_pool2d(a, 2),
        [X, real("1")],
    ),
    "median_pooling": (lambda a: windows(a, 3, 2).median(-1).values, [X]),
    "median_pooling by topk": (lambda a: windows(a, 3, 2).topk(5).values[..., 4], [X]),
    "lp_pool2d odd": (lambda a: F.lp_pool2d(a, 3, 3, 2, ceil_mode=True), [positive("1 2 6 5")]),
    "lp_pool2d square": (lambda a: F.lp_pool2d(a, 2, 2), [real("1 2 4 5")]),
}
OPS |= {name: row for rank in (1, 2, 3) for name, row in pooling_rows(rank).items()}
