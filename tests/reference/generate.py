"""Writes the test fixtures from PyTorch 2.14, or compares tarn with it on fresh cases.

generate.py                                  rewrites the fixtures beside this file
generate.py --live 5000 build/bin/tarn_tests runs that many new pooling cases, a fifth as many other layers, and
                                             each op at random sizes through the tests
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import layer_cases
import network_cases
import op_cases
import pooling_cases
import port_cases
import schedule_cases
import sequence_cases
import torch
from safetensors.torch import save_file

HERE = Path(__file__).resolve().parent


def save(path: Path, tensors: dict[str, torch.Tensor], metadata: dict[str, str] | None = None) -> None:
    save_file({key: value.detach().contiguous().clone() for key, value in tensors.items()}, path, metadata)
    path.chmod(0o644)
    print(f"{path.name}: {path.stat().st_size:,} bytes")


def save_pooling(path: Path, count: int, seed: int, budget: int) -> None:
    tensors: dict[str, torch.Tensor] = {}
    layers = {}
    for number, (layer, case) in enumerate(pooling_cases.cases(count, seed, budget)):
        layers[str(number)] = layer
        tensors |= {f"{number}/{key}": value for key, value in case.items()}
    save(path, tensors, layers)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--live", nargs=2, metavar=("COUNT", "TESTS"))
    parser.add_argument("--seed", type=int, default=random.randrange(2**31), help="of the live cases")
    args = parser.parse_args()
    if not torch.__version__.startswith("2.14."):
        parser.error(f"needs PyTorch 2.14, got {torch.__version__}")
    if args.live:
        print(f"seed {args.seed}")
        with tempfile.TemporaryDirectory() as folder:
            dice = random.Random(args.seed)
            sizes = {"N": dice.randint(2, 5), "C": 4 * dice.randint(1, 9)} | {
                axis: 2 * dice.randint(2, 9) for axis in "HW"
            }
            save_pooling(Path(folder) / "pooling.safetensors", int(args.live[0]), args.seed, 6000)
            save(Path(folder) / "layers.safetensors", *layer_cases.layers(int(args.live[0]) // 5, args.seed, 5))
            save(Path(folder) / "ops.safetensors", *op_cases.ops(sizes, args.seed))
            environment = os.environ | {"TARN_FIXTURES": folder}
            return subprocess.run([args.live[1], "[live]"], env=environment, check=False).returncode
    save_pooling(HERE / "pooling.safetensors", 680, 0, 300)
    save(HERE / "ops.safetensors", *op_cases.ops())
    save(HERE / "layers.safetensors", *layer_cases.layers(130, 0, 1))
    save(HERE / "optimizers.safetensors", op_cases.optimizers())
    save(HERE / "schedules.safetensors", *schedule_cases.schedules())
    save(HERE / "networks.safetensors", *network_cases.networks())
    save(HERE / "sequences.safetensors", *sequence_cases.sequences())
    for name, tensors in port_cases.ports():
        save(HERE / "ports" / f"{name}.safetensors", tensors)
    return 0


if __name__ == "__main__":
    sys.exit(main())
