// tarn's ops in ONNX's operators, but for formulas and windows.
#include <tarn/autograd/create.hpp>

#include <limits>

#include "builder.hpp"

namespace tarn::onnx {
namespace {

using graph::Meaning;

constexpr Index the_end = std::numeric_limits<Index>::max();

Wire elementwise(const TracedOp& op, const core::Formula& formula) {
  return translate_formula(formula, op.in[0].to(op.dtype()), formula.is_binary ? op.in[1].to(op.dtype()) : Wire());
}

Wire summed_formula(const TracedOp& op) {
  const Wire terms =
      elementwise(op, {static_cast<core::Binary>(op.integer(0)), core::Formula::value, op.step.meaning.numbers[0]});
  const Shape whole = core::broadcast(op.step.name, op.input_shape(0), op.input_shape(1));
  if (!terms.defined() || whole.size() != op.shape().size()) return {};
  Shape axes;
  for (int axis = 0; axis < whole.size(); ++axis) {
    if (op.shape()[axis] == 1) axes.push_back(axis);
  }
  return terms.reduce("ReduceSum", axes, true);
}

Wire comparison(const TracedOp& op) {
  constexpr std::array names{"Equal", "Equal", "Less", "LessOrEqual"};
  const auto like = [&](std::size_t i) {
    return Array::empty(op.input_shape(i).empty() ? Shape() : Shape{1}, op.in[i].dtype);
  };
  const DType common = std::max(core::common_dtype(like(0), like(1)), int64);
  const Wire result =
      op.in[0].to(common).into(names.at(static_cast<std::size_t>(op.integer(0))), {op.in[1].to(common)});
  return static_cast<core::Compare>(op.integer(0)) == core::Compare::unequal ? result.into("Not").known_as(boolean)
                                                                             : result.known_as(boolean);
}

Wire permuted(const TracedOp& op) {
  const int rank = op.shape().size();
  Shape axes = op.step.meaning.integers;
  for (Index& axis : axes) axis = (axis + rank) % rank;
  if (op.step.meaning.kind == Meaning::permute) return op.in[0].permute(axes);
  Shape order = core::order_of(Layout::planar, rank);
  std::swap(order[axes[0]], order[axes[1]]);
  return op.in[0].permute(order);
}

Wire joined_along(const TracedOp& op) {
  std::vector<Wire> parts;
  for (const Wire& part : op.in) parts.push_back(part.to(op.dtype()));
  return op.graph.add("Concat", parts, {{"axis", op.integer(0)}}, {op.dtype()})[0];
}

Wire rolled(const TracedOp& op) {
  const Index axis = op.integer(0);
  const Index shift = op.integer(1);
  if (shift == 0) return op.in[0];
  return op.in[0].slice(axis, -shift, the_end).into("Concat", {op.in[0].slice(axis, 0, -shift)}, {{"axis", axis}});
}

Wire flipped(const TracedOp& op) {
  Wire y = op.in[0];
  for (const Index axis : op.step.meaning.integers) y = y.slice(axis, -1, -the_end, -1);
  return y;
}

Wire surrounded(const TracedOp& op) {
  Ints pads = ints_of(op.step.meaning.integers);
  for (int axis = 0; axis < op.shape().size(); ++axis)
    pads.push_back(op.shape()[axis] - op.input_shape()[axis] - op.integer(axis));
  return op.in[0].into("Pad", {op.graph.integers(pads), op.in[0].number(op.step.meaning.numbers[0])});
}

// Runtimes rank few other types.
Wire rankable(const Wire& x) { return x.dtype < int64 ? x.to(float32) : x; }

Wire reduced(const TracedOp& op, const std::string& reduction, const Wire& x) {
  return x.reduce(reduction, op.step.meaning.integers, op.shape().size() == op.input_shape().size()).to(op.dtype());
}

// Values and positions.
std::vector<Wire> in_order(const Wire& x, Index axis, Index first, Index count, bool largest) {
  const Attributes attributes{{"axis", axis}, {"largest", Index{largest}}};
  std::vector<Wire> top = x.graph->add("TopK", {x, x.graph->integers({first + count})}, attributes, {x.dtype, int64});
  for (Wire& wire : top) wire = first > 0 ? wire.slice(axis, first, the_end) : wire;
  return top;
}

Wire ranked(const TracedOp& op) {
  const Wire x = rankable(op.in[0]);
  const bool largest = op.integer(3) != 0;
  if (op.integer(1) > 0 || op.integer(2) != 1)
    return in_order(x, op.integer(0), op.integer(1), op.integer(2), largest)[1];
  return x.into(largest ? "ArgMax" : "ArgMin", {}, {{"axis", op.integer(0)}}).known_as(int64);
}

Wire centred(const Wire& x, const Shape& axes) { return x - x.reduce("ReduceMean", axes, true); }

Wire variance(const TracedOp& op) {
  const auto [freedom, power] = op.step.meaning.numbers;
  const Wire squares = reduced(op, "ReduceSum", power_of(centred(op.in[0], op.step.meaning.integers), 2));
  const Wire result = squares / op.graph.constant(full({}, freedom, op.dtype()));
  return power == 1 ? result : power_of(result, power);
}

Wire median(const TracedOp& op) {
  const Index middle = (op.input_shape().numel() - 1) / 2;
  return in_order(rankable(op.in[0]).reshape({-1}), 0, middle, 1, false)[0].reshape({}).to(op.dtype());
}

Wire channel_norm(const TracedOp& op) {
  const Wire& x = op.in[0];
  const Shape& shape = op.shape();
  const Index groups = op.integer(0);
  const Attributes epsilon{{"epsilon", op.step.meaning.numbers[0]}};
  const auto filled = [&](Index count, double value) { return op.graph.constant(full({count}, value, x.dtype)); };
  const Wire weight = op.in[1].defined() ? op.in[1] : filled(shape[1], 1);
  const Wire bias = op.in[2].defined() ? op.in[2] : filled(shape[1], 0);
  if (op.integer(1) == 0) return x.into("BatchNormalization", {weight, bias, op.in[3], op.in[4]}, epsilon);
  if (groups == shape[1] && shape.size() > 2) return x.into("InstanceNormalization", {weight, bias}, epsilon);

  const Shape by_channel = Shape::filled(shape.size() - 2, 1).with(0, shape[1]);
  const auto scaled = [&](const Wire& y) { return y * weight.reshape(by_channel) + bias.reshape(by_channel); };
  if (groups > 0) {
    const Wire grouped = x.reshape({shape[0], groups, shape.without(0).numel() / groups});
    return scaled(
        grouped.into("InstanceNormalization", {filled(groups, 1), filled(groups, 0)}, epsilon).reshape(shape));
  }
  const Shape axes = core::order_of(Layout::planar, shape.size()).without(1);
  const Wire deviation = centred(x, axes);
  const Wire variance = power_of(deviation, 2).reduce("ReduceMean", axes, true);
  return scaled(deviation / (variance + op.step.meaning.numbers[0]).into("Sqrt"));
}

// The points are in pixels, and GridSample wants them from -1 to 1.
Wire sampled(const TracedOp& op) {
  const Tensor sizes = tensor({op.input_shape()[3], op.input_shape()[2]}).to(op.dtype());
  return op.in[0].into("GridSample", {(op.in[1] * 2 + 1) / op.graph.constant(sizes) + -1});
}

Wire drawn(const TracedOp& op) {
  const Wire like = op.graph.constant(zeros({}, op.dtype())).expand(op.shape());
  return like.into(op.integer(0) != 0 ? "RandomNormalLike" : "RandomUniformLike");
}

Wire plain_op(const TracedOp& op) {
  if (op.step.formula) return elementwise(op, *op.step.formula);
  if (op.step.meaning.kind == Meaning::random) return drawn(op);
  if (op.in.empty()) return {};
  const Wire& x = op.in[0];
  const Shape& integers = op.step.meaning.integers;
  const Attributes axis{{"axis", integers.empty() ? 0 : integers[0]}};
  switch (op.step.meaning.kind) {
    case Meaning::copy: return x.to(op.dtype());
    case Meaning::reshape: return op.shape() == op.input_shape() ? x : x.reshape(op.shape());
    case Meaning::expand: return x.expand(op.shape());
    case Meaning::permute:
    case Meaning::transpose: return permuted(op);
    case Meaning::slice: return x.slice(integers[0], integers[1], integers[2], integers[3]);
    case Meaning::flip: return flipped(op);
    case Meaning::roll: return rolled(op);
    case Meaning::cat: return joined_along(op);
    case Meaning::surround: return surrounded(op);
    case Meaning::gather: return x.into("GatherElements", {op.in[1]}, axis);
    case Meaning::scatter_add:
      return op.in[2].into("ScatterElements", {op.in[1], x}, {{"axis", integers[0]}, {"reduction", "add"}});
    case Meaning::sample_points: return sampled(op);
    case Meaning::compare: return comparison(op);
    case Meaning::where: return choose(op.in[2], x.to(op.dtype()), op.in[1].to(op.dtype()));
    case Meaning::summed_formula: return summed_formula(op);
    case Meaning::sum: return reduced(op, "ReduceSum", x.to(op.dtype()));
    case Meaning::variance: return variance(op);
    case Meaning::max: return reduced(op, "ReduceMax", rankable(x));
    case Meaning::min: return reduced(op, "ReduceMin", rankable(x));
    case Meaning::median: return median(op);
    case Meaning::cumsum:
      return x.to(op.dtype()).into("CumSum", {op.graph.constant(tensor(integers[0]))}, {{"reverse", integers[1]}});
    case Meaning::rank: return ranked(op);
    case Meaning::softmax: return x.into(integers[1] != 0 ? "LogSoftmax" : "Softmax", {}, axis);
    case Meaning::matmul: return x.into("MatMul", {op.in[1]});
    case Meaning::linear: return x.into("Gemm", {op.in[1], op.in[2]}, {{"transB", 1}});
    case Meaning::channel_norm: return integers[2] != 0 ? channel_norm(op).into("Relu") : channel_norm(op);
    case Meaning::layer_norm:
      return x.into("LayerNormalization", {op.in[1], op.in[2]}, {{"epsilon", op.step.meaning.numbers[0]}});
    default: return {};
  }
}

}  // namespace

std::vector<Wire> translate(const TracedOp& op) {
  if (op.step.meaning.geometry != nullptr || op.step.meaning.passes != nullptr) return translate_windows(op);
  const Wire y = plain_op(op);
  return y.defined() ? std::vector{y} : std::vector<Wire>();
}

}  // namespace tarn::onnx
