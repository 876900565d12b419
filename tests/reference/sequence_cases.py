"""Recurrent layers, attention, einsum and ctc_loss in PyTorch, in float64. ../sequence_cases.hpp runs the same."""

import json
import math
from typing import Any

import torch
from op_cases import Tensors, narrowed, real
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import rnn

Case = tuple[Any, dict[str, Any]]  # A JSON layer or a function's name, and the arguments of the call.


def recurrent_cases() -> list[Case]:
    cases: list[Case] = []
    deep = {"num_layers": 2, "bidirectional": True}
    lengths = torch.tensor([2, 4, 1])
    kinds: list[tuple[str, dict[str, Any]]] = [("RNN", {}), ("RNN", {"nonlinearity": "relu"}), ("GRU", {})]
    for kind, own in [*kinds, ("LSTM", {}), ("LSTM", {"proj_size": 2})]:
        spec = {"type": kind, "input_size": 2, "hidden_size": 3} | own

        def state(*leading: int, kind: str = kind, own: dict[str, Any] = own) -> Tensors:
            return {"h": real(*leading, own.get("proj_size", 3))} | ({"c": real(*leading, 3)} if kind == "LSTM" else {})

        cases += [
            (spec, {"x": real(18, 1, 2)}),
            (spec | {"bias": False, "batch_first": True}, {"x": real(4, 2)} | state(1)),
            (spec | {"batch_first": True}, {"x": real(9, 2, 2)} | state(1, 9)),
            (spec | deep | {"batch_first": True}, {"x": real(3, 5, 2), "lengths": lengths} | state(4, 3)),
        ]
        if "proj_size" not in own:
            cell = spec | {"type": kind + "Cell"}
            cases += [(cell, {"x": real(4, 2)} | state(4)), (cell | {"bias": False}, {"x": real(2)})]
    gru = {"type": "GRU", "input_size": 2, "hidden_size": 3}
    return [
        *cases,
        (gru | {"num_layers": 2, "dropout": 1}, {"x": real(3, 2, 2)}),
        (gru | {"bidirectional": True}, {"x": real(4, 9, 2), "lengths": torch.arange(9) % 4 + 1}),
    ]


def hiding(*shape: int) -> Tensor:
    """A random mask that leaves each row its first place."""
    return (torch.rand(shape) < 0.4) & (torch.arange(shape[-1]) > 0)


def attention_cases() -> list[Case]:
    def inputs(query: list[int], key: list[int], value: list[int] | None = None, **more: Any) -> dict[str, Any]:
        return {"x": real(*query), "key": real(*key), "value": real(*(value or key))} | more

    heads = {"type": "MultiheadAttention", "embed_dim": 4, "num_heads": 2}
    first = heads | {"batch_first": True}
    extended = heads | {"add_bias_kv": True, "add_zero_attn": True, "kdim": 3, "vdim": 5}
    encoder = {"type": "TransformerEncoderLayer", "d_model": 4, "nhead": 2, "dim_feedforward": 3, "dropout": 0}
    other = encoder | {"activation": "gelu", "norm_first": True, "batch_first": True, "layer_norm_eps": 0.1}
    blind = torch.tensor([[False, True, False], [True, True, True]])
    causal = torch.ones(3, 3).triu(1).bool()
    usual = [2, 2, 4], [2, 3, 4]
    sdpa = "scaled_dot_product_attention"
    return [
        (heads, inputs([2, 3, 4], [5, 3, 4])),
        (heads | {"bias": False}, inputs([2, 4], [3, 4], key_padding_mask=hiding(3), attn_mask=hiding(2, 2, 3))),
        (first, inputs(*usual, attn_mask=real(4, 2, 3), key_padding_mask=real(2, 3), average_attn_weights=False)),
        (first, inputs(*usual, key_padding_mask=blind)),
        (first, inputs(*usual, key_padding_mask=blind, need_weights=False)),
        (first, inputs([2, 3, 4], [2, 3, 4], attn_mask=causal, is_causal=True, need_weights=False)),
        (first | {"dropout": 1}, inputs(*usual)),
        (extended, inputs([2, 2, 4], [3, 2, 3], [3, 2, 5], attn_mask=hiding(2, 3), key_padding_mask=blind)),
        (encoder, {"x": real(3, 2, 4)}),
        (encoder | {"bias": False}, {"x": real(3, 4), "src_mask": causal, "is_causal": True}),
        (other, {"x": real(2, 3, 4), "src_mask": hiding(4, 3, 3), "src_key_padding_mask": blind}),
        (sdpa, inputs([2, 4], [3, 4], [3, 5])),
        (sdpa, inputs([2, 2, 3, 4], [2, 1, 5, 4], is_causal=True, scale=0.25)),
        (sdpa, inputs([2, 5, 4], [2, 3, 4], is_causal=True)),
        (sdpa, inputs(*usual, attn_mask=~blind)),
        (sdpa, inputs(*usual, attn_mask=real(2, 1, 3).masked_fill(blind[:, None], -math.inf))),
        (sdpa, inputs([2, 4, 2, 3], [2, 2, 3, 3], enable_gqa=True, attn_mask=~hiding(4, 2, 3))),
        (extended, inputs([3, 4], [3, 3], [3, 5], attn_mask=causal, is_causal=True, need_weights=False)),
    ]


