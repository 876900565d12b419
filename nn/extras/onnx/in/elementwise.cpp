// Activations, arithmetic and comparisons.
#include <cmath>
#include <numbers>

#include "operators.hpp"

namespace tarn::onnx {
namespace {

template <class Function>
Kernel unary(Function f) {
  return [f](const Args& in) { return f(in[0]); };
}

// For operators that may broadcast a row against a column.
void check_broadcast(const Args& in, std::span<const Tensor> operands) {
  Shape whole;
  for (const Tensor& x : operands) whole = core::broadcast("broadcast", whole, x.shape());
  in.check_room(whole);
}

// Before opset 7, the second operand could be lined up with any axis of the first.
template <class Function>
Kernel binary(Settings& settings, Function f) {
  const bool is_lined_up = settings.opset < 7 && settings.flag("broadcast") && settings.has("axis");
  const Index axis = settings.opset < 7 ? settings.integer("axis", 0) : 0;
  return [=](const Args& in) {
    Tensor y = in[1];
    while (is_lined_up && axis_of(in[0], axis) + y.dim() < in[0].dim()) y = y.unsqueeze(-1);
    check_broadcast(in, std::array{in[0], y});
    return f(in[0], y);
  };
}

template <class Function>
Kernel folded(Function f, bool averages = false) {
  return [=](const Args& in) {
    check_broadcast(in, in.tensors);
    Tensor total = in[0];
    for (const Tensor& next : in.tensors.subspan(1)) total = f(total, next);
    return averages ? total / in.tensors.size() : total;
  };
}

// A scale or a zero point is one number, or a list along an axis.
Tensor lined_up(const Tensor& values, const Tensor& x, Index axis) {
  if (!values.defined() || values.numel() == 1) return values.defined() ? values.reshape({}) : zeros({}, uint8);
  const int position = axis_of(x, axis);
  check(values.shape() == Shape{x.size(position)}, "needs one scale, or ", x.size(position), " for axis ", axis,
        "; got shape ", values.shape());
  return values.reshape(Shape::filled(x.dim() - 1 - position, 1).with(0, -1));
}

Kernel quantize_linear(Settings& settings) {
  settings.accept({"saturate"});
  return [axis = settings.integer("axis", 1)](const Args& in) {
    const Tensor zero = lined_up(in[2], in[0], axis);
    check(zero.dtype() == uint8, "tarn quantises only to uint8");
    return clamp(round(in[0] / lined_up(in[1], in[0], axis)) + zero, 0, UINT8_MAX).to(uint8);
  };
}

Kernel dequantize_linear(Settings& settings) {
  return [axis = settings.integer("axis", 1)](const Args& in) {
    const DType dtype = in[1].dtype();
    return (in[0].to(dtype) - lined_up(in[2], in[0], axis).to(dtype)) * lined_up(in[1], in[0], axis);
  };
}

Tensor truncated(const Tensor& x) { return sign(x) * floor(abs(x)); }

// It rounds toward zero. float64 would lose the last digits of large integers, so what it leaves is divided again.
Tensor integer_quotient(const Tensor& x, const Tensor& y) {
  const Tensor dividend = abs(x.to(int64));
  const Tensor divisor = abs(y.to(int64));
  const auto roughly = [&](const Tensor& part) {
    return clamp_max(part.to(float64) / divisor.to(float64), 9e18).to(int64);
  };
  Tensor count = roughly(dividend);
  for (int pass = 0; pass < 2; ++pass) count = count + roughly(dividend - count * divisor);
  const Tensor rest = dividend - count * divisor;
  return (where(rest < 0, count - 1, where(rest >= divisor, count + 1, count)) * sign(x) * sign(y)).to(x.dtype());
}

Tensor quotient(const Tensor& x, const Tensor& y) { return is_floating(x.dtype()) ? x / y : integer_quotient(x, y); }

// The remainder has the sign of the dividend in C, and that of the divisor in Python.
Kernel mod(Settings& settings) {
  return [like_c = settings.flag("fmod")](const Args& in) {
    check_broadcast(in, in.tensors);
    const DType wide = is_floating(in[0].dtype()) ? float64 : int64;
    const Tensor x = in[0].to(wide);
    const Tensor y = in[1].to(wide);
    const Tensor count = wide == int64 ? integer_quotient(x, y) : truncated(x / y);
    const Tensor rest = where(count == 0, x, x - y * count);
    return (like_c ? rest : where(sign(rest) * sign(y) < 0, rest + y, rest)).to(in[0].dtype());
  };
}

Kernel choose_each(Settings&) {
  return [](const Args& in) {
    check_broadcast(in, in.tensors);
    return where(in[0], in[1], in[2]);
  };
}

Kernel clip(Settings& settings) {
  const double low = settings.real("min", -HUGE_VAL);
  const double high = settings.real("max", HUGE_VAL);
  return [=](const Args& in) {
    if (is_floating(in[0].dtype())) return clamp(in[0], in.number(1, low), in.number(2, high));
    const Tensor raised = in[1].defined() ? maximum(in[0], in[1]) : in[0];
    return in[2].defined() ? minimum(raised, in[2]) : raised;
  };
}

Kernel parametric_relu(Settings& settings) {
  return [by_channel = settings.opset < 7](const Args& in) {
    const Tensor x = in[0];
    const Tensor slope = in[1];
    const bool has_channels = x.dim() >= 2 && slope.dim() >= x.dim() - 1 && slope.numel() == x.size(1) &&
                              slope.dim() <= x.dim() && slope.size(1 - x.dim()) == x.size(1);
    if (slope.numel() == 1 || has_channels || (by_channel && slope.dim() == 1)) return prelu(x, slope.flatten());
    check_broadcast(in, in.tensors);
    return where(x > 0, x, x * slope);
  };
}

// It also drops while the model trains, unless the graph says how it is to behave.
Kernel drop(Settings& settings) {
  settings.accept({"seed", "is_test"});
  const double ratio = settings.real("ratio", 0.5);
  return [=, wants_mask = settings.node.outputs.size() > 1](const Args& in) -> Outputs {
    const bool drops = in.training || in.number(2, 0) != 0;
    if (!wants_mask) return dropout(in[0], in.number(1, ratio), drops);
    const Tensor factors = dropout(ones_like(in[0]), in.number(1, ratio), drops);
    return std::vector{drops ? in[0] * factors : in[0], factors != 0};
  };
}

// The nearest number of a floating type with so many bits after the point, as float32. The gradient passes through.
Tensor rounded_to(const Tensor& given, int fraction_bits, int largest_exponent) {
  const Tensor x = given.to(float64);
  const Tensor finite = where(isfinite(x), x, 0).detach();
  Floats spacings;
  for (int exponent = 1 - largest_exponent; exponent <= largest_exponent; ++exponent)
    spacings.push_back(std::ldexp(1, exponent - fraction_bits));
  const Tensor exponents = clamp(floor(log(abs(finite)) / std::numbers::ln2), 1 - largest_exponent, largest_exponent);
  const Tensor spacing =
      embedding((exponents + (largest_exponent - 1)).to(int64), from_vector(spacings, {std::ssize(spacings), 1}))
          .squeeze(-1);
  const Tensor nearest = round(finite / spacing) * spacing;
  const Tensor bounded = where(abs(nearest) < std::ldexp(2, largest_exponent), nearest, nearest * HUGE_VAL);
  return (x + (bounded - finite)).to(float32);
}

// Narrow integers would have to wrap around.
Kernel cast(Settings& settings) {
  settings.accept({"saturate", "round_mode"});
  const Index code = settings.integer("to", 0);
  const std::optional<core::StoredType> type = stored_type(code);
  const bool is_known = type && (widened(*type) != int64 || type->size >= 4);
  settings.refuse_unless(is_known, text("to=", code));
  if (is_known && type->size == 2) {
    const bool is_brain_float = type->kind == core::StoredType::brain_float;
    return unary([=](const Tensor& x) { return is_brain_float ? rounded_to(x, 7, 127) : rounded_to(x, 10, 15); });
  }
  return unary([dtype = is_known ? widened(*type) : float32](const Tensor& x) { return x.to(dtype); });
}

}  // namespace

// A row whose function of x, or of x and y, is one expression. The rest of the arguments read the attributes.
#define TARN_OF_X(name, formula, ...)                                                                             \
  {                                                                                                               \
    name, {                                                                                                       \
      "x", []([[maybe_unused]] Settings& s) { return unary([__VA_ARGS__](const Tensor& x) { return formula; }); } \
    }                                                                                                             \
  }
#define TARN_OF_XY(name, inputs, formula)                                                                     \
  {                                                                                                           \
    name, {                                                                                                   \
      inputs, [](Settings& s) { return binary(s, [](const Tensor& x, const Tensor& y) { return formula; }); } \
    }                                                                                                         \
  }

Operators elementwise_operators() {
  return {
      TARN_OF_X("Identity", x, ),
      TARN_OF_X("Relu", relu(x), ),
      TARN_OF_X("LeakyRelu", leaky_relu(x, alpha), alpha = s.real("alpha", 0.01)),
      TARN_OF_X("ThresholdedRelu", where(x > alpha, x, 0), alpha = s.real("alpha", 1)),
      TARN_OF_X("Elu", elu(x, alpha), alpha = s.real("alpha", 1)),
      TARN_OF_X("Celu", where(x > 0, x, alpha * expm1(where(x > 0, 0, x) / alpha)), alpha = s.real("alpha", 1)),
      TARN_OF_X("Selu", gamma * elu(x, alpha), alpha = s.real("alpha", 1.67326319),
                gamma = s.real("gamma", 1.05070102)),
      TARN_OF_X("Gelu", gelu(x, exact ? Approximate::none : Approximate::tanh),
                exact = s.choice("approximate", {"none", "tanh"}) == "none"),
      TARN_OF_X("Sigmoid", sigmoid(x), ),
      TARN_OF_X("HardSigmoid", hardtanh(x * alpha + beta, 0, 1), alpha = s.real("alpha", 0.2),
                beta = s.real("beta", 0.5)),
      TARN_OF_X("HardSwish", hardswish(x), ),
      TARN_OF_X("Swish", x * sigmoid(x * alpha), alpha = s.real("alpha", 1)),
      TARN_OF_X("Mish", mish(x), ),
      TARN_OF_X("Tanh", tanh(x), ),
      TARN_OF_X("Softplus", softplus(x), ),
      TARN_OF_X("Softsign", x / (1 + abs(x)), ),
      TARN_OF_X("Shrink", where(x < -edge, x + bias, where(x > edge, x - bias, 0)).to(x.dtype()),
                edge = s.real("lambd", 0.5), bias = s.real("bias", 0)),
      TARN_OF_X("Neg", -x, ),
      TARN_OF_X("Abs", abs(x), ),
      TARN_OF_X("Sign", sign(x), ),
      TARN_OF_X("Floor", floor(x), ),
      TARN_OF_X("Ceil", -floor(-x), ),
      TARN_OF_X("Round", round(x), ),
      TARN_OF_X("Reciprocal", 1 / x, ),
      TARN_OF_X("Sqrt", sqrt(x), ),
      TARN_OF_X("Exp", exp(x), ),
      TARN_OF_X("Expm1", expm1(x), ),
      TARN_OF_X("Log", log(x), ),
      TARN_OF_X("Log1p", log1p(x), ),
      TARN_OF_X("Erf", erf(x), ),
      TARN_OF_X("Sin", sin(x), ),
      TARN_OF_X("Cos", cos(x), ),
      TARN_OF_X("Not", ~x, ),
      TARN_OF_X("IsNaN", isnan(x), ),
      TARN_OF_X("IsInf", (x == (above ? HUGE_VAL : NAN)) | (x == (below ? -HUGE_VAL : NAN)),
                above = s.flag("detect_positive", true), below = s.flag("detect_negative", true)),
      TARN_OF_XY("Add", "xx", x + y),
      TARN_OF_XY("Sub", "xx", x - y),
      TARN_OF_XY("Mul", "xx", x * y),
      TARN_OF_XY("Div", "xx", quotient(x, y)),
      TARN_OF_XY("Pow", "xs", pow(x, y).to(x.dtype())),
      TARN_OF_XY("Equal", "ss", x == y),
      TARN_OF_XY("Less", "ss", x < y),
      TARN_OF_XY("LessOrEqual", "ss", x <= y),
      TARN_OF_XY("Greater", "ss", x > y),
      TARN_OF_XY("GreaterOrEqual", "ss", x >= y),
      TARN_OF_XY("And", "ss", x & y),
      TARN_OF_XY("Or", "ss", x | y),
      TARN_OF_XY("Xor", "ss", x ^ y),
      {"Max", {"x*", [](Settings&) { return folded(maximum); }}},
      {"Min", {"x*", [](Settings&) { return folded(minimum); }}},
      {"Sum", {"x*", [](Settings&) { return folded(std::plus()); }}},
      {"Mean", {"x*", [](Settings&) { return folded(std::plus(), true); }}},
      {"Where", {"sxx", choose_each}},
      {"Mod", {"xx", mod}},
      {"Clip", {"x|ss", clip}},
      {"PRelu", {"xw", parametric_relu}},
      {"Dropout", {"x|ss", drop, 2}},
      {"Cast", {"x", cast}},
      {"QuantizeLinear", {"xs|s", quantize_linear}},
      {"DequantizeLinear", {"xs|s", dequantize_linear}},
      {"CastLike",
       {"xs",
        [](Settings& s) -> Kernel {
          s.accept({"saturate", "round_mode"});
          return [](const Args& in) { return in[0].to(in[1].dtype()); };
        }}},
  };
}

#undef TARN_OF_X
#undef TARN_OF_XY

}  // namespace tarn::onnx
