"""The recipe of `./run train` in PyTorch, to time beside it. Usage: train_peer.py [planar]"""

import gzip
import json
import sys
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "reference"))
from models import MODELS, build  # noqa: E402


def load(name: str, header: int) -> torch.Tensor:
    packed = Path(f"/usr/share/datasets/fashion-mnist/{name}-ubyte.gz").read_bytes()
    return torch.frombuffer(bytearray(gzip.decompress(packed)[header:]), dtype=torch.uint8)


def main() -> None:
    torch.manual_seed(0)
    images = load("train-images-idx3", 16).view(-1, 1, 28, 28).float()
    labels = load("train-labels-idx1", 8).long()
    mean, std = images.mean(), images.std()
    images = (images - mean) / std
    model = build(json.loads((MODELS / "fashion.json").read_text()))
    if "planar" not in sys.argv:
        model = model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, 3 * 938, pct_start=0.2)
    for _ in range(3):
        for batch in torch.randperm(len(images)).split(64):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(images[batch]), labels[batch], label_smoothing=0.1).backward()
            optimizer.step()
            schedule.step()
    model.eval()
    with torch.no_grad():
        test = (load("t10k-images-idx3", 16).view(-1, 1, 28, 28) - mean) / std
        guesses = torch.cat([model(batch).argmax(1) for batch in test.split(64)])
    print(f"test accuracy {100 * (guesses == load('t10k-labels-idx1', 8)).float().mean():.2f}%")


if __name__ == "__main__":
    main()
