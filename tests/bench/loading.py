"""Measures what `tarn train` on a folder of images keeps of the bare step's speed, with each kind of augmentation.

The bare step is bench_worker's, on one ready batch. An epoch's time is that between two of the command's lines, so it
holds all else: loading, metrics, progress and the checkpoint. The two take turns, and the ratio is the rounds' median.
"""

import argparse
import contextlib
import json
import random
import re
import struct
import subprocess
import tempfile
import time
import zlib
from itertools import pairwise
from pathlib import Path
from statistics import median

from bench import HERE, Side

BATCH = 64
# Each model's input, its classes, and the steps of an epoch. "default" is the model that the command chooses.
MODELS = {
    "lenet": ([1, 28, 28], 10, 300),
    "vgg": ([1, 28, 28], 10, 60),
    "resnet8": ([3, 32, 32], 10, 60),
    "default": ([3, 32, 32], 10, 60),
    "mobilenet": ([3, 96, 96], 2, 40),
}
AUGMENTATIONS = {
    "none": "--shift 0",
    "shift": "--shift 4 --flip",
    "warp": "--rotate 15 --scale 0.2 --crop-area 0.5",
    "light": "--brightness 0.2 --contrast 0.2",
    "erase": "--erase 0.25",
    "mixup": "--mixup 0.2",
}
AUGMENTATIONS["all"] = " ".join(list(AUGMENTATIONS.values())[1:])
LIKE_THE_WORKER = f"--batch-size {BATCH} --optimizer sgd --lr 0.001 --weight-decay 0 --label-smoothing 0 --validation 0"


def png_of_noise(channels: int, height: int, width: int) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, 8, 0 if channels == 1 else 2, 0, 0, 0)
    rows = b"".join(b"\0" + random.randbytes(width * channels) for _ in range(height))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows, 1)) + chunk(b"IEND", b"")


def make_pictures(folder: Path, shape: list[int], classes: int, count: int) -> None:
    for i in range(count):
        file = folder / f"class{i % classes}" / f"{i}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(png_of_noise(*shape))


def epoch_seconds(command: list[str]) -> float:
    """The median of all epochs but the first, in which the model is compiled."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        ends = [time.perf_counter() for line in process.stdout if re.match(r"epoch \d+ done", line)]
    if process.returncode != 0:
        raise SystemExit(f"loading: {' '.join(command)} failed")
    return median(end - start for start, end in pairwise(ends))


def model_of(run: Path) -> object:
    with (run / "last.safetensors").open("rb") as file:
        return json.loads(json.loads(file.read(int.from_bytes(file.read(8), "little")))["__metadata__"]["tarn.model"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=HERE / "../../build/bin", help="holds tarn and bench_worker")
    parser.add_argument("--only", default="", metavar="REGEX", help="time the cases that match, such as 'lenet shift'")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=4, help="of a run, from 2 to 30")
    args = parser.parse_args()
    random.seed(0)
    print(f"{'':20}{'images/s':>10}{'bare step':>11}{'kept':>7}")
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Side([str(args.bin / "bench_worker")])) as worker:
        run = Path(folder) / "run"
        for name, (shape, classes, steps) in MODELS.items():
            kinds = [kind for kind in AUGMENTATIONS if re.search(args.only, f"{name} {kind}")]
            pictures = Path(folder) / name
            make_pictures(pictures, shape, classes, BATCH * steps if kinds else 0)
            train = [str(args.bin / "tarn"), "train", "--data", str(pictures), "--out", str(run), "--overwrite"]
            train += ["--epochs", str(args.epochs), *LIKE_THE_WORKER.split()]
            if name != "default":
                train += ["--model", str(HERE / f"../../examples/models/{name}.json")]
            for kind in kinds:
                trained, bare = [], []
                for _ in range(args.rounds):
                    seconds = epoch_seconds(train + AUGMENTATIONS[kind].split())
                    request = {"model": model_of(run), "shape": [BATCH, *shape], "training": True, "budget": seconds}
                    trained.append(BATCH * steps / seconds)
                    bare.append(BATCH / worker.ask(request)["seconds"])
                kept = median(t / b for t, b in zip(trained, bare, strict=True))
                print(f"{name + ' ' + kind:20}{median(trained):10.0f}{median(bare):11.0f}{kept:7.0%}", flush=True)


if __name__ == "__main__":
    main()
