"""PyTorch's side of the benchmark. It answers the same requests as worker.cpp."""

import functools
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from invented import INVENTED

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "reference"))
from models import build as build  # noqa: E402
from op_table import OPS  # noqa: E402


def median_seconds(call: Callable[[], Any], budget: float) -> float:
    for share in (0.2, 0.8):
        times: list[float] = []
        begin = time.perf_counter()
        while len(times) < 3 or time.perf_counter() - begin < share * budget:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def in_layout(x: torch.Tensor, channels_last: bool) -> torch.Tensor:
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else x.contiguous()


def time_pooling(request: dict[str, Any]) -> float:
    spec, channels_last = request["layer"], request["channels_last"]
    inputs = [in_layout(torch.rand(request["shape"]), channels_last)]
    indices = request.get("indices", False)
    layer = build(spec | {"return_indices": True} if indices else spec)
    if spec["type"].startswith("MaxUnpool"):
        pool = build(spec | {"type": spec["type"].replace("Unpool", "Pool"), "return_indices": True})
        inputs = [in_layout(part, channels_last) for part in pool(inputs[0])]
    x = inputs[0]
    grad = torch.ones_like(layer(*inputs)[0] if indices else layer(*inputs))

    def both_ways() -> None:
        x.grad = None
        y = layer(*inputs)
        (y[0] if indices else y).backward(grad)

    x.requires_grad_(request["backward"])
    with torch.set_grad_enabled(request["backward"]):
        return median_seconds(both_ways if request["backward"] else lambda: layer(*inputs), request["budget"])


def make_inputs(description: str, channels_last: bool) -> list[torch.Tensor]:
    """As in ../op_table.cpp."""
    inputs: list[torch.Tensor] = []
    for kind, *words in map(str.split, description.split(";")):
        sizes = list(map(int, words))
        x = torch.randint(sizes[0], sizes[1:]) if kind == "labels" else torch.rand(sizes) + 0.5 * (kind == "positive")
        first = inputs[0] if inputs else x
        is_image = x.dim() > 2 and (len(x), x.shape[2:]) == (len(first), first.shape[2:])
        inputs.append(in_layout(x, channels_last and is_image).requires_grad_(kind not in ("labels", "target")))
    return inputs


def time_op(request: dict[str, Any]) -> float:
    op = OPS[request["op"]][0]
    inputs = make_inputs(request["inputs"], request["channels_last"])
    first = op(*inputs)
    grad = torch.rand_like(first) if first.requires_grad else None

    def call() -> None:
        for x in inputs:
            x.grad = None
        y = op(*inputs)
        if grad is not None:
            y.backward(grad)

    return median_seconds(call, request["budget"])


@functools.cache
def compiled(name: str) -> Callable[..., torch.Tensor]:
    return torch.compile(INVENTED[name], dynamic=False)


def time_invented(request: dict[str, Any]) -> float:
    formula = compiled(request["formula"]) if request["compiled"] else INVENTED[request["formula"]]
    x = in_layout(torch.rand(request["shape"]), request["channels_last"]).requires_grad_()
    p = (torch.rand(9) + 0.5).requires_grad_()
    grad = torch.rand_like(formula(x, p))

    def call() -> None:
        x.grad = p.grad = None
        formula(x, p).backward(grad)

    return median_seconds(call, request["budget"])


@functools.lru_cache(maxsize=3)
def network(spec: str, rank: int, channels_last: bool, compiles: bool) -> Any:
    model = build(json.loads(spec))
    if channels_last:
        model = model.to(memory_format=torch.channels_last_3d if rank == 5 else torch.channels_last)
    if compiles:
        torch.compiler.reset()  # It gives up after compiling the same classes a few times.
        return torch.compile(model, dynamic=False)
    return model


def count_flops(request: dict[str, Any]) -> float:
    """Of a step's convolutions and linear layers, by their definitions. Each gradient costs as much as the value."""
    flops = 0.0

    def count(layer: Any, inputs: tuple[torch.Tensor, ...], y: torch.Tensor) -> None:
        nonlocal flops
        flops += 2 * y.numel() * layer.weight[0].numel() * (3 if inputs[0].requires_grad else 2)

    model = build(request["model"])
    for layer in model.modules():
        if isinstance(layer, (torch.nn.modules.conv._ConvNd, torch.nn.Linear)):
            layer.register_forward_hook(count)
    model(torch.rand(request["shape"]))
    return flops


def time_training(request: dict[str, Any]) -> float:
    x = torch.rand(request["shape"])
    channels_last = request["channels_last"]
    model = network(json.dumps(request["model"]), x.dim(), channels_last, request.get("compiled", False))
    if channels_last:
        layout = torch.channels_last_3d if x.dim() == 5 else torch.channels_last
        x = x.to(memory_format=layout) if x.dim() > 3 else in_layout(x, True)
    labels = torch.randint(2, [len(x)])  # Every network has two classes or more.
    optimizer = torch.optim.SGD(model.parameters(), 0.001, 0.9)

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x), labels).backward()
        optimizer.step()

    return median_seconds(step, request["budget"])


def main() -> None:
    torch.set_num_threads(int(sys.argv[1]))
    name = f"PyTorch {torch.__version__} with {torch.backends.cpu.get_cpu_capability()} kernels"
    print(json.dumps({"name": name}), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        if "flops" in request:
            print(json.dumps({"flops": count_flops(request)}), flush=True)
            continue
        timers = {"model": time_training, "op": time_op, "formula": time_invented, "layer": time_pooling}
        timer = next(timers[key] for key in timers if key in request)
        print(json.dumps({"seconds": timer(request)}), flush=True)


if __name__ == "__main__":
    main()
