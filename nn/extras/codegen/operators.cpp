#include "operators.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>

#include "../onnx/out/rewriting.hpp"

namespace tarn::codegen {
namespace {

using onnx::Ints;
using onnx::is_one_of;

// The inputs are followed by the attributes alpha and beta. Comparisons and logic give bools.
const std::map<std::string, std::string> arithmetic{{"Add", "$0 + $1"},
                                                    {"Sub", "$0 - $1"},
                                                    {"Mul", "$0 * $1"},
                                                    {"Div", "$0 / $1"},
                                                    {"Mod", "$0 % $1"},
                                                    {"Pow", "pow#($0, $1)"},
                                                    {"Max", "@max($0, $1)"},
                                                    {"Min", "@min($0, $1)"},
                                                    {"Neg", "-$0"},
                                                    {"Abs", "fabs#($0)"},
                                                    {"Sign", "$0 > 0 ? 1 : $0 == 0 || $0 != $0 ? 0 : -1"},
                                                    {"Floor", "floor#($0)"},
                                                    {"Round", "nearbyint#($0)"},
                                                    {"Sqrt", "sqrt#($0)"},
                                                    {"Exp", "exp#($0)"},
                                                    {"Log", "log#($0)"},
                                                    {"Sin", "sin#($0)"},
                                                    {"Cos", "cos#($0)"},
                                                    {"Tanh", "tanh#($0)"},
                                                    {"Erf", "erf#($0)"},
                                                    {"Relu", "@relu($0)"},
                                                    {"Sigmoid", "@sigmoid($0)"},
                                                    {"Softplus", "@softplus($0)"},
                                                    {"PRelu", "$0 > 0 ? $0 : $0 * $1"},
                                                    {"LeakyRelu", "$0 > 0 ? $0 : $0 * $1"},
                                                    {"Elu", "$0 > 0 ? $0 : $1 * expm1#($0)"},
                                                    {"HardSigmoid", "@min(@max($0 * $1 + $2, 0), 1)"},
                                                    {"HardSwish", "$0 * @min(@max($0 + 3, 0), 6) / 6"}},
    logic{{"Equal", "@equal($0, $1)"},
          {"Less", "@less($0, $1)"},
          {"LessOrEqual", "@at_most($0, $1)"},
          {"Greater", "@less($1, $0)"},
          {"Not", "!$0"},
          {"And", "$0 && $1"},
          {"Or", "$0 || $1"}},
    on_integers{{"Abs", "@max($0, -$0)"}, {"Sign", "@min(@max($0, 0), 1) - @less($0, 0)"}, {"Pow", "@power($0, $1)"}};

Symbol* elementwise(const Call& in) {
  const std::string& op = in.node.op;
  Symbol* x = in[0];
  if (op == "Where") {
    Symbol* const chosen = map("$0 ? $1 : $2", in.inputs, in[1]->type);
    const bool is_padding = in.constants[0].defined() && (in.constants[1].defined() || in.constants[2].defined());
    return is_padding ? as_view(chosen) : chosen;
  }
  if (op == "Cast") {
    const DType dtype = onnx::widened(onnx::stored_type(in.get("to", Index{1})).value());
    return dtype == boolean ? map("$0 != 0", {x}, Type::u8) : cast(x, type_for(dtype));
  }
  if (op == "Clip") {
    if (in[1] != nullptr) x = map("@max($0, $1)", {x, in[1]});
    return in[2] != nullptr ? map("@min($0, $1)", {x, in[2]}) : x;
  }
  if (logic.contains(op)) return map(logic.at(op), in.inputs, Type::u8);
  if (x->type == Type::u8 && op == "Abs") return x;
  Symbols arguments = in.inputs;
  for (const char* name : {"alpha", "beta"}) {
    if (in.node.attributes.contains(name)) arguments.push_back(number(x, in.get(name, 0.0)));
  }
  return map(!is_real(x->type) && on_integers.contains(op) ? on_integers.at(op) : arithmetic.at(op), arguments);
}

// Moving elements

Shape axes_between(int first, int end) { return core::order_of(Layout::planar, end).sub(first, end); }

Symbol* reshaped(const Call& in) {
  const Shape& shape = in[0]->shape;
  const Ints given = in.ints(1);
  if (in.node.op == "Unsqueeze") return reshape(in[0], shape.with(static_cast<int>(given.at(0)), 1));
  if (in.node.op == "Squeeze") return reshape(in[0], shape.without(static_cast<int>(given.at(0))));
  return reshape(in[0], Array::outline(shape, float32).reshape(given).shape());
}

Symbol* sliced(const Call& in) {
  const int axis = core::wrap_axis("slice", in.ints(3).at(0), in[0]->shape);
  const Index length = in[0]->shape[axis], step = in.ints(4).at(0), before = step < 0 ? 1 : 0;
  const auto bound = [&](Index given) {
    return std::clamp(given < 0 ? given + length : given, -before, length - before);
  };
  const Index start = bound(in.ints(1).at(0)), distance = bound(in.ints(2).at(0)) - start;
  return slice(in[0], axis, start, std::max<Index>(core::ceil_div(step < 0 ? -distance : distance, std::abs(step)), 0),
               step);
}

Symbol* padded(const Call& in) {
  const Ints amounts = in.ints(1);
  const int rank = in[0]->rank();
  Shape shape = in[0]->shape;
  for (int axis = 0; axis < rank; ++axis) shape[axis] += amounts.data()[axis] + amounts.data()[rank + axis];
  return pad(in[0], {amounts.data(), amounts.data() + rank}, shape, in[2] != nullptr ? in.values(2).item<double>() : 0);
}

Symbol* shuffled_pixels(const Call& in) {
  const Shape& s = in[0]->shape;
  const Index block = in.get("blocksize", Index{1}), channels = s[1] / block / block;
  Symbol* const blocks = reshape(in[0], {s[0], channels, block, block, s[2], s[3]});
  return reshape(permute(blocks, {0, 1, 4, 2, 5, 3}), {s[0], channels, s[2] * block, s[3] * block});
}

// Bilinear, with zeros all around.
Symbol* sampled(const Call& in) {
  const Shape &image = in[0]->shape, &grid = in[1]->shape;
  const auto pixels = [&](Index column, Index length) {
    Symbol* const points = reshape(slice(in[1], 3, column, 1), {grid[0], 1, grid[1] * grid[2]});
    return map(text("(($0 + 1) * ", length, " - 1) / 2"), {points});
  };
  Symbol *const x = pixels(0, image[3]), *const y = pixels(1, image[2]), *sum = nullptr;
  Symbol* const planes = reshape(in[0], {image[0], image[1], image[2] * image[3]});
  for (int corner = 0; corner < 4; ++corner) {
    Symbol *const column = map(text("floor#($0) + ", corner % 2), {x}), *const row =
                                                                            map(text("floor#($0) + ", corner / 2), {y});
    Symbol* const inside =
        map(text("$0 >= 0 && $0 < ", image[3], " && $1 >= 0 && $1 < ", image[2]), {column, row}, Type::u8);
    Symbol* const place =
        map(text("$0 ? (int64_t)$2 * ", image[3], " + (int64_t)$1 : 0"), {inside, column, row}, Type::i64);
    Symbol* const values = gather(planes, 2, expand(place, {image[0], image[1], grid[1] * grid[2]}));
    Symbol* const share =
        map("$1 ? $0 * (1 - fabs#($2 - $3)) * (1 - fabs#($4 - $5)) : 0", {values, inside, x, column, y, row});
    sum = sum == nullptr ? share : map("$0 + $1", {sum, share});
  }
  return reshape(sum, {image[0], image[1], grid[1], grid[2]});
}

// Along one axis

Symbol* swap_with_last(Symbol* x, int axis) {
  Shape axes = axes_between(0, x->rank());
  std::swap(axes[axis], axes[-1]);
  return permute(x, axes);
}

Symbol* scattered(const Call& in) {
  const int axis = in.axis(0);
  Symbol* const x = swap_with_last(in[0], axis);
  Shape lines = x->shape;
  lines[-1] = in[1]->shape[axis];
  const auto for_each_line = [&](Symbol* given, double fill) {
    return pad(swap_with_last(given, axis), Shape::filled(x->rank(), 0), lines, fill);
  };
  const Index adds = in.get<std::string>("reduction", "") == "add" ? 1 : 0;
  const Symbols inputs{x, for_each_line(in[1], -1), for_each_line(in[2], 0)};
  return swap_with_last(procedure("scatter", inputs, x->shape, x->type, 1, {x->shape[-1], lines[-1], adds}), axis);
}

Symbols top_k(const Call& in) {
  const int axis = in.axis(-1);
  Symbol* const x = swap_with_last(in[0], axis);
  Symbol* const order = procedure("sort", {x}, x->shape, Type::i32, 1, {x->shape[-1], in.get("largest", Index{1})});
  Symbol* const places = slice(swap_with_last(order, axis), axis, 0, in.ints(1).at(0));
  return {gather(in[0], axis, places), cast(places, Type::i64)};
}

Symbol* running_sums(const Call& in) {
  const int axis = core::wrap_axis("cumsum", in.values(1).item<Index>(), in[0]->shape);
  Symbol* const x = swap_with_last(in[0], axis);
  return swap_with_last(procedure("cumsum", {x}, x->shape, x->type, 1, {x->shape[-1], in.get("reverse", Index{0})}),
                        axis);
}

Symbol* place_of_extreme(const Call& in) {
  const int axis = in.axis(0);
  Symbol* const best = reduce(in[0], in.node.op == "ArgMax" ? Reduction::max : Reduction::min, {axis});
  const std::string is_best = is_real(best->type) ? "$0 == $1 || isnan($0)" : "$0 == $1";
  Symbol* const places = map(is_best + " ? $2 : INT32_MAX", {in[0], best, counting(in[0], axis)}, Type::i32);
  return cast(reduce(places, Reduction::min, {axis}), Type::i64);
}

Symbol* softmax_of(const Call& in) {
  const int axis = in.axis(-1);
  Symbol* const largest = reduce(in[0], Reduction::max, {axis});
  Symbol* const powers = map("exp#($0 - $1)", {in[0], largest});
  Symbol* const sum = reduce(powers, Reduction::sum, {axis});
  if (in.node.op == "Softmax") return map("$0 / $1", {powers, sum});
  return map("$0 - $1 - $2", {in[0], largest, map("log#($0)", {sum})});
}

// Reductions and norms

Shape axes_of(const Call& in) {
  if (in.node.op.starts_with("Global")) return axes_between(2, in[0]->rank());
  Shape axes = in.node.op == "ReduceSum" ? in.ints(1) : in.get("axes", Ints());
  for (Index& axis : axes) axis = core::wrap_axis(in.node.op, axis, in[0]->shape);
  std::ranges::sort(axes);
  return axes;
}

Symbol* reduced(const Call& in, Reduction reduction) {
  const Shape axes = axes_of(in);
  Symbol* const y = reduce(in[0], reduction, axes);
  Shape shape = y->shape;
  for (int i = axes.size() - 1; i >= 0 && in.get("keepdims", Index{1}) == 0; --i)
    shape = shape.without(static_cast<int>(axes[i]));
  return reshape(y, shape);
}

Symbol* standardized(Symbol* x, const Shape& axes, double epsilon) {
  const auto mean_of = [&](Symbol* terms) {
    Symbol* const sum = reduce(terms, Reduction::sum, axes);
    return map(text("$0 / ", x->shape.numel() / std::max<Index>(sum->shape.numel(), 1)), {sum});
  };
  Symbol* const mean = mean_of(x);
  Symbol* const variance = mean_of(map("$0 * $0", {map("$0 - $1", {x, mean})}));
  return map("($0 - $1) * $2", {x, mean, map("1 / sqrt#($0 + $1)", {variance, number(x, epsilon)})});
}

Symbol* normalized(const Call& in) {
  Symbol* const x = in[0];
  const double epsilon = in.get("epsilon", 1e-5);
  if (in.node.op == "LayerNormalization") {
    Symbol* const y = map("$0 * $1", {standardized(x, {x->rank() - 1}, epsilon), in[1]});
    return in[2] != nullptr ? map("$0 + $1", {y, in[2]}) : y;
  }
  const Shape by_channel = Shape::filled(x->rank() - 2, 1).with(0, x->shape[1]);
  const auto channels = [&](std::size_t i) { return reshape(in[i], by_channel); };
  if (in.node.op == "InstanceNormalization")
    return map("$0 * $1 + $2", {standardized(x, axes_between(2, x->rank()), epsilon), channels(1), channels(2)});
  if (const auto [scale, shift] = onnx::as_affine(in.node, in.constants); scale.defined()) {
    const auto table = [&](const Tensor& values) { return constant(*x->table, values.reshape(by_channel), x->type); };
    return map("$0 * $1 + $2", {x, table(scale), table(shift)});
  }
  return map("($0 - $3) / sqrt#($4 + $5) * $1 + $2",
             {x, channels(1), channels(2), channels(3), channels(4), number(x, epsilon)});
}

// Layers

// For a transposed convolution, those of the one that it undoes.
WindowAxes windows_of(const Call& in) {
  const Ints kernel = in.get("kernel_shape", Ints()), strides = in.get("strides", Ints()),
             pads = in.get("pads", Ints());
  const Ints dilations = in.get("dilations", Ints(kernel.size(), 1)), more = in.get("output_padding", Ints());
  WindowAxes axes;
  for (std::size_t a = 0; a < kernel.size(); ++a) {
    core::Axis axis{.kernel = kernel[a],
                    .stride = strides[a],
                    .dilation = dilations[a],
                    .before = pads[a],
                    .after = pads[kernel.size() + a]};
    const Index length = in[0]->shape[static_cast<Index>(a) + 2], overhang = axis.span() - axis.before - axis.after;
    axis.input = more.empty() ? length : (length - 1) * axis.stride + overhang + more[a];
    axis.output = more.empty() ? (length - overhang) / axis.stride + 1 : length;
    axes.push_back(axis);
  }
  return axes;
}

Symbol* convolution(const Call& in) {
  if (in.node.op == "ConvTranspose")
    return convolve_transposed(in[0], in[1], windows_of(in), in.get("group", Index{1}));
  if (const Tensor window = onnx::fourier_window(in.node, in.constants[1]); window.defined())
    return short_time_fourier(in[0], window, windows_of(in)[0]);
  return convolve(in[0], in[1], in[2], windows_of(in), in.get("group", Index{1}));
}

Symbols max_pooled(const Call& in) {
  Symbol* const maxima = pool(in[0], Reduction::max, windows_of(in));
  if (in.node.outputs.size() == 1) return {maxima};
  return {maxima, places_of_maxima(in[0], maxima, windows_of(in))};
}

Symbols recurred(const Call& in) {
  Symbol* const x = in[0];
  const Index steps = x->shape[0], batch = x->shape[1], features = x->shape[2];
  const Index size = in.get("hidden_size", Index{0}), width = in[1]->shape[1], plane = batch * size;
  const auto given_or = [&](std::size_t i, const Shape& shape, const Symbol* like, Index value) {
    return in[i] != nullptr ? in[i] : expand(number(like, static_cast<double>(value)), shape);
  };
  // Weights that are known stay in flash.
  const bool is_known = in.constants[1].defined() && in.constants[2].defined() && in.constants[3].defined();
  const auto rows = [&](std::size_t i) { return in.values(i)[0].transpose(0, 1); };
  const auto symbolic_rows = [&](std::size_t i) { return permute(reshape(in[i], in[i]->shape.without(0)), {1, 0}); };
  Symbol* const weights =
      is_known ? constant(*x->table, cat({rows(1), rows(2), in.values(3).reshape({2, width})}).reshape({-1}), x->type)
               : concat({symbolic_rows(1), symbolic_rows(2), reshape(in[3], {2, width})}, 0);
  Symbol* const lengths = in[4] != nullptr ? in[4] : constant(*x->table, full({batch}, steps, int64), Type::i64);
  Symbol* const state = concat({given_or(5, {1, batch, size}, x, 0), given_or(6, {1, batch, size}, x, 0)}, 0);
  const Index backwards = in.get<std::string>("direction", "") == "reverse" ? 1 : 0;
  const Index has_relu = in.node.attributes.contains("activations") ? 1 : 0;
  Symbol* const all = procedure("recur", {x, weights, lengths, state}, {(steps + 2) * plane + 2 * width}, x->type, 1,
                                {steps, batch, features, size, width / size, backwards, has_relu});
  all->multiply_adds = steps * batch * (features + size) * width;
  const auto part = [&](Index first, const Shape& shape) {
    return reshape(slice(all, 0, first * plane, shape.numel()), shape);
  };
  return {part(0, {steps, 1, batch, size}), part(steps, {1, batch, size}), part(steps + 1, {1, batch, size})};
}

Symbol* only_output(const Call& in) {
  const onnx::Node& node = in.node;
  Symbol* const x = in[0];
  if (is_elementwise(node)) return elementwise(in);
  if (const auto [sums, factors] = sums_for(in); sums != nullptr)
    return node.op == "ReduceSum" ? sums : map("$0 * $1", {sums, constant(*x->table, factors, x->type)});
  if (node.op == "Identity") return x;
  if (is_one_of(node, {"Reshape", "Squeeze", "Unsqueeze"})) return reshaped(in);
  if (node.op == "Transpose") return permute(x, in.get("perm", Ints()));
  if (node.op == "Expand") return expand(x, core::broadcast("expand", x->shape, in.ints(1)));
  if (node.op == "Slice") return sliced(in);
  if (node.op == "Pad") return padded(in);
  if (node.op == "Concat") return concat(in.inputs, in.axis(0));
  if (node.op == "DepthToSpace") return shuffled_pixels(in);
  if (node.op == "Gather") return gather_slices(x, in.axis(0), in[1]);
  if (node.op == "GatherElements") return gather(x, in.axis(0), in[1]);
  if (node.op == "GridSample") return sampled(in);
  if (node.op == "ScatterElements") return scattered(in);
  if (node.op == "CumSum") return running_sums(in);
  if (is_one_of(node, {"ArgMax", "ArgMin"})) return place_of_extreme(in);
  if (is_one_of(node, {"Softmax", "LogSoftmax"})) return softmax_of(in);
  if (is_one_of(node, {"ReduceMax", "GlobalMaxPool"})) return reduced(in, Reduction::max);
  if (node.op == "ReduceMin") return reduced(in, Reduction::min);
  if (node.op.ends_with("Normalization")) return normalized(in);
  if (is_one_of(node, {"Conv", "ConvTranspose"})) return convolution(in);
  if (node.op == "Gemm") return multiply_matrices(x, permute(in[1], {1, 0}), in[2]);
  if (node.op == "MatMul") return multiply_matrices(x, in[1], nullptr);
  fail("C has no form for ", node.op.starts_with("Random") ? "random numbers" : node.op);
}

}  // namespace

const Tensor& Call::values(std::size_t i) const {
  check(i < constants.size() && constants[i].defined(), "input ", i, " of ", node.op, " must be a constant");
  return constants[i];
}

bool is_elementwise(const onnx::Node& node) {
  return arithmetic.contains(node.op) || logic.contains(node.op) || is_one_of(node, {"Where", "Cast", "Clip"});
}

Sums sums_for(const Call& in) {
  Tensor counts = ones({}, float64);
  if (is_one_of(in.node, {"ReduceSum", "ReduceMean", "GlobalAveragePool"})) {
    for (const Index axis : axes_of(in)) counts = counts * (in.node.op == "ReduceSum" ? 1 : in[0]->shape[axis]);
    return {reduced(in, Reduction::sum), 1 / counts};
  }
  if (in.node.op != "AveragePool") return {};
  for (const core::Axis& axis : windows_of(in)) {
    onnx::Floats taps;
    for (Index o = 0; o < axis.output; ++o)
      taps.push_back(
          static_cast<double>(in.get("count_include_pad", Index{0}) == 1 ? axis.kernel : axis.window(o).count));
    counts = counts.unsqueeze(-1) * from_vector(taps, {axis.output});
  }
  return {pool(in[0], Reduction::sum, windows_of(in)), 1 / counts};
}

Symbols translate(const Call& call) {
  if (call.node.op == "MaxPool") return max_pooled(call);
  if (call.node.op == "TopK") return top_k(call);
  if (is_one_of(call.node, {"RNN", "GRU", "LSTM"})) return recurred(call);
  return {only_output(call)};
}

}  // namespace tarn::codegen
