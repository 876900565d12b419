"""Three training steps of each example network in PyTorch, in float64."""

import json
import math

import numpy as np
import torch
from models import MODELS, SAMPLE_SHAPES, build

BATCH = 4


def uniform(seed: int, shape: list[int]) -> torch.Tensor:
    """What tarn's rand gives after manual_seed, so that weights and inputs need not be stored."""

    def mix(x: np.ndarray) -> np.ndarray:
        x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return x ^ (x >> np.uint64(31))

    steps = np.arange(1, math.prod(shape) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = mix(mix(np.array([seed], dtype=np.uint64)) + steps)
    return torch.from_numpy((bits >> np.uint64(11)) / 2.0**53).reshape(shape)


def digest(values: torch.Tensor) -> torch.Tensor:
    """Sums of every 61st element. Each element counts in one of them, and the file stays small."""
    flat = values.detach().double().flatten()
    return flat if len(flat) <= 128 else torch.cat([flat, flat.new_zeros(-len(flat) % 61)]).reshape(-1, 61).sum(0)


def networks() -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    result, specs = {}, {}
    for name, sample in SAMPLE_SHAPES.items():
        spec = json.loads((MODELS / f"{name}.json").read_text())
        for position, layer in enumerate(spec):
            if layer["type"] == "FractionalMaxPool2d":
                channels = spec[position - 1]["out_channels"]
                layer["random_samples"] = ((uniform(0, [BATCH, channels, 2]) * 64).floor() / 64).tolist()
        specs[name] = json.dumps(spec, separators=(",", ":"))
        model = build(spec, torch.float64).double()
        for seed, parameter in enumerate(model.parameters()):
            noise = uniform(seed, list(parameter.shape)) - 0.5
            parameter.detach().copy_(noise + 0.6 if noise.dim() == 1 else noise * 4 / math.sqrt(noise[0].numel()))
        x = uniform(1000, [BATCH, *sample]) - 0.5
        result[f"{name}/sample shape"] = torch.tensor(sample)
        optimizer = torch.optim.SGD(model.parameters(), 0.001, 0.9)
        for step in range(3):
            optimizer.zero_grad()
            y = model(x)
            torch.nn.functional.cross_entropy(y, torch.arange(BATCH)).backward()
            if step == 0:
                result[f"{name}/y"] = y
                result |= {f"{name}/grad/{key}": digest(p.grad) for key, p in model.named_parameters()}
            optimizer.step()
        result |= {f"{name}/after/{key}": digest(value) for key, value in model.state_dict().items()}
        result[f"{name}/eval"] = model.eval()(x)
    return result, specs
