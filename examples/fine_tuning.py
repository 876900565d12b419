"""Makes what docs/onnx.md fine-tunes: a pretrained network as ONNX, and folders of Fashion-MNIST pictures.

Usage: fine_tuning.py FASHION_MNIST_FOLDER [TIMM_MODEL]
"""

import gzip
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

CLASSES = ["top", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]


def write_pictures(data: Path, prefix: str, folder: Path, count: int) -> None:
    images = np.frombuffer(gzip.decompress((data / f"{prefix}-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16)
    labels = gzip.decompress((data / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())[8:]
    for i, image in enumerate(images.reshape(-1, 28, 28)[:count]):
        (folder / CLASSES[labels[i]]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / CLASSES[labels[i]] / f"{i}.png")


if __name__ == "__main__":
    write_pictures(Path(sys.argv[1]), "train", Path("photos/train"), 1000)
    write_pictures(Path(sys.argv[1]), "t10k", Path("photos/test"), 2000)
    name = sys.argv[2] if len(sys.argv) > 2 else "resnet18.a1_in1k"
    model = timm.create_model(name, pretrained=True).eval()
    torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),), name.split(".")[0] + ".onnx")
