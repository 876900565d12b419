"""Holds tarn's ONNX to other programs: ONNX's conformance cases, PyTorch, Keras and ONNX Runtime.

docs/onnx.md says what to install. All files are made in a temporary folder.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

ROOT = Path(__file__).resolve().parents[2]
NETWORKS = "resnet18 mobilenet_v2 mobilenet_v3_small mobilenet_v3_large efficientnet_b0 squeezenet1_1"
NETWORKS += " shufflenet_v2_x1_0 convnext_tiny"
# Draws from NumPy's generator, and what the manual says is refused.
LEFT_OUT = re.compile(
    r"training_dropout(_default)?$|bernoulli_seed|gridsample_bicubic|scatter.*(max|min|mul)|col2im_5d"
    r"|attention(?!.*expanded).*(softcap|past|qk_matmul|padded_kv)"
)
SEQUENCE_OPERATORS = {"RNN", "GRU", "LSTM", "Einsum"}
Result = tuple[str, str]  # A case, and what is wrong with it.


def difference(got: Any, expected: Any, rtol: float, atol: float) -> str:
    if got.shape != expected.shape:
        return f"shape {got.shape}, not {expected.shape}"
    if np.allclose(got, expected, rtol, atol, equal_nan=True):
        return ""
    return f"off by {np.abs(got.astype(float) - expected).max():.3g}"


def scale_of(values: Any) -> float:
    return float(np.abs(values[np.isfinite(values)].astype(float)).max(initial=0))


class Tarn:
    def __init__(self, worker: Path, folder: Path) -> None:
        self.worker, self.folder = worker, folder

    def check(self, model: Path, inputs: dict[str, Any], expected: Any, rtol: float, atol: float, fast: bool) -> str:
        """With `fast`, `compile` must also have kept a graph."""
        files = [self.folder / "inputs", self.folder / "outputs"]
        save_file({name: np.array(value, order="C") for name, value in inputs.items()}, files[0])
        run = subprocess.run([self.worker, "run", model, *files], capture_output=True, text=True)
        if run.returncode:
            return run.stderr.strip() or f"status {run.returncode}"
        faults = [difference(got, expected, rtol, atol) for got in load_file(files[1]).values()]
        return max(faults) or (safe_open(files[1], "np").metadata()["why_eager"] if fast else "")


def conformance(tarn: Tarn, options: argparse.Namespace) -> Iterator[Result]:
    """Each case with a float32 input and one float32 output, whose operators the manual lists. Those of
    the sequence operators, which have few such, count with any type and once for each output."""
    manual = (ROOT / "docs/onnx.md").read_text()
    listed = set(re.findall(r"\w+", manual.split("## Operators")[1].split("\n\n")[1]))
    files = sorted(options.cases.glob("*/*/model.onnx"))
    if not files:
        sys.exit(f"check: {options.cases} has no cases; name the backend/test/data of onnx 1.22 with --cases")
    for file in files:
        if LEFT_OUT.search(file.parent.name):
            continue
        model = onnx.load(file)
        graph = model.graph
        weights = {tensor.name for tensor in graph.initializer}
        inputs = [port for port in graph.input if port.name not in weights]
        is_float = [port.type.tensor_type.elem_type == onnx.TensorProto.FLOAT for port in [*inputs[:1], *graph.output]]
        used = {node.op_type for node in graph.node}
        if not (is_float == [True, True] or used <= SEQUENCE_OPERATORS) or not inputs or not used <= listed:
            continue
        data = file.parent / "test_data_set_0"
        tensors = [onnx.load_tensor(data / f"input_{i}.pb") for i in range(len(inputs))]
        for port, tensor in zip(inputs[1:], tensors[1:], strict=True):
            tensor.name = port.name
            graph.initializer.append(tensor)
        for i, output in enumerate(list(graph.output)):
            del graph.output[:]
            graph.output.append(output)
            onnx.save(model, tarn.folder / "case.onnx")
            x, y = numpy_helper.to_array(tensors[0]), numpy_helper.to_array(onnx.load_tensor(data / f"output_{i}.pb"))
            yield file.parent.name, tarn.check(tarn.folder / "case.onnx", {inputs[0].name: x}, y, 1e-3, 1e-6, False)


def exports() -> Iterator[tuple[str, bool, dict[str, Any]]]:
    """The ways in which PyTorch exports: a name, whether the batch size is free, and the arguments."""
    free: dict[str, dict[str, Any]] = {
        "dynamo": {"dynamic_shapes": [{0: "batch"}]},
        "TorchScript": {"dynamic_axes": {"x": {0: "batch"}}},
    }
    for exporter, sizes in free.items():
        how = {"input_names": ["x"], "dynamo": exporter == "dynamo", "verbose": False}
        yield f"{exporter}, fixed batch", False, how
        yield f"{exporter}, free batch", True, {**how, **sizes}


def torchvision(tarn: Tarn, options: argparse.Namespace) -> Iterator[Result]:
    """Through both exporters, with the batch size fixed at 1 and free, and then on three images."""
    import torch

    sys.modules["torchvision._meta_registrations"] = types.ModuleType("empty")  # It needs the compiled ops.
    from torchvision import models

    torch.manual_seed(0)
    for name in options.networks.split():
        model = models.get_model(name)
        x = torch.randn(3, 3, 224, 224)
        with torch.no_grad():
            for key, parameter in model.named_parameters():
                if parameter.dim() != 4 and (parameter.dim() != 2 or "layer_scale" in key):
                    parameter += 0.1 * torch.rand_like(parameter)
            for module in model.modules():
                if isinstance(module, torch.nn.BatchNorm2d):
                    module.momentum = 1  # With the initial moments, the logits would hardly depend on the image.
            model(torch.randn(8, 3, 224, 224))
            y = model.eval()(x).numpy()
        for case, is_free, how in exports():
            file = tarn.folder / "network.onnx"
            torch.onnx.export(model, (x[: 1 + is_free],), file, **how)
            yield f"{name}, {case}", tarn.check(file, {"x": x.numpy()}, y, 0, 1e-3 * scale_of(y), True)


def in_runtime(tarn: Tarn, file: Path, x: Any, is_free: bool) -> str:
    """A file whose batch is fixed at 1 must give what ONNX Runtime gives for each sample alone."""
    import onnxruntime

    session = onnxruntime.InferenceSession(file)
    y = np.concatenate([session.run(None, {"x": part})[0] for part in np.split(x, 1 if is_free else len(x))])
    return tarn.check(file, {"x": x}, y, 1e-4, 1e-5 * scale_of(y), False)


def pytorch(tarn: Tarn, options: argparse.Namespace) -> Iterator[Result]:
    """Each op of docs/pytorch.md that an exporter can write, with the batch size fixed at 1 and free."""
    import torch
    import torch_ops

    x = torch.randn(3, 4, 6, 6, generator=torch.Generator().manual_seed(0))
    for name, model in torch_ops.models().items():
        for case, is_free, how in exports():
            file = tarn.folder / "op.onnx"
            try:
                torch.onnx.export(model, (x[: 1 + is_free],), file, **how)
            except (RuntimeError, TypeError):
                continue
            yield f"{name}, {case}", in_runtime(tarn, file, x.numpy(), is_free)


def keras(tarn: Tarn, options: argparse.Namespace) -> Iterator[Result]:
    subprocess.run([options.keras_python, Path(__file__).with_name("keras_models.py"), tarn.folder], check=True)
    for file in sorted(tarn.folder.glob("keras_*.onnx")):
        x, y = np.load(file.with_suffix(".npz")).values()
        yield file.stem, tarn.check(file, {onnx.load(file).graph.input[0].name: x}, y, 0, 1e-3 * scale_of(y), True)


def export(tarn: Tarn, options: argparse.Namespace) -> Iterator[Result]:
    """The example networks, the ops and the pooling cases, in ONNX Runtime."""
    import onnxruntime

    onnxruntime.set_default_logger_severity(3)
    subprocess.run([tarn.worker, "export", tarn.folder], check=True)
    for file in sorted(tarn.folder.glob("*.safetensors"), key=lambda path: int(path.stem)):
        tensors, model = load_file(file), file.with_suffix(".onnx")
        try:
            onnx.checker.check_model(model, full_check=True)
            session = onnxruntime.InferenceSession(model)
            pairs = [(tensors[key], tensors[key[:-1] + "y"]) for key in tensors if key.endswith("x")]
            fault = max(difference(session.run(None, {"input": x})[0], y, 1e-4, 1e-5 * scale_of(y)) for x, y in pairs)
        except Exception as error:
            fault = str(error)
        yield safe_open(file, "np").metadata()["name"], fault


def main() -> int:
    parts = {part.__name__: part for part in (conformance, torchvision, pytorch, keras, export)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worker", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--cases", type=Path, default=Path(onnx.__file__).parent / "backend/test/data")
    parser.add_argument("--networks", default=NETWORKS, help="torchvision's names, with spaces between")
    parser.add_argument("--keras-python", default=sys.executable, help="one that has tensorflow and tf2onnx")
    options = parser.parse_args()
    failed = False
    for name in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            results = list(parts[name](Tarn(options.worker, Path(folder)), options))
        faults = [f"  {case}: {fault}" for case, fault in results if fault]
        print(f"{name}: {len(results) - len(faults)} of {len(results)} pass", *faults, sep="\n", flush=True)
        failed = failed or bool(faults) or not results
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
