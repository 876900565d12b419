"""Repeats in PyTorch a run that `tarn train` made on photos with Muon, to time beside it.

The model and the recipe are read from the run. The data must be folders of classes under train/ and test/.
"""

import argparse
import json
import math
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors import safe_open

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "reference"))
from models import build  # noqa: E402

Settings = dict[str, Any]


def read_part(folder: Path, side: int, crop: float) -> tuple[torch.Tensor, torch.Tensor]:
    """The pictures are taken to be square."""
    files = [(file, label) for label, each in enumerate(sorted(folder.iterdir())) for file in sorted(each.iterdir())]
    scaled = int(side / (crop or 1))
    edge = round((scaled - side) / 2)
    pictures = [np.asarray(Image.open(file).resize((scaled, scaled), Image.Resampling.BICUBIC)) for file, _ in files]
    pixels = torch.from_numpy(np.stack(pictures)[:, edge : edge + side, edge : edge + side])
    return pixels.permute(0, 3, 1, 2), torch.tensor([label for _, label in files])


def augmented(batch: torch.Tensor, recipe: Settings) -> torch.Tensor:
    shift, side = recipe["shift"], batch.shape[-1]
    padded = F.pad(batch.float(), [shift] * 4, "reflect")
    pictures = []
    for picture, (top, left) in zip(padded, np.random.randint(2 * shift + 1, size=(len(batch), 2)), strict=True):
        moved = picture[:, top : top + side, left : left + side]
        if np.random.rand() < recipe["erase"]:
            box = round(side * math.sqrt(np.random.uniform(0.02, 1 / 3)))
            y, x = np.random.randint(side - box + 1, size=2)
            moved[:, y : y + box, x : x + box] = moved.mean((1, 2), keepdim=True)
        pictures.append(moved.flip(2) if recipe["flip"] and np.random.rand() < 0.5 else moved)
    return torch.stack(pictures)


def set_first_weights(model: torch.nn.Sequential, hub: Path | None) -> None:
    if not hub:
        for weight in model.parameters():
            if weight.dim() == 4:
                torch.nn.init.dirac_(weight.data[: weight.shape[1]])
        return
    import timm

    # timm's layers come in the same order.
    theirs = timm.create_model(f"local-dir:{hub}", pretrained=True).state_dict()
    for own, pretrained in zip(model[:-1].state_dict().values(), theirs.values(), strict=False):
        own.copy_(pretrained)
    for weight in model[-1].parameters():
        torch.nn.init.zeros_(weight)


class Optimizers:
    """PyTorch's Muon takes only matrices, so it gets views of the channels-last filters."""

    def __init__(self, parameters: list[torch.Tensor], recipe: Settings, steps: int) -> None:
        lr, decay = recipe["lr"], recipe["weight_decay"]
        self.filters = [weight for weight in parameters if weight.dim() == 4]
        self.matrices = [self.as_matrix(weight.detach()) for weight in self.filters]
        muon = torch.optim.Muon(self.matrices, lr, decay, 0.9, ns_steps=3, adjust_lr_fn="match_rms_adamw")
        groups = [{"params": [w for w in parameters if w.dim() == d], "weight_decay": decay * (d - 1)} for d in (1, 2)]
        self.all = [muon, torch.optim.AdamW(groups, lr, (0.9, 0.99))]
        self.schedules = [
            torch.optim.lr_scheduler.LambdaLR(each, lambda i: min(0.02 + i / steps / 0.05, (1 - i / steps) / 0.95))
            for each in self.all
        ]

    @staticmethod
    def as_matrix(weight: Any) -> torch.Tensor:
        return weight.permute(0, 2, 3, 1).flatten(1)

    def step(self) -> None:
        for matrix, weight in zip(self.matrices, self.filters, strict=True):
            matrix.grad = self.as_matrix(weight.grad)
        for each in self.all + self.schedules:
            each.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--hub", type=Path, help="the folder of timm's model that the run was fine-tuned from")
    args = parser.parse_args()
    start = time.perf_counter()
    torch.manual_seed(0)
    with safe_open(args.run / "last.safetensors", "pt") as file:
        about = {key: json.loads(value) for key, value in file.metadata().items() if key != "format"}
    record = json.loads(about["tarn.training"]["notes"])
    recipe, side = record["recipe"], about["tarn.input_shape"][1]
    mean, std = (torch.tensor(about["tarn.normalization"][key]).view(-1, 1, 1) for key in ("mean", "std"))
    (pictures, labels), test = (
        read_part(Path(record["notes"]["data"]) / part, side, about["tarn.conventions"]["crop"])
        for part in ("train", "test")
    )
    order = torch.randperm(len(labels))
    learnt, held = order[: record["examples"]], order[record["examples"] :]

    model = build(about["tarn.model"])
    set_first_weights(model, args.hub)
    model.to(memory_format=torch.channels_last)
    frozen = model[: recipe.get("frozen_layers", 0)].requires_grad_(False)
    steps = recipe["epochs"] * math.ceil(len(learnt) / recipe["batch_size"])
    optimizers = Optimizers([weight for weight in model.parameters() if weight.requires_grad], recipe, steps)

    def prepared(batch: torch.Tensor) -> torch.Tensor:
        return ((batch - mean) / std).contiguous(memory_format=torch.channels_last)

    def accuracy(x: torch.Tensor, y: torch.Tensor) -> str:
        model.eval()
        batches = map(prepared, x.split(min(recipe["batch_size"], 64)))
        with torch.no_grad():
            logits = [model(b) + model(b.flip(3)) if about.get("tarn.mirror") else model(b) for b in batches]
        return f"accuracy {100 * (torch.cat(logits).argmax(1) == y).float().mean():.2f}%"

    step = 0
    for epoch in range(recipe["epochs"]):
        model.train()
        frozen.eval()
        for batch in learnt[torch.randperm(len(learnt))].split(recipe["batch_size"]):
            x = prepared(augmented(pictures[batch], recipe))
            if recipe.get("progressive") and step < 0.7 * steps:
                x = F.interpolate(x, scale_factor=0.5 if step < 0.3 * steps else 0.75, mode="bilinear")
            model.zero_grad()
            F.cross_entropy(model(x), labels[batch], label_smoothing=recipe["label_smoothing"]).backward()
            optimizers.step()
            step += 1
        print(f"epoch {epoch + 1}", accuracy(pictures[held], labels[held]) if len(held) else "", flush=True)
    print(f"test {accuracy(*test)} after {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
