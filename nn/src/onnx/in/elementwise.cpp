// Activations, arithmetic and comparisons.
#include <cmath>

#include "operators.hpp"

namespace tarn::onnx {
namespace {

template <class Function>
Kernel unary(Function f) {
  return [f](const Args& in) { return f(in[0]); };
}

// Before opset 7, the second operand could be lined up with any axis of the first.
template <class Function>
Kernel binary(Settings& settings, Function f) {
  const bool is_lined_up = settings.opset < 7 && settings.flag("broadcast") && settings.has("axis");
  const Index axis = settings.opset < 7 ? settings.integer("axis", 0) : 0;
  return [=](const Args& in) {
    Tensor y = in[1];
    while (is_lined_up && axis_of(in[0], axis) + y.dim() < in[0].dim()) y = y.unsqueeze(-1);
    return f(in[0], y);
  };
}

template <class Function>
Kernel folded(Function f, bool averages = false) {
  return [=](const Args& in) {
    Tensor total = in[0];
    for (const Tensor& next : in.tensors.subspan(1)) total = f(total, next);
    return averages ? total / in.tensors.size() : total;
  };
}

Tensor truncated(const Tensor& x) { return sign(x) * floor(abs(x)); }

// Integers are sizes here, which float64 holds exactly.
Tensor quotient(const Tensor& x, const Tensor& y) {
  return is_floating(x.dtype()) ? x / y : (x.to(float64) / y.to(float64)).to(x.dtype());
}

Kernel mod(Settings& settings) {
  return [like_c = settings.flag("fmod")](const Args& in) {
    const Tensor x = in[0].to(float64);
    const Tensor y = in[1].to(float64);
    return (x - y * (like_c ? truncated(x / y) : floor(x / y))).to(in[0].dtype());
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

// Narrow integers would have to wrap around.
Kernel cast(Settings& settings) {
  settings.accept({"saturate", "round_mode"});
  const Index code = settings.integer("to", 0);
  const std::optional<core::StoredType> type = stored_type(code);
  const bool is_known = type && (widened(*type) != int64 || type->size >= 4);
  settings.refuse_unless(is_known, text("to=", code));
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
      TARN_OF_X("Celu", alpha * elu(x / alpha), alpha = s.real("alpha", 1)),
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
      TARN_OF_X("Shrink", where(x < -edge, x + bias, where(x > edge, x - bias, 0)), edge = s.real("lambd", 0.5),
                bias = s.real("bias", 0)),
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
      {"Where", {"sxx", [](Settings&) -> Kernel { return [](const Args& in) { return where(in[0], in[1], in[2]); }; }}},
      {"Mod", {"xx", mod}},
      {"Clip", {"x|ss", clip}},
      {"PRelu", {"xw", parametric_relu}},
      {"Dropout", {"x|ss", drop, 2}},
      {"Cast", {"x", cast}},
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
