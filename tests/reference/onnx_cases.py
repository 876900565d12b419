"""Writes tests/files/onnx/: small networks from both of PyTorch's exporters, and single operators with ONNX's results.

It needs what tests/onnx/check.py does.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from safetensors.numpy import save_file
from torch import nn

OUT = Path(__file__).resolve().parents[1] / "files/onnx"
RANDOM = np.random.default_rng(0)


class Net(nn.Module):
    """Its shuffle and its flattening have the batch size in them, and `norm` follows no convolution to fold into."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.Hardswish(), nn.MaxPool2d(3, 2, 1, ceil_mode=True))
        self.norm = nn.BatchNorm2d(8)
        self.mix = nn.Conv2d(8, 8, 3, padding=1, groups=2, padding_mode="reflect")
        self.scale = nn.Parameter(torch.rand(8, 1, 1))
        self.fc = nn.Linear(32, 5)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.norm(self.stem((x - torch.tensor([0.1, 0.2, 0.3]).view(3, 1, 1)) / 0.5))
        n, c, h, w = x.shape
        x = x + self.scale * nn.functional.gelu(
            self.mix(x.view(n, 2, c // 2, h, w).transpose(1, 2).reshape(n, c, h, w))
        )
        x = nn.functional.avg_pool2d(nn.functional.interpolate(x, scale_factor=2, mode="bilinear"), 4)
        return self.fc(x.reshape(n, -1))


def through_dynamo(model: nn.Module, x: torch.Tensor) -> onnx.ModelProto:
    program = torch.onnx.export(model, (x,), verbose=False)
    assert program is not None
    graph = program.model_proto
    for part in [*graph.graph.node, *graph.graph.value_info, graph.graph]:
        del part.metadata_props[:]  # They have the paths of Python's files.
    return graph


def write_networks() -> None:
    torch.manual_seed(0)
    model, x = Net(), torch.randn(3, 3, 12, 12)
    model(x)
    y = model.eval()(x)
    y.square().sum().backward()
    gradients = {f"grad/{key}": np.asarray(parameter.grad) for key, parameter in model.named_parameters()}
    graph = through_dynamo(model, x[:1])
    (OUT / "dynamo.onnx.data").unlink(missing_ok=True)
    onnx.save(graph, OUT / "dynamo.onnx", save_as_external_data=True, location="dynamo.onnx.data", size_threshold=256)
    free = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(model, (x,), OUT / "script.onnx", dynamo=False, opset_version=11, **free)
    trained = {"training_y": model.train()(x).detach().numpy(), "running_mean": np.asarray(model.norm.running_mean)}
    save_file({"x": x.numpy(), "y": y.detach().numpy(), **gradients, **trained}, OUT / "network.safetensors")


class Listener(nn.Module):
    """Its mask, and the zeros from which its recurrent layers start, are no weights."""

    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(2, 2, batch_first=True, bidirectional=True)
        self.lstm = nn.LSTM(4, 4, batch_first=True)
        self.encoder = nn.TransformerEncoderLayer(4, 2, 3, dropout=0, batch_first=True)
        self.mix = nn.Parameter(torch.empty(5, 4, 2))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        steps, (_, cell) = self.lstm(self.gru(x)[0])
        mask = torch.full((5, 5), -torch.inf).triu(1)
        return torch.einsum("btf,tfc->bc", self.encoder(steps + cell.transpose(0, 1), mask), self.mix)


def write_sequences() -> None:
    torch.manual_seed(0)
    model, x = Listener().eval(), torch.randn(3, 5, 2)
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.5)  # Exporters merge weights that are equal.
    onnx.save(through_dynamo(model, x[:1]), OUT / "sequences_dynamo.onnx")
    free: dict[str, Any] = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(model, (x[:1],), OUT / "sequences_script.onnx", dynamo=False, **free)
    y = model(x)
    y.square().mean().backward()
    torch.optim.SGD(model.parameters(), 0.1, weight_decay=0.1).step()
    results = {"x": x, "y": y, "y after a step": model(x)}
    save_file({key: value.detach().numpy() for key, value in results.items()}, OUT / "sequences.safetensors")


def real(*shape: int) -> Any:
    return RANDOM.normal(size=shape).astype(np.float32)


def ints(*values: int) -> Any:
    return np.array(values, np.int64)


def floats(*values: float) -> Any:
    return np.array(values, np.float32)


def operator_cases() -> list[tuple[str, int, list[Any], dict[str, Any]]]:
    """Each is an operator, an opset, its inputs with None for one that is left out, and its attributes."""
    x, c = real(2, 4, 5, 6), real(4)
    window = {"kernel_shape": [3, 2], "strides": [2, 2]}
    plain = "Relu Elu Celu Selu Gelu Sigmoid HardSigmoid HardSwish Mish Tanh Softplus Softsign Shrink ThresholdedRelu"
    plain += " LeakyRelu Neg Abs Sign Floor Ceil Round Reciprocal Exp Erf Sin Cos GlobalMaxPool GlobalAveragePool"
    plain += " GlobalLpPool Hardmax LpNormalization MeanVarianceNormalization Transpose Flatten Dropout"
    reductions = "Sum Mean Max Min Prod L1 L2 SumSquare LogSumExp"
    placings = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
    cases: list[tuple[str, int, list[Any], dict[str, Any]]] = [
        ("Conv", 11, [x, real(6, 2, 2, 3), real(6)], {"group": 2, "auto_pad": "SAME_LOWER", "strides": [2, 2]}),
        ("Conv", 11, [x, real(3, 4, 2, 2)], {"pads": [0, 2, 1, 0], "dilations": [2, 1]}),
        ("ConvTranspose", 11, [x, real(4, 3, 3, 3), real(3)], {"pads": [0, 2, 1, 0], "strides": [2, 3]}),
        ("ConvTranspose", 11, [x, real(4, 3, 3, 3)], {"output_padding": [1, 0], "strides": [2, 2], "pads": [1] * 4}),
        ("ConvTranspose", 11, [x, real(4, 3, 3, 3)], {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
        ("Gemm", 13, [real(3, 2), real(3, 4), real(1, 4)], {"transA": 1, "alpha": 0.5, "beta": 2.0}),
        ("MatMul", 13, [x, real(4, 6, 2)], {}),
        ("MaxPool", 12, [x], {**window, "ceil_mode": 1, "dilations": [1, 2], "pads": [0, 1, 1, 0]}),
        ("AveragePool", 19, [x], {**window, "ceil_mode": 1, "count_include_pad": 1, "pads": [1, 0, 0, 1]}),
        ("AveragePool", 11, [x], {**window, "auto_pad": "SAME_UPPER"}),
        ("LpPool", 18, [x], {**window, "p": 3}),
        ("MaxUnpool", 11, [real(2, 1, 2), ints(1, 2, 4, 7).reshape(2, 1, 2)], {"kernel_shape": [2], "strides": [2]}),
        ("BatchNormalization", 9, [x, c, real(4), real(4), np.abs(c)], {"epsilon": 0.1}),
        ("InstanceNormalization", 6, [x, c, real(4)], {}),
        ("GroupNormalization", 21, [x, c, real(4)], {"num_groups": 2}),
        ("LayerNormalization", 17, [x, real(5, 6), real(5, 6)], {"axis": 2}),
        ("RMSNormalization", 23, [x, real(6)], {}),
        ("LRN", 13, [x], {"size": 3, "alpha": 0.5}),
        ("Softmax", 11, [x], {"axis": 2}),
        ("LogSoftmax", 13, [x], {"axis": 2}),
        ("PRelu", 16, [x, real(4, 1, 1)], {}),
        ("PRelu", 16, [x, real(6)], {}),
        ("Clip", 6, [x], {"min": -0.5}),
        ("Clip", 13, [x, None, np.array(0.5, np.float32)], {}),
        ("Div", 14, [ints(7, -7, 7), ints(2, 2, -3)], {}),
        ("Mod", 13, [ints(7, -7, 7), ints(2, 2, -3)], {}),
        ("Mean", 13, [x, real(6), real(5, 1)], {}),
        ("ReduceSum", 11, [x], {"axes": [-1, 1], "keepdims": 0}),
        ("ReduceL1", 18, [x], {"noop_with_empty_axes": 1}),
        ("ArgMin", 13, [np.round(x)], {"axis": -1, "select_last_index": 1}),
        ("CumSum", 14, [x, np.array(2)], {"exclusive": 1, "reverse": 1}),
        ("Upsample", 7, [x], {"scales": [1.0, 1.0, 2.0, 3.0]}),
        ("Resize", 10, [x, floats(1, 1, 2, 2)], {"mode": "linear"}),
        ("Resize", 19, [x, None, None, ints(3, 4)], {"mode": "cubic", "antialias": 1, "axes": [2, 3]}),
        ("Resize", 19, [x, None, None, ints(9, 9)], {"axes": [3, 2], "keep_aspect_ratio_policy": "not_larger"}),
        ("Pad", 10, [x], {"pads": [0, 0, 1, 0, 0, 1, 0, 2], "value": 3.0}),
        ("Pad", 18, [x, ints(1, -1, 2, 3), None, ints(-1, 2)], {"mode": "edge"}),
        ("Pad", 19, [x, ints(0, 0, 2, 1, 0, 0, 1, 3)], {"mode": "wrap"}),
        ("Slice", 9, [x], {"starts": [1, -4], "ends": [2**63 - 1, -1], "axes": [1, 3]}),
        ("Slice", 13, [x, ints(-1, 9), ints(-(2**63), 1), ints(2, 3), ints(-1, -2)], {}),
        ("Gather", 13, [x, ints(-1, 0, 2, 2).reshape(2, 2)], {"axis": 2}),
        ("ScatterElements", 18, [real(3, 4), ints(2, -3).reshape(1, 2), real(1, 2)], {}),
        ("DepthToSpace", 13, [real(1, 8, 2, 3)], {"blocksize": 2}),
        ("DepthToSpace", 13, [real(1, 8, 2, 3)], {"blocksize": 2, "mode": "CRD"}),
        ("SpaceToDepth", 13, [real(1, 2, 4, 6)], {"blocksize": 2}),
        ("Reshape", 14, [x, ints(0, -1, 3)], {}),
        ("Unsqueeze", 11, [x], {"axes": [-1, 0]}),
        ("Expand", 13, [real(3, 1), ints(2, 1, 4)], {}),
        ("Tile", 13, [real(2, 3), ints(2, 2)], {}),
        ("Shape", 15, [x], {"start": 1, "end": -1}),
        ("Range", 11, [np.array(9), np.array(0), np.array(-4)], {}),
    ]
    cases += [(op, 21, [x[:1, :, :2]], {}) for op in plain.split()]
    cases += [(f"Reduce{op}", 18, [x, ints(1, -1)], {}) for op in reductions.split()]
    resizing = [{"mode": mode, "coordinate_transformation_mode": p} for p in placings for mode in ("nearest", "cubic")]
    cases += [("Resize", 19, [x[:1, :1], None, floats(1, 1, 1.7, 0.6)], how) for how in resizing]
    large, labels, volume = ints(2**62 + 1, -(2**62) - 3, 2**63 - 1, -7), ints(3, 0, 2), real(2, 2, 2, 3, 4)
    cases += [
        ("Celu", 12, [floats(-1, 0, 1)], {"alpha": -0.5}),
        ("MatMul", 13, [ints(2**40 + 1, 3, -4, 5).reshape(2, 1, 2), ints(2**20 + 1, 5, 6, 7).reshape(2, 2)], {}),
        ("Div", 14, [large, ints(3, 7, 1, 2**40)], {}),
        ("Mod", 13, [large, ints(3, 7, -10, 2**40)], {}),
        ("IsInf", 20, [floats(-np.inf, np.inf, np.nan, 1)], {"detect_negative": 0}),
        ("Resize", 10, [x[:1, :1], floats(1, 1, 0.6, 1.5)], {}),
        ("ScatterND", 18, [real(3, 4, 2), ints(2, -1, 0, 1).reshape(2, 2), real(2, 2)], {}),
        ("ScatterND", 18, [ints(1, 2, 3), ints(0, 2, 0).reshape(3, 1), ints(4, 5, 6)], {"reduction": "add"}),
        ("GatherND", 13, [volume, ints(1, -1, 0, 1).reshape(2, 1, 2)], {"batch_dims": 1}),
        ("NonZero", 13, [np.round(real(3, 4))], {}),
        ("OneHot", 11, [ints(1, -1, 7), np.array(4), floats(2, 5)], {"axis": 0}),
        ("Trilu", 14, [real(2, 3, 4), np.array(-1)], {"upper": 0}),
        ("EyeLike", 9, [real(3, 4)], {"k": 1}),
        ("Col2Im", 18, [real(2, 8, 12), ints(4, 4), ints(2, 2)], {"pads": [1, 0, 0, 0]}),
        ("AffineGrid", 20, [real(2, 2, 3), ints(2, 1, 3, 4)], {}),
        ("AffineGrid", 20, [real(2, 3, 4), ints(2, 1, 2, 3, 2)], {"align_corners": 1}),
        ("NegativeLogLikelihoodLoss", 13, [real(3, 4), labels], {"reduction": "none"}),
        ("SoftmaxCrossEntropyLoss", 13, [real(3, 4), labels, np.abs(c)], {"ignore_index": 2}),
    ]
    outside = ["zeros", "border", "reflection"]
    cases += [("GridSample", 20, [volume, real(2, 2, 1, 3, 3)], {"padding_mode": mode}) for mode in outside]
    steps, lengths, state = real(4, 3, 2), np.array([4, 1, 2], np.int32), real(2, 3, 2)
    both: dict[str, Any] = {"hidden_size": 2, "direction": "bidirectional"}
    gru, lstm = ([real(2, rows, 2), real(2, rows, 2), real(2, 2 * rows), lengths, state] for rows in (6, 8))
    heads = {"q_num_heads": 4, "kv_num_heads": 2, "is_causal": 1}
    return cases + [
        ("GRU", 14, [steps, *gru], both),
        ("LSTM", 14, [steps, *lstm, real(2, 3, 2), real(2, 6)], both),
        ("Attention", 23, [real(2, 3, 8), real(2, 3, 4), real(2, 3, 6), real(3, 3)], heads),
    ]


def write_operators() -> None:
    tensors: dict[str, Any] = {}
    for number, (op, opset, inputs, attributes) in enumerate(operator_cases()):
        ports = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
        weights = [numpy_helper.from_array(v, name) for name, v in zip(ports[1:], inputs[1:], strict=True) if name]
        first = helper.make_tensor_value_info("x0", helper.np_dtype_to_tensor_dtype(inputs[0].dtype), inputs[0].shape)
        node = helper.make_node(op, ports, ["y"], **attributes)
        graph = helper.make_graph([node], op, [first], [helper.make_empty_tensor_value_info("y")], weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
        model.producer_name = "pytorch"  # For the corners of Resize, on which ONNX Runtime sides with it.
        try:
            y = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x0": inputs[0]})[0]
        except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
            y = ReferenceEvaluator(model).run(None, {"x0": inputs[0]})[0]
        name = f"{op}-{number}"
        onnx.save(model, OUT / f"operators/{name}.onnx")
        tensors |= {f"{name}/x": np.array(inputs[0], order="C"), f"{name}/y": np.array(y, order="C")}
    save_file(tensors, OUT / "operators.safetensors")


def write_classifiers() -> None:
    """For the command. `planes` scales its pictures, which have no channel axis, and ends as SqueezeNet does."""
    graphs = {
        "sigmoid": """(float[1, 2] x) => (float[1, 2] y) <float[2, 2] w = {1, 0, 0, 1}> {
            logits = MatMul(x, w)  y = Sigmoid(logits) }""",
        "binary": """(float[1, 2] x) => (float y) <float[2, 1] w = {1, 0}> {
            logit = MatMul(x, w)  p = Sigmoid(logit)  y = Squeeze(p) }""",
        "planes": """(float[1, 28, 28] x) => (float[2] y)
            <float white = {255}, int64[1] one = {1},
             float[2, 1, 1, 1] a = {1, 2}, float[2, 2, 1, 1] b = {1, 0, 0, 1}> {
            scaled = Div(x, white)  plane = Unsqueeze(scaled, one)  maps = Conv(plane, a)
            scores = Conv(maps, b)  positive = Relu(scores)
            means = GlobalAveragePool(positive)  y = Squeeze(means) }""",
    }
    for name, graph in graphs.items():
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {name} {graph}')
        onnx.checker.check_model(model, full_check=True)
        onnx.save(model, OUT / f"{name}.onnx")


if __name__ == "__main__":
    (OUT / "operators").mkdir(parents=True, exist_ok=True)
    write_networks()
    write_sequences()
    write_operators()
    write_classifiers()
