"""Writes tests/files/hub/: tiny networks of each family with random weights, as a hub stores them, and their logits.

The logits are timm's and transformers', for two pictures that they prepare themselves. With folders of real models as
arguments, it compares `tarn predict` with timm on those instead. It needs timm, transformers and Pillow.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from timm.models import efficientnet, mobilenetv3, resnet

ROOT = Path(__file__).resolve().parents[2]
FILES = ROOT / "tests" / "files"
PICTURES = ["hub/wide.png", "hub/tall.png"]
INPUTS = {
    "input_size": [3, 40, 40],
    "interpolation": "bicubic",
    "crop_pct": 0.9,
    "mean": [0.4, 0.5, 0.6],
    "std": [0.2, 0.3, 0.25],
}


def tiny_timm_models() -> dict[str, torch.nn.Module]:
    small: dict[str, Any] = {"channels": (8, 8, 8, 8), "stem_width": 4, "stem_type": "deep", "num_classes": 5}
    mobile = mobilenetv3._gen_mobilenet_v3("mobilenetv3_small_100", 0.05, num_classes=5)
    mobile.conv_head, mobile.classifier = torch.nn.Conv2d(mobile.conv_head.in_channels, 8, 1), torch.nn.Linear(8, 5)
    return {
        "resnet18": resnet.ResNet(resnet.BasicBlock, (1, 2, 1, 1), channels=(4, 4, 8, 8), num_classes=5),
        "seresnext26d_32x4d": resnet.ResNet(
            resnet.Bottleneck,
            (1, 1, 1, 1),
            cardinality=2,
            base_width=32,
            avg_down=True,
            block_args={"attn_layer": "se"},
            **small,
        ),
        "mobilenetv3_small_100": mobile,
        "tf_efficientnet_b0": efficientnet._gen_efficientnet(
            "tf_efficientnet_b0", 0.02, 0.4, num_classes=5, bn_eps=1e-3, pad_type="same"
        ),
    }


def randomize(model: torch.nn.Module, pictures: torch.Tensor) -> None:
    """The norms get the pictures' own moments, so that each layer matters. All values fit half precision."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(layer.weight, 0.5, 1.5)
            torch.nn.init.normal_(layer.bias, 0, 0.5)
            layer.momentum = 1
    model.train()(torch.cat([pictures, torch.randn(8, *pictures.shape[1:])]))
    model.eval().half().float()


def store(name: str, config: dict[str, Any], model: torch.nn.Module) -> None:
    folder = FILES / "hub" / name
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config) + "\n")
    weights = {key: value.half() for key, value in model.state_dict().items() if value.is_floating_point()}
    save_file(weights, folder / "model.safetensors")
    (folder / "model.safetensors").chmod(0o644)


def pictures() -> list[Image.Image]:
    return [Image.open(FILES / name) for name in PICTURES]


def prepared(inputs: dict[str, Any]) -> torch.Tensor:
    transform = timm.data.create_transform(**timm.data.resolve_data_config(pretrained_cfg=inputs))
    return torch.stack([transform(picture) for picture in pictures()])


def write() -> None:
    torch.manual_seed(0)
    (FILES / "hub").mkdir(exist_ok=True)
    for name, shape in zip(PICTURES, [(21, 30, 3), (69, 50, 3)], strict=True):
        Image.fromarray(torch.randint(256, shape, dtype=torch.uint8).numpy()).save(FILES / name)
    logits = {}
    for name, model in tiny_timm_models().items():
        randomize(model, prepared(INPUTS))
        store(name, {"architecture": name, "pretrained_cfg": INPUTS}, model)
        logits[name] = model(prepared(INPUTS))

    config = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[8, 16], depths=[1, 2], id2label=dict(enumerate(["ant", "bee", "cat"]))
    )
    network = transformers.ResNetForImageClassification(config)
    processor = transformers.ConvNextImageProcessorPil(
        size={"shortest_edge": 32}, crop_pct=0.8, image_mean=INPUTS["mean"], image_std=INPUTS["std"], resample=2
    )
    inputs = processor(pictures(), return_tensors="pt")["pixel_values"]
    randomize(network, inputs)
    store("transformers", json.loads(config.to_json_string()), network)
    (FILES / "hub/transformers/preprocessor_config.json").write_text(processor.to_json_string())
    logits["transformers"] = network(inputs).logits
    save_file(logits, FILES / "hub/logits.safetensors")
    (FILES / "hub/logits.safetensors").chmod(0o644)


def compare(folder: Path) -> None:
    """The command prints probabilities. Those of the likeliest classes show the logits, up to a constant."""
    config = json.loads((folder / "config.json").read_text())
    model = timm.create_model(config["architecture"], num_classes=config["num_classes"]).eval()
    model.load_state_dict(load_file(folder / "model.safetensors"))
    expected = model(prepared(config["pretrained_cfg"])).log_softmax(1)
    command = [str(ROOT / "build/bin/tarn"), "predict", str(folder), *(str(FILES / name) for name in PICTURES)]
    rows = json.loads(subprocess.check_output([*command, "--json", "--top", "3"]))
    worst = max(
        abs(torch.tensor(guess["probability"]).log() - expected[i, int(guess["class"])])
        for i, row in enumerate(rows)
        for guess in row["top"]
    )
    print(f"{folder.name}: the log-probabilities differ by up to {worst:.1e}")


if __name__ == "__main__":
    with torch.no_grad():
        for argument in sys.argv[1:]:
            compare(Path(argument))
        if len(sys.argv) == 1:
            write()
