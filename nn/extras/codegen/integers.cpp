#include "integers.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/math.hpp>

#include <cmath>

#include "../onnx/out/rewriting.hpp"

namespace tarn::codegen {
namespace {

using onnx::is_one_of;
using Operands = std::vector<Operand>;

// An int32 holds so many steps with room to spare.
constexpr double most_steps = 1 << 30;

double largest(const Tensor& x) { return abs(x).max().item<double>(); }
bool is_bytes(const Operand& x) { return x.is_scaled() && x.symbol->type == Type::u8; }
bool is_linear(const Operand& x) { return x.is_scaled() && !x.table.defined(); }

Symbol* integers(const Operand& like, const Tensor& values) {
  return constant(*like.symbol->table, round(values).to(int64), Type::i32);
}

// q - zero.
Symbol* steps_of(const Operand& x) {
  return x.zero == 0 ? cast(x.symbol, Type::i32) : as_view(map(text("$0 - ", x.zero), {x.symbol}, Type::i32));
}

Symbol* look_up(const Operand& x, const Tensor& table) {
  Symbol* const entries = constant(*x.symbol->table, table, type_for(table.dtype()));
  Symbol* const y = as_view(map("$0", {x.symbol}, entries->type));
  y->element = [bytes = x.symbol, entries](Step& step, const Position& at) {
    return step.read(entries, {step.bounded("$0", {step.read(bytes, at)}, 0, UINT8_MAX)});
  };
  return y;
}

Tensor table_of(const Operand& x) {
  return x.table.defined() ? x.table : ((arange(256, float64) - x.zero) * x.scale).to(float32);
}

// Factors as integers that are to be divided by 2^shift.
std::pair<Symbol*, int> fixed_point(const Operand& x, const Tensor& factors) {
  const int shift = static_cast<int>(std::clamp(std::floor(std::log2(most_steps / largest(factors))), 1.0, 62.0));
  return {integers(x, clamp(factors * std::ldexp(1.0, shift), -most_steps, most_steps)), shift};
}

// x * factors, in steps of another size.
Symbol* rescaled(const Operand& x, const Tensor& factors, double step_size) {
  const Tensor ratios = x.scale * factors / step_size;
  // Large factors lose nothing that counts if they are rounded.
  if (largest(ratios) >= 1 << 16) return map("$0 * $1", {steps_of(x), integers(x, ratios)});
  const auto [multipliers, shift] = fixed_point(x, ratios);
  return map(text("@rescale($0, $1, ", shift, ')'), {steps_of(x), multipliers});
}

Operand fine_steps_up_to(double bound) {
  return {.scale = full({}, std::max(bound, 1e-30) / most_steps, float64), .bound = bound};
}

std::optional<Operand> affine(const Operand& x, const Tensor& factors, const Tensor& shifts) {
  Operand y = fine_steps_up_to(x.bound * largest(factors) + largest(shifts));
  // Beside a huge shift, as a mask has, the steps would be too coarse for x.
  if (!std::isfinite(y.bound) || largest(shifts) > 1024 * x.bound * largest(factors)) return {};
  y.symbol = rescaled(x, factors.to(float64), y.scale.item<double>());
  if (largest(shifts) > 0) y.symbol = map("$0 + $1", {y.symbol, integers(x, shifts.to(float64) / y.scale)});
  return y;
}

Operand sum_of(const Operand& a, const Operand& b, double sign) {
  Operand y = fine_steps_up_to(a.bound + b.bound);
  const auto size = y.scale.item<double>();
  y.symbol = map("$0 + $1", {rescaled(a, ones({}, float64), size), rescaled(b, full({}, sign, float64), size)});
  return y;
}

Symbol* quantized(const onnx::Node& node, const Operands& in) {
  const Operand& x = in[0];
  const auto scale = in[1].constant.item<double>();
  const auto zero = in[2].constant.item<Index>();
  if (x.table.defined()) {
    Symbol* const y = look_up(x, onnx::evaluate(node, {x.table, in[1].constant, in[2].constant})[0]);
    y->kind = Symbol::formula;
    return y;
  }
  if (!x.is_scaled()) {
    Symbol* const steps = map(text("$0 / $1 + ", zero, ".5f"), {x.symbol, number(x.symbol, scale)});
    return map("(uint8_t)@within($0, 255)", {steps}, Type::u8);
  }
  if (is_bytes(x) && x.zero == zero && x.scale.item<double>() == scale) return x.symbol;
  const auto [multipliers, shift] = fixed_point(x, x.scale / scale);
  return map(text("@to_byte($0, $1, ", shift, ", ", zero, ')'), {steps_of(x), multipliers}, Type::u8);
}

// Activations are bytes with a zero. Weights and biases have none, and a scale for each channel.
Operand dequantized(const Operands& in) {
  const Tensor scale = in[1].constant.to(float64);
  if (in[0].constant.defined()) {
    Symbol* const weights = constant(*in[0].symbol->table, in[0].constant, Type::i32, in[0].symbol->name);
    return {.symbol = weights, .scale = scale, .bound = largest(in[0].constant) * largest(scale), .is_weight = true};
  }
  return {in[0].symbol, scale, in[2].constant.item<Index>(), UINT8_MAX * largest(scale)};
}

// The node on the integers in place of the values.
Call call_on(const onnx::Node& node, const Operands& in, Symbol* first) {
  Call call{node, {}, {}};
  for (const Operand& x : in) {
    call.inputs.push_back(x.symbol);
    call.constants.push_back(x.constant);
  }
  call.inputs[0] = first;
  return call;
}

// The bias is in the steps of the products already.
Operand layer(const onnx::Node& node, const Operands& in) {
  Symbol* const sums = translate(call_on(node, in, steps_of(in[0])))[0];
  const int later_axes = node.op.starts_with("Conv") ? sums->rank() - 2 : 0;
  const Tensor scale = (in[0].scale * in[1].scale).reshape(Shape::filled(later_axes, 1).with(0, -1));
  const Index taps = in[1].symbol->shape.numel() / in[1].scale.numel();
  return {sums, scale, 0, static_cast<double>(taps) * in[0].bound * in[1].bound + (in.size() > 2 ? in[2].bound : 0)};
}

std::optional<Operand> summed(const onnx::Node& node, const Operands& in) {
  const Operand& x = in[0];
  const auto elements = static_cast<double>(x.symbol->shape.numel());
  if (!is_bytes(x) || elements * UINT8_MAX > most_steps) return {};
  const auto [sums, factors] = sums_for(call_on(node, in, steps_of(x)));
  const double terms = node.op == "ReduceSum" ? elements / static_cast<double>(sums->shape.numel()) : 1;
  return Operand{sums, onnx::without_repeats(x.scale * factors), 0, x.bound * terms};
}

std::optional<Operand> clipped(const onnx::Node& node, const Operands& in) {
  Operand y = in[0];
  if (node.op == "Relu") y.symbol = map("@relu($0)", {y.symbol});
  for (std::size_t i = 1; i < in.size(); ++i) {
    if (in[i].symbol == nullptr) continue;
    const auto limit = in[i].constant.item<double>();
    if (std::abs(limit) / y.scale.min().item<double>() > most_steps && (i == 1) == (limit > 0)) return {};
    y.symbol = map(i == 1 ? "@max($0, $1)" : "@min($0, $1)",
                   {y.symbol, integers(y, clamp(limit / y.scale, -2 * most_steps + 1, 2 * most_steps - 1))});
    y.bound = (i == 1) == (limit > 0) ? std::max(y.bound, std::abs(limit)) : y.bound;
  }
  return y;
}

// Any function of one byte is a table.
std::optional<Operand> tabulated(const onnx::Node& node, const Operands& in) {
  Operand y = *std::ranges::find_if(in, &Operand::is_scaled);
  std::vector<Tensor> columns;
  for (const Operand& x : in) {
    const bool is_number = x.constant.defined() && x.constant.numel() == 1 && x.constant.dim() <= y.symbol->rank();
    if (x.symbol != nullptr && !is_number && !(is_bytes(x) && x.symbol == y.symbol)) return {};
    columns.push_back(x.symbol == nullptr ? Tensor() : is_number ? x.constant.reshape({}) : table_of(x));
  }
  y.table = onnx::evaluate(node, columns)[0];
  return y;
}

std::optional<Operand> arithmetic_on(const onnx::Node& node, const Operands& in) {
  const Tensor one = ones({}, float64), none = zeros({}, float64);
  if (is_one_of(node, {"Relu", "Clip"})) return is_linear(in[0]) && !is_bytes(in[0]) ? clipped(node, in) : std::nullopt;
  if (!is_one_of(node, {"Add", "Sub", "Mul", "Div"})) return {};
  const bool adds = is_one_of(node, {"Add", "Sub"});
  const double sign = node.op == "Sub" ? -1 : 1;
  if (is_linear(in[0]) && is_linear(in[1])) return adds ? std::optional(sum_of(in[0], in[1], sign)) : std::nullopt;
  const bool is_swapped = in[0].constant.defined() && is_one_of(node, {"Add", "Mul"});
  const Operand& x = in[is_swapped ? 1 : 0];
  const Tensor& other = in[is_swapped ? 0 : 1].constant;
  if (!is_linear(x) || !other.defined()) return {};
  return adds ? affine(x, one, other * sign) : affine(x, node.op == "Div" ? 1 / other : other, none);
}

// A maximum of steps is the maximum of the values, as long as all that are compared have the same scale.
std::optional<Operand> moved(const onnx::Node& node, const Operands& in) {
  Operand y = in[0];
  const bool pools = is_one_of(node, {"MaxPool", "GlobalMaxPool"}) && node.outputs.size() == 1;
  const bool compares = pools || is_one_of(node, {"ReduceMax", "ReduceMin"});
  if (!compares && !onnx::only_moves(node)) return {};
  if (!y.is_scaled() || (compares && y.table.defined())) return {};
  const auto is_alike = [&](const Operand& x) {
    return is_bytes(x) && is_linear(x) && x.zero == y.zero && x.scale.item<double>() == y.scale.item<double>();
  };
  if (node.op == "Concat" ? !std::ranges::all_of(in, is_alike) : std::ranges::count_if(in, &Operand::is_scaled) > 1)
    return {};
  const bool is_by_channel = y.scale.dim() == y.symbol->rank() - 1 && y.scale.numel() == y.scale.size(0);
  if (y.scale.numel() > 1 && !(pools && is_by_channel)) return {};
  if (y.scale.numel() == 1) y.scale = y.scale.reshape({});
  y.symbol = translate(call_on(node, in, y.symbol))[0];
  return y;
}

}  // namespace

Symbol* values_of(const Operand& x) {
  if (!x.is_scaled()) return x.symbol;
  if (x.table.defined()) return look_up(x, x.table);
  return as_view(map("(float)$0 * $1", {steps_of(x), constant(*x.symbol->table, x.scale, Type::f32)}, Type::f32));
}

std::optional<Operand> in_integers(const onnx::Node& node, const Operands& in, bool becomes_bytes) {
  if (node.op == "QuantizeLinear") return Operand{quantized(node, in)};
  if (node.op == "DequantizeLinear") return dequantized(in);
  if (in.size() > 1 && in[1].is_weight) return layer(node, in);
  if (!becomes_bytes || std::ranges::none_of(in, &Operand::is_scaled)) return {};
  if (is_elementwise(node)) {
    std::optional<Operand> y = tabulated(node, in);
    return y ? y : arithmetic_on(node, in);
  }
  if (!is_linear(in[0])) return moved(node, in);
  if (is_one_of(node, {"ReduceSum", "ReduceMean", "GlobalAveragePool", "AveragePool"})) return summed(node, in);
  if (node.op != "BatchNormalization") return moved(node, in);
  const auto [factors, shifts] = onnx::as_affine(node, call_on(node, in, in[0].symbol).constants);
  const Shape by_channel = Shape::filled(in[0].symbol->rank() - 2, 1).with(0, -1);
  return factors.defined() ? affine(in[0], factors.reshape(by_channel), shifts.reshape(by_channel)) : std::nullopt;
}

}  // namespace tarn::codegen
