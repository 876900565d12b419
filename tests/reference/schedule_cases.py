"""Random scripts of schedules on one optimiser, and PyTorch's rate after each line. nn/schedules.cpp runs them."""

import random
import warnings
from typing import Any

import torch
from torch.optim import lr_scheduler as rates


def make(optimizer: torch.optim.Optimizer, kind: str, n: int, x: float) -> Any:
    if kind == "step":
        return rates.StepLR(optimizer, n, x)
    if kind == "multi":
        return rates.MultiStepLR(optimizer, [n + 2, n - 1, n + 2], x)
    if kind == "linear":
        return rates.LinearLR(optimizer, x, 0.9, n)
    if kind == "cosine":
        return rates.CosineAnnealingLR(optimizer, n + 1, 0)
    return rates.LambdaLR(optimizer, lambda step: (step + x) / n)


def schedule_script(dice: random.Random) -> tuple[list[str], list[float]]:
    optimizer = torch.optim.SGD([torch.zeros(1)], 1.0)
    group = optimizer.param_groups[0]
    lines, after, made = [], [], []
    for _ in range(dice.randint(1, 3)):
        kind, n, x = dice.choice(["step", "multi", "linear", "cosine", "lambda"]), dice.randint(1, 5), dice.random()
        made.append(make(optimizer, kind, n, x))
        lines.append(f"{kind} {n} {x}")
        after.append(group["lr"])
    if len(made) > 1 and dice.random() < 0.5:
        gap = dice.randint(1, 5)
        made = [rates.SequentialLR(optimizer, made, [gap * i for i in range(1, len(made))])]
        lines.append(f"sequential {gap} 0")
        after.append(group["lr"])
    for _ in range(16):
        if dice.random() < 0.1:
            group["lr"] = dice.random()
            lines.append(f"set 0 {group['lr']}")
        else:
            which = dice.randrange(len(made))
            made[which].step()
            lines.append(f"move {which} 0")
        after.append(group["lr"])
    return lines, after


def plateau_script(dice: random.Random) -> tuple[list[str], list[float]]:
    optimizer = torch.optim.SGD([torch.zeros(1)], 1.0)
    n = dice.randrange(16)
    plateau = rates.ReduceLROnPlateau(
        optimizer, "max" if n & 1 else "min", 0.5, n >> 3, 0.1, "abs" if n & 2 else "rel", n >> 1 & 2, 0.02
    )
    lines, after = [f"plateau {n} 0"], [1.0]
    for _ in range(24):
        metric = dice.uniform(1, 3)
        plateau.step(metric)
        lines.append(f"metric 0 {metric}")
        after.append(optimizer.param_groups[0]["lr"])
    return lines, after


def schedules() -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    warnings.filterwarnings("ignore", "Detected call of")  # The optimiser itself never steps.
    dice = random.Random(0)
    scripts = [schedule_script(dice) for _ in range(80)] + [plateau_script(dice) for _ in range(16)]
    tensors = {str(i): torch.tensor(after, dtype=torch.float64) for i, (_, after) in enumerate(scripts)}
    return tensors, {str(i): "\n".join(lines) for i, (lines, _) in enumerate(scripts)}
