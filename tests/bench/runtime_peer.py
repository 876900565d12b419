"""ONNX Runtime's or OpenVINO's side of the benchmark: inference in float32, on PyTorch's export of the network."""

import functools
import importlib
import io
import json
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

import torch
from peer import build, median_seconds

Runner = Callable[[Any], Any]


def onnxruntime(model: bytes, threads: int) -> Runner:
    library = importlib.import_module("onnxruntime")
    options = library.SessionOptions()
    options.intra_op_num_threads = threads
    session = library.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda x: session.run(None, {"x": x})


def openvino(model: bytes, threads: int) -> Runner:
    core = importlib.import_module("openvino").Core()
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    return lambda x: request.infer(x, share_inputs=True, share_outputs=True)


@functools.lru_cache(maxsize=1)
def prepared(runtime: str, threads: int, spec: str, shape: tuple[int, ...]) -> Runner | None:
    """None if PyTorch cannot export the network."""
    file = io.BytesIO()
    try:
        torch.onnx.export(build(json.loads(spec)).eval(), (torch.rand(shape),), file, input_names=["x"], dynamo=False)
    except torch.onnx.errors.OnnxExporterError:
        return None
    return {"onnxruntime": onnxruntime, "openvino": openvino}[runtime](file.getvalue(), threads)


def main() -> None:
    threads, runtime = int(sys.argv[1]), sys.argv[2]
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)  # It only exports, and should leave no threads spinning.
    version = importlib.import_module(runtime).__version__.split("-")[0]
    # An export that fails prints its whole graph, which must not get among the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    print(json.dumps({"name": f"{runtime} {version}"}), file=answers)
    for line in sys.stdin:
        request = json.loads(line)
        run = prepared(runtime, threads, json.dumps(request["model"]), tuple(request["shape"]))
        x = torch.rand(request["shape"]).numpy()
        seconds = run and median_seconds(functools.partial(run, x), request["budget"])
        print(json.dumps({"seconds": seconds}), file=answers)


if __name__ == "__main__":
    main()