def einsum_cases() -> list[Case]:
    equations: dict[str, list[list[int]]] = {
        "bik,bjk->bij": [[2, 3, 4], [2, 2, 4]],
        "ij, jk": [[2, 3], [3, 4]],
        "bA": [[2, 3]],
        "ii": [[3, 3]],
        "iji->ji": [[3, 2, 3]],
        "iii,i->i": [[2, 2, 2], [2]],
        "...ii->...i": [[2, 3, 3]],
        "i,j->ji": [[2], [3]],
        ",i->": [[], [3]],
        "...ij,...jk": [[2, 1, 2, 3], [4, 3, 2]],
        "i...j,j...->i": [[2, 3, 2], [2, 2, 1]],
        "ij,ij->i": [[1, 3], [2, 1]],
        "bn,anm,bm->ba": [[2, 3], [4, 3, 2], [2, 2]],
        "ab,cd,bd,e->ca": [[2, 3], [2, 2], [3, 2], [3]],
        "ij,jk->ki": [[2, 0], [0, 3]],
        "bij,bji->b": [[2, 3, 2], [2, 2, 3]],
    }
    return [
        (f"einsum {equation}", {f"x{i or ''}": real(*shape) if shape else real(1)[0] for i, shape in enumerate(shapes)})
        for equation, shapes in equations.items()
    ]


def ctc_cases() -> list[Case]:
    def inputs(shape: list[int], targets: Any, steps: Any, lengths: Any, **more: Any) -> Case:
        given = {"targets": targets, "input_lengths": steps, "target_lengths": lengths}
        x = real(*shape).log_softmax(-1).float().double()
        return "ctc_loss", {"x": x} | {key: torch.tensor(value) for key, value in given.items()} | more

    padded = [[1, 1, 2], [3, 0, 0], [2, 0, 0]]
    return [
        inputs([6, 3, 4], padded, [6, 4, 3], [3, 1, 0]),
        inputs([6, 2, 4], [0, 1, 0, 2, 2], [5, 6], [3, 2], blank=3, reduction=1),
        inputs([3, 3, 4], padded, [3, 1, 0], [3, 1, 0], reduction=2),
        inputs([3, 3, 4], padded, [3, 3, 0], [3, 1, 1], zero_infinity=True),
        inputs([5, 3], [2, 1], 5, 2, reduction=2),
    ]


def run_layer(layer: nn.Module, x: Tensor, given: dict[str, Any]) -> list[Tensor]:
    if isinstance(layer, nn.MultiheadAttention | nn.TransformerEncoderLayer):
        result = layer(x, **given)
        return [result] if isinstance(result, Tensor) else [y for y in result if y is not None]
    state = (given["h"], given["c"]) if "c" in given else given.get("h")
    if isinstance(layer, nn.RNNCellBase):
        result = layer(x, state)
        return [result] if isinstance(result, Tensor) else list(result)
    if "lengths" in given:
        first = bool(layer.batch_first)
        packed, last = layer(rnn.pack_padded_sequence(x, given["lengths"], first, enforce_sorted=False), state)
        y = rnn.pad_packed_sequence(packed, first, padding_value=7)[0]
    else:
        y, last = layer(x, state)
    return [y, last] if isinstance(last, Tensor) else [y, *last]


def run_function(name: str, x: Tensor, given: dict[str, Any]) -> list[Tensor]:
    if name.startswith("einsum"):
        return [torch.einsum(name.removeprefix("einsum "), x, *given.values())]
    if name == "ctc_loss":
        return [F.ctc_loss(x, **given | {"reduction": ["mean", "sum", "none"][given.get("reduction", 0)]})]
    return [F.scaled_dot_product_attention(x, **given)]


def flat(tensors: list[Any]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])


def sequences() -> tuple[Tensors, dict[str, str]]:
    """For each case: its arguments, all weights in one vector, the outputs, and in one vector the gradients of the
    floating arguments, by their names, and of the weights. Element k of an output has the gradient cos(k)."""
    torch.manual_seed(0)
    result: Tensors = {}
    metadata = {}
    for number, (spec, arguments) in enumerate(recurrent_cases() + attention_cases() + einsum_cases() + ctc_cases()):
        result |= {f"{number}/in/{key}": torch.as_tensor(value) for key, value in arguments.items()}
        leaves = [v for _, v in sorted(arguments.items()) if isinstance(v, Tensor) and v.is_floating_point()]
        for leaf in leaves:
            leaf.requires_grad_()
        x = arguments.pop("x")
        if isinstance(spec, str):
            metadata[str(number)] = spec
            outputs = run_function(spec, x, arguments)
        else:
            metadata[str(number)] = json.dumps(spec, separators=(",", ":"))
            layer = getattr(nn, spec["type"])(**{key: value for key, value in spec.items() if key != "type"}).double()
            for parameter in layer.parameters():
                parameter.detach().copy_(real(*parameter.shape) / 2)
            metadata[f"{number}/keys"] = " ".join(f"{key}{list(p.shape)}" for key, p in layer.state_dict().items())
            result[f"{number}/weights"] = flat(list(layer.parameters()))
            leaves += layer.parameters()
            outputs = run_layer(layer, x, arguments)
        result |= {f"{number}/y{i}": y for i, y in enumerate(outputs)}
        seeds = [torch.arange(y.numel()).double().cos().reshape(y.shape) for y in outputs]
        result[f"{number}/grads"] = flat(list(torch.autograd.grad(outputs, leaves, seeds, materialize_grads=True)))
    return {key: narrowed(value) for key, value in result.items()}, metadata
