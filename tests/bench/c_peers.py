"""Times tarn's C files beside those of onnx2c and emx-onnx-cgen, here and on an emulated Cortex-M4.

It needs numpy, onnx, onnxruntime and emx-onnx-cgen from PyPI, and what examples/firmware/run.sh needs.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]
NETWORKS = {"resnet8": ((3, 32, 32), 10), "dscnn": ((1, 49, 10), 12), "mobilenet": ((3, 96, 96), 2)}

# Every program's model is called through MODEL(input, output).
TARN_CALL = """#include "model.h"
static double arena[(MODEL_ARENA_BYTES + 7) / 8];
#define MODEL(x, y) model_run(x, y, arena)
"""
PEER_CALL = "void MODEL(const float*, float*);\n"
MAIN = """#include <stdio.h>
#include <time.h>
#include "board.h"
static float input[INPUTS], output[OUTPUTS];
int main(void) {
  for (int i = 0; i < INPUTS; ++i) input[i] = (float)(i * 37 % 256);
#ifdef __arm__
  MODEL(input, output);
  const uint64_t start = board_time();
  MODEL(input, output);
  const unsigned long count = (unsigned long)(board_time() - start);
  printf("%lu instructions %lu bytes\\n", count, (unsigned long)board_ram_used());
#else
  int runs = 0;
  for (; clock() < CLOCKS_PER_SEC / 2; ++runs) MODEL(input, output);
  printf("%f", 1000.0 * (double)clock() / CLOCKS_PER_SEC / runs);
  for (int i = 0; i < OUTPUTS; ++i) printf(" %f", (double)output[i]);
#endif
  return 0;
}
"""


def run(folder: Path, *command: object, ram: int = 0) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(
        words, cwd=folder, env={**os.environ, "RAM_BYTES": str(ram)}, capture_output=True, text=True
    )
    if result.returncode:
        sys.exit(f"{' '.join(words)}\n{result.stderr}")
    return result.stdout


def simplify(folder: Path) -> None:
    """The peers get a batch of one, and their norms folded, as their users would give them."""
    model = onnx.load(folder / "model.onnx")
    for port in [*model.graph.input, *model.graph.output]:
        port.type.tensor_type.shape.dim[0].dim_value = 1
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folder / "model.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    model = onnx.load(folder / "model.onnx")
    del model.opset_import[:]
    model.opset_import.append(onnx.helper.make_opsetid("", 17))
    onnx.save(model, folder / "model.onnx")


def write_programs(folder: Path, name: str, flags: argparse.Namespace) -> list[str]:
    """Makes a folder with model.c and main.c for each program."""
    shape, classes = NETWORKS[name]
    pictures = np.random.default_rng(0).uniform(0, 255, (8 * classes, *shape)).astype(np.float32)
    np.savez(folder / "data.npz", x=pictures, y=np.arange(8 * classes) % classes)
    model = ROOT / "examples/models" / f"{name}.json"
    run(
        folder, flags.tarn, "train", "--data", "data.npz", "--model", model, "--epochs", 2, "--shift", 0, "--out", "run"
    )
    run(folder, flags.tarn, "export", "run", "model.onnx")
    simplify(folder)
    peer = {"tarn": "", "tarn int8": "", "emx-onnx-cgen": "model"} | ({"onnx2c": "entry"} if flags.onnx2c else {})
    for program, function in peer.items():
        (folder / program).mkdir()
        call = f"#define MODEL {function}\n{PEER_CALL}" if function else TARN_CALL
        sizes = f"#define INPUTS {np.prod(shape)}\n#define OUTPUTS {classes}\n"
        (folder / program / "main.c").write_text(sizes + call + MAIN)
    run(folder, flags.tarn, "export", "run", "tarn/model.c")
    run(folder, flags.tarn, "export", "run", "tarn int8/model.c", "--int8", "--data", "data.npz")
    whole = ["--large-temp-threshold", 0, "--large-weight-threshold", 0, "--fp32-accumulation-strategy", "simple"]
    run(folder, Path(sys.executable).parent / "emx-onnx-cgen", "compile", "model.onnx", "emx-onnx-cgen/model.c", *whole)
    if flags.onnx2c:
        (folder / "onnx2c/model.c").write_text(run(folder, flags.onnx2c, "model.onnx"))
    return list(peer)


def time_here(folder: Path, programs: list[str], compiler: str) -> dict[str, float]:
    """Milliseconds, as the median of alternating rounds."""
    for program in programs:
        run(folder / program, *compiler.split(), "-w", f"-I{ROOT}/examples/firmware", "main.c", "model.c", "-lm")
    rounds = [{p: np.array(run(folder / p, "./a.out").split(), float) for p in programs} for _ in range(5)]
    for program in set(programs) - {"tarn int8"}:
        np.testing.assert_allclose(rounds[0][program][1:], rounds[0]["tarn"][1:], atol=1e-3)
    return {program: statistics.median(each[program][0] for each in rounds) for program in programs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tarn", type=os.path.abspath)
    parser.add_argument("--onnx2c", type=os.path.abspath, help="its program, if you have built it")
    parser.add_argument("--compilers", nargs="+", default=["gcc -O2", "gcc -O3 -march=native", "clang -O2"])
    flags = parser.parse_args()
    print("| Network | Code |", *(f"{c}, ms |" for c in flags.compilers), "M4, million instructions | M4, KB of RAM |")
    for name in NETWORKS:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            programs = write_programs(folder, name, flags)
            times = [time_here(folder, programs, compiler) for compiler in flags.compilers]
            for program in programs:
                said = run(folder / program, ROOT / "examples/firmware/run.sh", "main.c", "model.c", ram=4 << 20)
                instructions, ram = map(int, re.findall(r"(\d+) (?:instructions|bytes)", said))
                cells = [f"{each[program]:.2f}" for each in times] + [f"{instructions / 1e6:.1f}", f"{ram / 1024:.0f}"]
                print("|", " | ".join([name, program, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
