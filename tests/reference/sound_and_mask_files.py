"""Writes the small sounds and masks of tests/files/, and what torchaudio makes of sounds.

It needs `pip install pillow soundfile` and `pip install --no-deps torchaudio`, beside PyTorch.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch
import torchaudio
from PIL import Image
from safetensors.torch import save_file

HERE = Path(__file__).resolve().parent
FILES = HERE.parent / "files"

FRONT_ENDS: list[tuple[dict[str, Any], dict[str, Any]]] = [
    ({"n_mels": 32}, {}),
    ({"sample_rate": 8000, "n_fft": 64, "win_length": 51, "hop_length": 20, "n_mels": 8}, {"top_db": 30}),
    ({"sample_rate": 22050, "n_fft": 127, "f_min": 300, "f_max": 9000, "n_mels": 12, "center": False}, {}),
]
RATES = [(8000, 16000), (44100, 16000), (16000, 22050)]


def write_values() -> None:
    torch.manual_seed(0)
    loudness = torch.tensor([1.0, 0.01]).reshape(2, 1, 1)
    sounds = (loudness * (torch.sin(0.3 * torch.arange(500)) + 0.1 * torch.randn(2, 1, 500))).requires_grad_()
    tensors, metadata = {"sounds": sounds.detach()}, {}
    for number, (mel, decibels) in enumerate(FRONT_ENDS):
        transforms = torchaudio.transforms
        model = torch.nn.Sequential(transforms.MelSpectrogram(**mel), transforms.AmplitudeToDB(**decibels)).double()
        output = model(sounds.double())
        tensors[f"{number}.output"] = output.detach().float().contiguous()
        tensors[f"{number}.gradient"] = torch.autograd.grad(output.sum(), sounds)[0]
        metadata[str(number)] = json.dumps([{"type": "MelSpectrogram", **mel}, {"type": "AmplitudeToDB", **decibels}])
    for old, new in RATES:
        samples = (0.3 * torch.randn(1, 150)).clamp(-1, 1)
        soundfile.write(FILES / f"sounds/noise-{old}.wav", samples.T.numpy(), old, "FLOAT")
        tensors[f"{old}.{new}"] = torchaudio.functional.resample(samples.double(), old, new).float().contiguous()
    save_file(tensors, HERE / "sounds.safetensors", metadata)


def write_tones() -> None:
    """A tenth of a second of 440 Hz: at 0.6 on the left, and at 0.2 on the right."""
    tone = np.sin(2 * np.pi * 440 * np.arange(800) / 8000)[:, None] * np.array([0.6, 0.2])
    kinds = {"8.wav": "PCM_U8", "16.wav": "PCM_16", "24.wav": "PCM_24", "16.flac": "PCM_16", "vorbis.ogg": "VORBIS"}
    for name, subtype in kinds.items():
        soundfile.write(FILES / f"sounds/tone-{name}", tone, 8000, subtype)


def write_masks() -> None:
    """Each has the columns 0, 0, 1, 2 in four rows, and where it can, a last pixel to ignore."""
    classes = np.tile(np.array([0, 0, 1, 2], np.uint8), (4, 1))
    numbers = classes.copy()
    numbers[-1, -1] = 255
    colors = np.array([[0, 0, 0], [0, 128, 0], [128, 0, 0]], np.uint8)
    Image.fromarray(numbers).save(FILES / "masks/numbers.png")
    Image.fromarray(numbers.astype(np.uint16)).save(FILES / "masks/deep.png")
    Image.fromarray(colors[classes]).save(FILES / "masks/colors.png")
    palette = Image.fromarray(numbers)
    palette.putpalette([0, 0, 0, 200, 0, 0, 0, 0, 200] + [224, 224, 192] * 253)
    palette.save(FILES / "masks/palette.png")
    Image.fromarray(classes > 0).save(FILES / "masks/bilevel.png")
    reversed_palette = Image.fromarray((classes == 0).astype(np.uint8))
    reversed_palette.putpalette([255, 255, 255, 0, 0, 0])
    reversed_palette.save(FILES / "masks/white-first.png")
    white = np.full((4, 4, 4), 255, np.uint8)
    white[..., 3] = 255 * (classes > 0)
    Image.fromarray(white).save(FILES / "masks/transparent.png")


if __name__ == "__main__":
    for folder in ("sounds", "masks"):
        (FILES / folder).mkdir(exist_ok=True)
    write_values()
    write_tones()
    write_masks()
