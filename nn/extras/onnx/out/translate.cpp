// tarn's ops in ONNX's operators, but for formulas and windows.
#include <tarn/autograd/ops/elementwise.hpp>
#include <tarn/autograd/ops/indexing.hpp>
#include <tarn/autograd/ops/linear.hpp>
#include <tarn/autograd/ops/norms.hpp>
#include <tarn/autograd/ops/random.hpp>
#include <tarn/autograd/ops/recurrent.hpp>
#include <tarn/autograd/ops/reductions.hpp>
#include <tarn/autograd/ops/views.hpp>

#include <limits>

#include "builder.hpp"

namespace tarn::onnx {
namespace {

constexpr Index the_end = std::numeric_limits<Index>::max();

Wire elementwise(const TracedOp& op, const core::Formula& formula) {
  return translate_formula(formula, op.in[0].to(op.dtype()), formula.is_binary ? op.in[1].to(op.dtype()) : Wire());
}

Wire summed_formula(const TracedOp& op, const ops::BinaryOp& binary) {
  const Wire terms = elementwise(op, {binary.op, core::Formula::value, binary.a});
  const Shape whole = core::broadcast(binary.name, op.input_shape(0), op.input_shape(1));
  if (!terms.defined() || whole.size() != op.shape().size()) return {};
  Shape axes;
  for (int axis = 0; axis < whole.size(); ++axis) {
    if (op.shape()[axis] == 1) axes.push_back(axis);
  }
  return terms.reduce("ReduceSum", axes, true);
}

Wire compared(const TracedOp& op, const ops::Comparison& comparison) {
  constexpr std::array names{"Equal", "Equal", "Less", "LessOrEqual"};
  const DType common = std::max(core::common_dtype(op.input(0), op.input(1)), int64);
  const Wire result =
      op.in[0].to(common).into(names.at(static_cast<std::size_t>(comparison.op)), {op.in[1].to(common)});
  return (comparison.op == core::Compare::unequal ? result.into("Not") : result).known_as(boolean);
}

Wire chosen(const TracedOp& op, const ops::Where&) {
  return choose(op.in[2], op.in[0].to(op.dtype()), op.in[1].to(op.dtype()));
}

template <class Copy>
Wire copied(const TracedOp& op, const Copy&) {
  return op.in[0].to(op.dtype());
}

Wire reshaped(const TracedOp& op, const ops::Reshape&) {
  return op.shape() == op.input_shape() ? op.in[0] : op.in[0].reshape(op.shape());
}

Wire expanded(const TracedOp& op, const ops::Expand&) { return op.in[0].expand(op.shape()); }

Wire permuted(const TracedOp& op, const ops::Permute& permute) {
  Shape axes = permute.axes;
  for (Index& axis : axes) axis = (axis + axes.size()) % axes.size();
  return op.in[0].permute(axes);
}

Wire sliced(const TracedOp& op, const ops::Slice& slice) {
  return op.in[0].slice(slice.range.axis, slice.range.start, slice.range.stop, slice.range.step);
}

Wire joined_along(const TracedOp& op, const ops::Cat& cat) {
  std::vector<Wire> parts;
  for (const Wire& part : op.in) parts.push_back(part.to(op.dtype()));
  return op.graph.add("Concat", parts, {{"axis", cat.axis}}, {op.dtype()})[0];
}

Wire rolled(const TracedOp& op, const ops::Roll& roll) {
  const Wire& x = op.in[0];
  if (roll.shift == 0) return x;
  const Wire last = x.slice(roll.axis, -roll.shift, the_end);
  return last.into("Concat", {x.slice(roll.axis, 0, -roll.shift)}, {{"axis", roll.axis}});
}

Wire flipped(const TracedOp& op, const ops::Flip& flip) {
  Wire y = op.in[0];
  for (const Index axis : flip.axes) y = y.slice(axis, -1, -the_end, -1);
  return y;
}

Wire padded(const TracedOp& op, const ops::Pad& pad) {
  Ints pads = ints_of(pad.starts);
  for (int axis = 0; axis < op.shape().size(); ++axis)
    pads.push_back(op.shape()[axis] - op.input_shape()[axis] - pad.starts[axis]);
  return op.in[0].into("Pad", {op.graph.integers(pads), op.in[0].number(pad.fill)});
}

template <class Gather>
Wire gathered(const TracedOp& op, const Gather& gather) {
  return op.in[0].into("GatherElements", {op.in[1]}, {{"axis", gather.axis}});
}

Wire scattered(const TracedOp& op, const ops::ScatterAdd& scatter) {
  return op.in[2].into("ScatterElements", {op.in[1], op.in[0]}, {{"axis", scatter.axis}, {"reduction", "add"}});
}

// The points are in pixels, and GridSample wants them from -1 to 1.
Wire sampled(const TracedOp& op, const ops::SamplePoints&) {
  const Tensor sizes = tensor({op.input_shape()[3], op.input_shape()[2]}).to(op.dtype());
  return op.in[0].into("GridSample", {(op.in[1] * 2 + 1) / op.graph.constant(sizes) + -1});
}

// Runtimes rank few other types.
Wire rankable(const Wire& x) { return x.dtype < int64 ? x.to(float32) : x; }

Wire reduced(const TracedOp& op, const std::string& reduction, const Wire& x, const Shape& axes) {
  return x.reduce(reduction, axes, op.shape().size() == op.input_shape().size()).to(op.dtype());
}

Wire summed(const TracedOp& op, const ops::Sum& sum) {
  return reduced(op, "ReduceSum", op.in[0].to(op.dtype()), sum.reduced.axes);
}

// Values and positions.
std::vector<Wire> in_order(const Wire& x, Index axis, Index first, Index count, bool largest) {
  const Attributes attributes{{"axis", axis}, {"largest", Index{largest}}};
  std::vector<Wire> top = x.graph->add("TopK", {x, x.graph->integers({first + count})}, attributes, {x.dtype, int64});
  for (Wire& wire : top) wire = first > 0 ? wire.slice(axis, first, the_end) : wire;
  return top;
}

Wire ranked(const TracedOp& op, const ops::Rank& rank) {
  const Wire x = rankable(op.in[0]);
  const core::Ranking& wanted = rank.ranking;
  if (wanted.first > 0 || wanted.count != 1)
    return in_order(x, rank.axis, wanted.first, wanted.count, wanted.largest)[1];
  return x.into(wanted.largest ? "ArgMax" : "ArgMin", {}, {{"axis", rank.axis}}).known_as(int64);
}

Wire picked(const TracedOp& op, const ops::SharedPick& pick) {
  const Wire x = rankable(op.in[0]);
  if (pick.extreme)
    return reduced(op, pick.extreme == core::Reduce::max ? "ReduceMax" : "ReduceMin", x, pick.reduced.axes);
  const Index middle = (op.input_shape().numel() - 1) / 2;
  return in_order(x.reshape({-1}), 0, middle, 1, false)[0].reshape({}).to(op.dtype());
}

Wire centred(const Wire& x, const Shape& axes) { return x - x.reduce("ReduceMean", axes, true); }

Wire variance_of(const TracedOp& op, const ops::Variance& variance) {
  const Shape& axes = variance.reduced.axes;
  const Wire squares = reduced(op, "ReduceSum", power_of(centred(op.in[0], axes), 2), axes);
  return power_of(squares / squares.number(variance.freedom), variance.takes_root ? 0.5 : 1);
}

Wire running_sums(const TracedOp& op, const ops::CumSum& sums) {
  const Wire axis = op.graph.constant(tensor(Index{sums.axis}));
  return op.in[0].to(op.dtype()).into("CumSum", {axis}, {{"reverse", Index{sums.from_end}}});
}

Wire softmax_of(const TracedOp& op, const ops::Softmax& softmax) {
  return op.in[0].into(softmax.log ? "LogSoftmax" : "Softmax", {}, {{"axis", softmax.axis}});
}

Wire multiplied(const TracedOp& op, const ops::Matmul&) { return op.in[0].into("MatMul", {op.in[1]}); }

Wire gemm(const TracedOp& op, const ops::Linear&) {
  return op.in[0].into("Gemm", {op.in[1], op.in[2]}, {{"transB", 1}});
}

Wire normalized(const TracedOp& op, const ops::ChannelNorm& norm) {
  const Wire& x = op.in[0];
  const Shape& shape = op.shape();
  const Index groups = norm.groups;
  const Attributes epsilon{{"epsilon", norm.options.eps}};
  const auto filled = [&](Index count, double value) { return op.graph.constant(full({count}, value, x.dtype)); };
  const Wire weight = op.in[1].defined() ? op.in[1] : filled(shape[1], 1);
  const Wire bias = op.in[2].defined() ? op.in[2] : filled(shape[1], 0);
  if (!norm.options.training) return x.into("BatchNormalization", {weight, bias, op.in[3], op.in[4]}, epsilon);
  if (groups == shape[1] && shape.size() > 2) return x.into("InstanceNormalization", {weight, bias}, epsilon);

  const Shape by_channel = Shape::filled(shape.size() - 2, 1).with(0, shape[1]);
  const auto scaled = [&](const Wire& y) { return y * weight.reshape(by_channel) + bias.reshape(by_channel); };
  if (groups > 0) {
    const Wire grouped = x.reshape({shape[0], groups, shape.without(0).numel() / groups});
    return scaled(
        grouped.into("InstanceNormalization", {filled(groups, 1), filled(groups, 0)}, epsilon).reshape(shape));
  }
  const Shape axes = ops::all_but_channels(shape.size());
  const Wire deviation = centred(x, axes);
  const Wire variance = power_of(deviation, 2).reduce("ReduceMean", axes, true);
  return scaled(deviation / (variance + norm.options.eps).into("Sqrt"));
}

Wire channel_norm(const TracedOp& op, const ops::ChannelNorm& norm) {
  return norm.options.relu ? normalized(op, norm).into("Relu") : normalized(op, norm);
}

Wire layer_norm_of(const TracedOp& op, const ops::LayerNorm& norm) {
  return op.in[0].into("LayerNormalization", {op.in[1], op.in[2]}, {{"epsilon", norm.eps}});
}

// ONNX has the gates in another order, and an axis for the directions, of which the op is one.
Wire recurred(const TracedOp& op, const ops::Recurrence& recurrence) {
  using In = ops::Recurrence::Input;
  const ops::Cell cell = recurrence.cell;
  const Index size = op.shape()[2];
  const auto one_direction = [&](const Wire& x) {
    return x.defined() ? x.into("Unsqueeze", {op.graph.integers({0})}) : x;
  };
  const auto reordered = [&](std::initializer_list<In> weights) {
    std::vector<Wire> gates;
    for (const In i : weights) {
      for (const Index gate : gate_order(ops::gate_count(cell))) {
        gates.push_back(op.in[i].defined() ? op.in[i].slice(0, gate * size, (gate + 1) * size)
                                           : op.in[0].number(0).expand({size}));
      }
    }
    return one_direction(op.graph.add("Concat", gates, {{"axis", 0}}, {op.dtype()})[0]);
  };
  const Wire& lengths = op.in[In::lengths];
  std::vector inputs{op.in[In::x],
                     reordered({In::weight_ih}),
                     reordered({In::weight_hh}),
                     reordered({In::bias_ih, In::bias_hh}),
                     lengths.defined() ? lengths.into("Cast", {}, {{"to", int32_code}}) : lengths,
                     one_direction(op.in[In::h])};
  if (cell == ops::Cell::lstm) inputs.push_back(one_direction(op.in[In::c]));
  Attributes attributes{{"hidden_size", size}, {"direction", recurrence.reverse ? "reverse" : "forward"}};
  if (cell == ops::Cell::gru) attributes["linear_before_reset"] = 1;
  if (cell == ops::Cell::relu) attributes["activations"] = Strings{"Relu"};
  const char* name = cell == ops::Cell::lstm ? "LSTM" : cell == ops::Cell::gru ? "GRU" : "RNN";
  std::vector<Wire> results =
      op.graph.add(name, inputs, attributes, std::vector(cell == ops::Cell::lstm ? 3 : 2, op.dtype()));
  results[0] = results[0].into("Squeeze", {op.graph.integers({1})});
  return op.graph.add("Concat", results, {{"axis", 0}}, {op.dtype()})[0];
}

Wire drawn(const TracedOp& op, const ops::Random& random) {
  const Wire like = op.graph.constant(zeros({}, op.dtype())).expand(op.shape());
  return like.into(random.draw.is_normal ? "RandomNormalLike" : "RandomUniformLike");
}

const Rule* rule_for(const Op& op) {
  static const std::vector<Rule> plain{rule(summed_formula),
                                       rule(compared),
                                       rule(chosen),
                                       rule(copied<ops::Copy>),
                                       rule(copied<ops::Detach>),
                                       rule(copied<ops::CheckPositions>),
                                       rule(reshaped),
                                       rule(expanded),
                                       rule(permuted),
                                       rule(sliced),
                                       rule(joined_along),
                                       rule(rolled),
                                       rule(flipped),
                                       rule(padded),
                                       rule(gathered<ops::Gather>),
                                       rule(gathered<ops::GatherSlices>),
                                       rule(scattered),
                                       rule(sampled),
                                       rule(summed),
                                       rule(ranked),
                                       rule(picked),
                                       rule(variance_of),
                                       rule(running_sums),
                                       rule(softmax_of),
                                       rule(multiplied),
                                       rule(gemm),
                                       rule(channel_norm),
                                       rule(layer_norm_of),
                                       rule(recurred),
                                       rule(copied<ops::CheckLengths>),
                                       rule(drawn)};
  static const std::vector<Rule> windows = rules_for_windows();
  for (const std::vector<Rule>* rules : {&plain, &windows}) {
    for (const Rule& each : *rules) {
      if (each.applies(op)) return &each;
    }
  }
  return nullptr;
}

}  // namespace

bool has_operator(const Op& op) { return rule_for(op) != nullptr; }

std::vector<Wire> translate(const TracedOp& op) {
  if (const auto formula = op.step.op->elementwise()) return {elementwise(op, *formula)};
  const Rule* found = rule_for(*op.step.op);
  return found != nullptr ? found->translate(op) : std::vector{Wire()};
}

}  // namespace tarn::onnx
